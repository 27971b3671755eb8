package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// maxBlocksAhead bounds the blocks of one stream that are being parsed, or wait for their delivery.
var maxBlocksAhead = min(runtime.GOMAXPROCS(0), 8)

// streamError says how far a stream of JSON Lines got.
type streamError struct {
	fault.Error
	// Line is the first that was not delivered, counted from 1.
	Line     int `json:"line"`
	Accepted int `json:"accepted"`
}

func (a api) inject(w http.ResponseWriter, r *http.Request) {
	in := &injection{ctx: r.Context(), host: a.host, input: arguments(manage.Inject, r)}
	given, err := bodyType(r, mediaTypes(manage.Inject))
	if err != nil {
		fault.Write(w, err)
		return
	}
	if r.URL.Query().Has(manage.DryRun.Name) {
		fault.Write(w, fault.New(fault.BadRequest, "an injection has no parameter %q", manage.DryRun.Name))
		return
	}
	if given == jsonType {
		err = in.one(w, r)
		if err != nil {
			fault.Write(w, err)
			return
		}
	} else {
		line, err := in.stream(r)
		if err != nil {
			failed := streamError{*fault.From(err), line, in.accepted}
			failed.Message = fmt.Sprintf("line %d: %s; signals accepted before it: %d", line, failed.Message, in.accepted)
			fault.WriteJSON(w, failed.Code.Status(), failed)
			return
		}
	}
	fault.WriteJSON(w, successStatus(manage.Inject), manage.Injected{Accepted: in.accepted})
}

// injection is one request's signals on their way to the host.
type injection struct {
	ctx      context.Context
	host     manage.Client
	input    []string // the service, the instance and its input
	accepted int
}

// deliver waits until the service has room and, unless more follows, until it has handled the signals.
func (in *injection) deliver(signals value.Batch, moreFollows bool) error {
	_, err := in.host.Call(in.ctx, manage.Request{Operation: manage.Inject, Arguments: in.input, Body: signals.Packed(), MoreFollows: moreFollows})
	if err == nil {
		in.accepted += signals.Len()
	}
	return err
}

// one injects a body that is one JSON value.
func (in *injection) one(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	body, err = text.Decode(body)
	if err != nil {
		return err
	}
	var signal value.Batch
	err = addSignal(&signal, body)
	if err != nil && looksLikeLines(body) {
		return fault.New(fault.BadRequest, "%v; for one value a line, send the header Content-Type: %s", err, linesType)
	}
	if err != nil {
		return err
	}
	return in.deliver(signal, false)
}

func looksLikeLines(body []byte) bool {
	first, _, several := bytes.Cut(bytes.TrimSpace(body), newline)
	_, err := value.ParseSignal(first)
	return several && err == nil
}

func addSignal(signals *value.Batch, json []byte) error {
	err := signals.AddSignal(json)
	if err == nil {
		return nil
	}
	if _, tooLarge := errors.AsType[*value.SizeError](err); tooLarge {
		return fault.New(fault.PayloadTooLarge, "%v", err)
	}
	return fault.New(fault.BadRequest, "%v", err)
}

// stream injects JSON Lines. One goroutine reads them in blocks, each block is parsed on a goroutine
// of its own, and this one delivers them in order. With an error it returns the first line that was
// not delivered.
func (in *injection) stream(r *http.Request) (failedLine int, err error) {
	// A wrong address is refused before the client sends anything.
	err = in.deliver(value.Batch{}, false)
	if err != nil {
		return 1, err
	}
	blocks := make(chan *block, maxBlocksAhead)
	ctx, stopReading := context.WithCancel(in.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer r.Body.Close() // Wakes the reader.
	defer stopReading()
	workers.Go(func() { readBlocks(ctx, newLineReader(r.Body, r.ContentLength), blocks, &workers) })

	var next *block
	for nextLine := 1; ; {
		b := next
		if b == nil {
			b = <-blocks
		}
		if b == nil {
			return nextLine, ctx.Err()
		}
		<-b.parsed
		next = blockAtHand(blocks)
		goesOn := b.err == nil && next != nil && len(next.batches) > 0
		for i, batch := range b.batches {
			err = in.deliver(batch.signals, goesOn || i+1 < len(b.batches))
			if err != nil {
				return batch.firstLine, err
			}
		}
		nextLine = b.line
		if errors.Is(b.err, io.EOF) {
			return 0, nil
		}
		if b.err != nil {
			return nextLine, b.err
		}
		b.recycle()
	}
}

// blockAtHand returns the next block, parsed, or nil if none has been read yet.
func blockAtHand(blocks <-chan *block) *block {
	if len(blocks) == 0 {
		return nil
	}
	b := <-blocks
	<-b.parsed
	return b
}

// readBlocks sends blocks that are being parsed, up to one that ends in an error or io.EOF.
func readBlocks(ctx context.Context, lines *lineReader, blocks chan<- *block, parsers *sync.WaitGroup) {
	defer close(blocks)
	for line := 1; ; {
		b := blockPool.Get().(*block)
		whole, err := lines.next(b.lines)
		b.lines, b.line, b.err, b.parsed = whole, line, err, make(chan struct{})
		line += bytes.Count(whole, newline)
		parsers.Go(b.parse)
		select {
		case blocks <- b:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}
