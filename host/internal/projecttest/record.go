package projecttest

import (
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// Between two expectations a terminal's signals are kept up to here, and counted beyond.
const (
	maxRecorded      = 100_000
	maxRecordedBytes = 64 << 20
)

// maxShown is how many of the signals that came a failure shows.
const maxShown = 10

type signal struct {
	at    time.Duration // since the test's start
	value value.Value
	// filled is a map of the receiver's templates, if it has any and the value fits them.
	filled value.Value
}

type recording struct {
	signals      []signal
	last         signal
	count, bytes int
}

// recorder observes one terminal. The graph's goroutine writes to it only while a step waits for that.
type recorder struct {
	recording
	run       *run
	instance  string
	templates filler
}

func (r *recorder) Observe(v value.Value) {
	now := r.run.contexts[r.instance].Now
	r.last = signal{at: now().Sub(r.run.start), value: v.Clone()}
	if len(r.templates) > 0 {
		r.last.filled, _ = r.templates.fill(&expr.Env{Input: v, Now: now}) // The stand-in counts the failure.
	}
	r.count++
	r.bytes += v.Size()
	if r.count <= maxRecorded && r.bytes <= maxRecordedBytes {
		r.signals = append(r.signals, r.last)
	}
}

func (r *recorder) ObserveBatch(b value.Batch) {
	for s := range b.Borrowed() {
		if s.Lost == 0 {
			r.Observe(s.Value)
		}
	}
}

// take returns what has come since the last time.
func (r *recorder) take() recording {
	taken := r.recording
	r.recording = recording{}
	return taken
}

// mismatch is an expectation that was not met.
type mismatch struct {
	expected string
	came     recording
}

func (m *mismatch) Error() string { return m.expected }

// lines shows the first signals and the last.
func (r recording) lines() []string {
	if r.count == 0 {
		return []string{"but nothing came"}
	}
	lines := []string{fmt.Sprintf("but %s came:", counted(r.count, "signal"))}
	first := r.signals[:min(len(r.signals), r.count-1, maxShown-1)]
	for _, s := range first {
		lines = append(lines, s.line())
	}
	if len(first) < r.count-1 {
		lines = append(lines, "  ...")
	}
	return append(lines, r.last.line())
}

func (s signal) line() string {
	line := fmt.Sprintf("  at %v: %.500s", s.at, s.value)
	if s.filled.Kind() == value.KindMap {
		line += fmt.Sprintf(", filled %.500s", s.filled)
	}
	return line
}
