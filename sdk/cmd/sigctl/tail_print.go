package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const writeSize = 64 << 10

var errCounted = errors.New("enough signals have been printed")

// lineFormat appends the line for one event of one terminal, or nothing.
type lineFormat func(dst []byte, event *client.Event) []byte

// printer writes whole lines, many at a time, for the goroutines of all terminals.
type printer struct {
	linesFor func(terminal.Ref) lineFormat
	out      io.Writer

	mu     sync.Mutex
	left   uint64
	buffer []byte
}

func (t *tail) newPrinter() *printer {
	p := &printer{out: os.Stdout, left: cmp.Or(t.count, math.MaxUint64), linesFor: jsonLines}
	onTerminal := isTerminal(os.Stdout)
	switch {
	case t.format == "text", t.format == "auto" && onTerminal:
		width := 0
		for _, w := range t.watches {
			width = max(width, len(shortPath(w.ref)))
		}
		p.linesFor = func(ref terminal.Ref) lineFormat {
			return textLines(fmt.Sprintf("  %-*s  ", width, shortPath(ref)), t.options.Replay > 0 || t.options.After > 0)
		}
		onTerminal = true // People read it, if perhaps through a pager.
	case t.format == "values":
		p.linesFor = valueLines
	}
	if onTerminal {
		p.out = printableWriter{os.Stdout}
	}
	return p
}

func (p *printer) print(events []client.Event, appendLine lineFormat) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; i < len(events) && p.left > 0; i++ {
		if p.buffer = appendLine(p.buffer, &events[i]); events[i].Gap == client.NoGap {
			p.left--
		}
		if len(p.buffer) >= writeSize || i == len(events)-1 || p.left == 0 {
			if _, err := p.out.Write(p.buffer); err != nil {
				return err
			}
			p.buffer = p.buffer[:0]
		}
	}
	if p.left == 0 {
		return errCounted
	}
	return nil
}

// printableWriter takes whole lines. JSON leaves DEL, the C1 controls and the marks that reorder text as they are.
type printableWriter struct{ io.Writer }

func (w printableWriter) Write(lines []byte) (int, error) {
	safe := make([]byte, 0, len(lines))
	for line := range strings.Lines(string(lines)) {
		safe = append(appendPrintable(safe, strings.TrimSuffix(line, "\n")), '\n')
	}
	_, err := w.Writer.Write(safe)
	return len(lines), err
}

func jsonLines(ref terminal.Ref) lineFormat {
	start := `{"terminal":"` + ref.String() + `"`
	var timeField []byte
	var timeOfField int64
	return func(dst []byte, event *client.Event) []byte {
		dst = append(dst, start...)
		if event.Gap != client.NoGap {
			if dst = fmt.Appendf(dst, `,"gap":"%v"`, event.Gap); event.Count > 0 {
				dst = fmt.Appendf(dst, `,"count":%d`, event.Count)
			}
			return append(dst, "}\n"...)
		}
		if event.Index > 0 {
			dst = strconv.AppendInt(append(dst, `,"idx":`...), event.Index, 10)
		}
		if timeField == nil || event.UnixMilli != timeOfField {
			timeField, timeOfField = strconv.AppendInt(append(timeField[:0], `,"t":`...), event.UnixMilli, 10), event.UnixMilli
		}
		dst = append(append(append(dst, timeField...), `,"type":"`...), event.Value.Kind().String()...)
		dst = event.Value.AppendJSON(append(dst, `","value":`...))
		if event.Capacity > 0 {
			dst = fmt.Appendf(dst, `,"backlog":%d,"capacity":%d`, event.Backlog, event.Capacity)
		}
		return append(dst, "}\n"...)
	}
}

// valueLines keeps the output fit for `sigctl send --file`, and so tells of gaps on stderr.
func valueLines(ref terminal.Ref) lineFormat {
	return func(dst []byte, event *client.Event) []byte {
		if event.Gap != client.NoGap {
			fmt.Fprintf(os.Stderr, "sigctl: %s: %s\n", shortPath(ref), describeGap(event))
			return dst
		}
		return append(event.Value.AppendJSON(dst), '\n')
	}
}

func textLines(label string, withIndex bool) lineFormat {
	const clock, noClock = "15:04:05.000", "------------"
	return func(dst []byte, event *client.Event) []byte {
		if event.Gap != client.NoGap {
			return append(dst, noClock+label+describeGap(event)+"\n"...)
		}
		dst = append(event.Time().AppendFormat(dst, clock), label...)
		if withIndex && event.Index > 0 {
			dst = fmt.Appendf(dst, "#%d  ", event.Index)
		}
		if event.Value.Kind() == value.KindBytes {
			dst = append(dst, "bytes "...)
		}
		if dst = event.Value.AppendJSON(dst); event.Backlog > 0 {
			dst = fmt.Appendf(dst, "  (backlog %d of %d)", event.Backlog, event.Capacity)
		}
		return append(dst, '\n')
	}
}

func describeGap(event *client.Event) string {
	signals := plural(event.Count, "signal")
	switch event.Gap {
	case client.Overflow:
		return signals + " lost: the output is too slow"
	case client.Skipped:
		return signals + " skipped to catch up"
	case client.Interrupted:
		return "reconnected; signals may be missing"
	case client.Restarted:
		return "the source restarted; signals may be missing"
	default:
		return signals + " lost"
	}
}
