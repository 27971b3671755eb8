package child

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/text"
)

const (
	maxLineBytes = 16 << 10
	pipeCapacity = 64 << 10
)

// lineWriter splits what is written to it into lines. A line that reaches the limit is passed on at
// once, and the rest of it is skipped.
type lineWriter struct {
	emit     func(line string)
	partial  []byte
	skipping bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		if !w.skipping {
			w.partial = append(w.partial, text[:min(len(text), maxLineBytes-len(w.partial))]...)
			w.skipping = len(w.partial) == maxLineBytes
			if w.skipping {
				w.partial = append(w.partial, "… (cut short)"...)
			}
			if complete || w.skipping {
				w.flush()
			}
		}
		w.skipping = w.skipping && !complete
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	w.emit(strings.TrimSuffix(string(w.partial), "\r"))
	w.partial = w.partial[:0]
}

// consume reads a pipe to its end, or to the deadline that is set once the process has exited. It then
// takes what the pipe still holds, without waiting for a process outside the group that has it open.
func (w *lineWriter) consume(pipe *os.File) {
	defer w.flush()
	_, _ = io.Copy(w, pipe)
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			rest := make([]byte, pipeCapacity)
			n, _ := syscall.Read(int(fd), rest) // The descriptor does not block.
			_, _ = w.Write(rest[:max(n, 0)])
		})
	}
}

// entry is a line as it is logged.
type entry struct {
	level   hclog.Level
	message string
	fields  []any
}

// parseEntry reads hclog's JSON, and takes anything else as plain text.
func parseEntry(line string, secrets *strings.Replacer) entry {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &object) != nil || object["@message"] == nil {
		return entry{level: hclog.Info, message: oneLine(secrets.Replace(line))}
	}
	text := func(key string) string {
		var s string
		if json.Unmarshal(object[key], &s) != nil {
			s = string(object[key])
		}
		return secrets.Replace(s)
	}
	e := entry{level: hclog.LevelFromString(text("@level")), message: oneLine(text("@message"))}
	if e.level < hclog.Trace || e.level > hclog.Error {
		e.level = hclog.Info
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !strings.HasPrefix(key, "@") {
			e.fields = append(e.fields, oneLine(secrets.Replace(key)), text(key))
		}
	}
	return e
}

func (e entry) String() string {
	text := e.message
	for field := range slices.Chunk(e.fields, 2) {
		text += oneLine(fmt.Sprintf(" %s=%s", field...))
	}
	return text
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// oneLine keeps a module's text from forging a log line or steering a terminal.
func oneLine(s string) string { return text.Printable(lineBreaks.Replace(s)) }

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ", "\t", " ")
