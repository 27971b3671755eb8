package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// recording is the file of this process. Each process begins its own, so no file hides the time
// during which the module was down.
type recording struct {
	mu      sync.Mutex
	file    *os.File
	buffer  *bufio.Writer
	encoder *json.Encoder
	failure error
	totals  map[terminal.Ref]*totals
}

type totals struct {
	Signals uint64 `json:"signals"`
	Lost    uint64 `json:"lost"`
}

func (r *recording) create(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	name := time.Now().UTC().Format("20060102T150405.000Z") + ".jsonl"
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file, err = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	r.totals = map[terminal.Ref]*totals{}
	r.buffer = bufio.NewWriterSize(r.file, 64<<10)
	r.encoder = json.NewEncoder(r.buffer)
	r.encoder.SetEscapeHTML(false)
	return nil
}

func (r *recording) attach(ref terminal.Ref) module.Sink {
	name, sum := ref.String(), new(totals)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals[ref] = sum
	return module.SinkFunc(func(b value.Batch) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for s := range b.Borrowed() {
			r.failure = cmp.Or(r.failure, r.encoder.Encode(newLine(name, s)))
		}
		r.failure = cmp.Or(r.failure, r.buffer.Flush())
		sum.Signals += uint64(b.Len())
		sum.Lost += b.Lost()
	})
}

func (r *recording) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

func (r *recording) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.failure, r.file.Sync(), r.file.Close())
}

// report shows only the terminals that the caller's token may see.
func (r *recording) report(w http.ResponseWriter, request *http.Request) {
	caller, visible := access.CallerOf(request.Context()), map[string]totals{}
	r.mu.Lock()
	for ref, sum := range r.totals {
		if caller.RequireTerminal(ref) == nil {
			visible[ref.String()] = *sum
		}
	}
	name := filepath.Base(r.file.Name())
	r.mu.Unlock()
	fault.WriteJSON(w, http.StatusOK, map[string]any{"file": name, "terminals": visible})
}
