package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
)

const writeSize = 64 << 10

var errCounted = errors.New("enough signals have been printed")

// lineFormat appends the line for an event of the terminal SERVICE/INSTANCE/TERMINAL, or nothing.
type lineFormat func(dst []byte, name string, event *client.Event) []byte

// printer writes whole lines, many at a time, for the goroutines of all subscriptions.
type printer struct {
	out io.Writer

	mu         sync.Mutex
	appendLine lineFormat
	left       uint64
	buffer     []byte
}

func (t *tail) newPrinter() *printer {
	p := &printer{out: os.Stdout, left: cmp.Or(t.count, math.MaxUint64), appendLine: jsonLine}
	onTerminal := isTerminal(os.Stdout)
	switch {
	case t.format == "text", t.format == "auto" && onTerminal:
		width := 0
		for _, w := range t.watches {
			width = max(width, len(shortPath(w.ref)))
		}
		p.appendLine = textLines(width, t.options.Replay > 0 || t.options.After > 0)
		onTerminal = true // People read it, if perhaps through a pager.
	case t.format == "values":
		p.appendLine = valueLine
	}
	if onTerminal {
		p.out = printableWriter{os.Stdout}
	}
	return p
}

// follow prints a subscription's events until it ends, or enough are printed.
func (p *printer) follow(ctx context.Context, w watch) error {
	name := w.ref.String()
	for {
		events, err := w.subscription.Next(ctx)
		if err != nil {
			return err
		}
		err = p.print(events, name)
		if err != nil {
			return err
		}
	}
}

// print uses the name for events that have no terminal of their own.
func (p *printer) print(events []client.Event, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; i < len(events) && p.left > 0; i++ {
		event := &events[i]
		p.buffer = p.appendLine(p.buffer, cmp.Or(event.Terminal, name), event)
		if event.Gap == client.NoGap {
			p.left--
		}
		if len(p.buffer) < writeSize && i < len(events)-1 && p.left > 0 {
			continue
		}
		_, err := p.out.Write(p.buffer)
		if err != nil {
			return err
		}
		p.buffer = p.buffer[:0]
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
		safe = append(text.AppendPrintable(safe, strings.TrimSuffix(line, "\n")), '\n')
	}
	_, err := w.Writer.Write(safe)
	return len(lines), err
}

func jsonLine(dst []byte, name string, event *client.Event) []byte {
	dst = append(dst, `{"terminal":`...)
	dst = value.String(name).AppendJSON(dst)
	if event.Gap != client.NoGap {
		return append(appendGapFields(dst, event), "}\n"...)
	}
	if event.Index > 0 {
		dst = strconv.AppendInt(append(dst, `,"idx":`...), event.Index, 10)
	}
	dst = envelope.Append(append(dst, ','), event.UnixMilli*int64(time.Millisecond), event.At*int64(time.Millisecond), event.Value)
	if event.Capacity > 0 {
		dst = fmt.Appendf(dst, `,"backlog":%d,"capacity":%d`, event.Backlog, event.Capacity)
	}
	return append(dst, "}\n"...)
}

func appendGapFields(dst []byte, gap *client.Event) []byte {
	dst = fmt.Appendf(dst, `,"gap":"%v"`, gap.Gap)
	if gap.Count > 0 {
		dst = fmt.Appendf(dst, `,"count":%d`, gap.Count)
	}
	if gap.Inexact {
		dst = append(dst, `,"exact":false`...)
	}
	return dst
}

// valueLine keeps the output fit for `sigctl send --file`, and so tells of gaps on stderr.
func valueLine(dst []byte, name string, event *client.Event) []byte {
	if event.Gap != client.NoGap {
		fmt.Fprintf(os.Stderr, "sigctl: %s: %s\n", printable(shortName(name)), describeGap(event))
		return dst
	}
	return append(event.Value.AppendJSON(dst), '\n')
}

func shortName(name string) string { return strings.TrimSuffix(name, "/"+terminal.Default) }

// textLines pads the names to a width, which grows with those that a pattern brings.
func textLines(width int, withIndex bool) lineFormat {
	const clock, noClock = "15:04:05.000", "------------"
	return func(dst []byte, name string, event *client.Event) []byte {
		name = shortName(name)
		width = max(width, len(name))
		if event.Gap != client.NoGap {
			return fmt.Appendf(dst, "%s  %-*s  %s\n", noClock, width, name, describeGap(event))
		}
		dst = event.Time().AppendFormat(dst, clock)
		dst = fmt.Appendf(dst, "  %-*s  ", width, name)
		if withIndex && event.Index > 0 {
			dst = fmt.Appendf(dst, "#%d  ", event.Index)
		}
		if event.Value.Kind() == value.KindBytes {
			dst = append(dst, "bytes "...)
		}
		dst = event.Value.AppendJSON(dst)
		if event.At != 0 {
			dst = append(time.UnixMilli(event.At).AppendFormat(append(dst, "  (at "...), time.DateOnly+" "+clock), ')')
		}
		if event.Backlog > 0 {
			dst = fmt.Appendf(dst, "  (backlog %d of %d)", event.Backlog, event.Capacity)
		}
		return append(dst, '\n')
	}
}

func describeGap(event *client.Event) string {
	signals := signalCount(event.Count)
	if event.Inexact {
		signals = fmt.Sprintf("an unknown number of signals (perhaps %d)", event.Count)
	}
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
		return signals + " lost" + reasonWords[event.Reason]
	}
}

var reasonWords = map[client.Reason]string{
	client.TooLarge:  ": larger than signal_feed.max_value_bytes",
	client.TooCostly: ": the condition takes too much work",
}
