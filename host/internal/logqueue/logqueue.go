// Package logqueue is a logger that never blocks. When its output is not read, as behind a pager or a
// paused terminal, the lines that do not fit are dropped and counted.
package logqueue

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// maxQueued bounds the bytes that wait. As many again may be on their way out.
	maxQueued = 2 << 20
	// writeSize is the most that is written at once, so that a slow reader shows progress.
	writeSize = 16 << 10
	// Close gives up after stallLimit without progress, and after closeLimit in all.
	stallLimit = time.Second
	closeLimit = 5 * time.Second
)

// Logger is an hclog logger. One goroutine, which [Logger.Close] ends, writes its lines.
type Logger struct {
	hclog.Logger
	out     io.Writer
	dropped atomic.Uint64

	queued   wake.Bell
	progress wake.Bell
	closing  chan struct{}
	done     chan struct{}

	mu    sync.Mutex
	lines []byte
}

// New returns a logger to options.Output.
func New(options hclog.LoggerOptions) *Logger {
	l := &Logger{out: options.Output, queued: wake.New(), progress: wake.New(), closing: make(chan struct{}), done: make(chan struct{})}
	options.Output = l
	l.Logger = hclog.New(&options)
	go l.run()
	return l
}

// Write queues whole lines, or drops them. It escapes what hclog leaves in a message or in JSON, and a
// terminal would act on.
func (l *Logger) Write(lines []byte) (int, error) {
	l.mu.Lock()
	if len(l.lines) < maxQueued {
		for line := range bytes.Lines(lines) {
			l.lines = text.AppendPrintable(l.lines, string(bytes.TrimSuffix(line, []byte("\n"))))
			l.lines = append(l.lines, '\n')
		}
	} else {
		l.dropped.Add(1)
	}
	l.mu.Unlock()
	l.queued.Ring()
	return len(lines), nil
}

// Dropped counts the lines that did not fit.
func (l *Logger) Dropped() uint64 { return l.dropped.Load() }

// take empties the queue, and lets it go on in spare's memory unless a burst has made that large.
func (l *Logger) take(spare []byte) []byte {
	if cap(spare) > 4*writeSize {
		spare = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.lines
	l.lines = spare[:0]
	return lines
}

func (l *Logger) run() {
	defer close(l.done)
	var lines []byte
	var reported uint64
	for closed := false; !closed || len(lines) > 0; {
		if !closed {
			select {
			case <-l.queued:
			case <-l.closing:
				closed = true
			}
		}
		lines = l.take(lines)
		// The queue is empty now, so the notice fits, and stands where the lines are missing.
		dropped := l.Dropped()
		if dropped > reported {
			l.Error("the log was not read fast enough; lines were dropped", "lines", dropped-reported)
			reported = dropped
		}
		for part := range slices.Chunk(lines, writeSize) {
			_, _ = l.out.Write(part) // There is nowhere to report that the log is broken.
			l.progress.Ring()
		}
	}
}

// Close writes what is queued, for as long as it is being read.
func (l *Logger) Close() {
	close(l.closing)
	limit := time.After(closeLimit)
	for {
		select {
		case <-l.progress:
		case <-l.done:
			return
		case <-time.After(stallLimit):
			return
		case <-limit:
			return
		}
	}
}
