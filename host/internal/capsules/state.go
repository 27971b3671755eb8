package capsules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// errTooDeep is the failure of a signal that a capsule would have to put inside a map.
var errTooDeep = fmt.Errorf("inside the output, the value would be %w", value.ErrTooDeep)

// outputTime is a time as outputs have it: RFC 3339 in UTC, to the millisecond.
func outputTime(t time.Time) string {
	return t.Truncate(time.Millisecond).UTC().Format(time.RFC3339Nano)
}

// savedTime is a time as state has it: exact, and readable to whoever looks at the state.
func savedTime(t time.Time) value.Value { return value.String(t.UTC().Format(time.RFC3339Nano)) }

// stateWriter builds the saved state of one key after another, in the same memory.
type stateWriter struct{ buffer value.Buffer }

// begin ends the life of the previous key's state.
func (w *stateWriter) begin() { w.buffer.Reset() }

func (w *stateWriter) time(t time.Time) value.Value {
	var room [len(time.RFC3339Nano)]byte
	return w.buffer.String(t.UTC().AppendFormat(room[:0], time.RFC3339Nano))
}

func (w *stateWriter) end(fields ...value.Entry) value.Value { return w.buffer.MapOf(fields...) }

// withFlag appends a field that is there only if it is true.
func withFlag(fields []value.Entry, name string, set bool) []value.Entry {
	if !set {
		return fields
	}
	return append(fields, value.Pair(name, value.Bool(true)))
}

// sharedTime is savedTime for a time that most keys have in common, such as the end of a window.
type sharedTime struct {
	time time.Time
	text value.Value
}

func (s *sharedTime) saved(t time.Time) value.Value {
	if !t.Equal(s.time) || s.time.IsZero() {
		s.time, s.text = t, savedTime(t)
	}
	return s.text
}

// stateReader reads the fields of a saved state, and keeps the first error.
type stateReader struct {
	state value.Value
	err   error
}

func (r *stateReader) has(name string) bool {
	_, found := r.state.Field(name)
	return found
}

func (r *stateReader) require(ok bool, name, needed string) {
	if !ok {
		r.err = cmp.Or(r.err, fmt.Errorf("its field %s is not %s", name, needed))
	}
}

func (r *stateReader) field(name string) value.Value {
	v, found := r.state.Field(name)
	r.require(found, name, "there")
	return v
}

// value returns a field in memory of its own.
func (r *stateReader) value(name string) value.Value { return r.field(name).Clone() }

func (r *stateReader) bool(name string) bool {
	b, ok := r.field(name).AsBool()
	r.require(ok, name, "a bool")
	return b
}

// flag reads a bool that is saved only if it is true.
func (r *stateReader) flag(name string) bool { return r.has(name) && r.bool(name) }

func (r *stateReader) int(name string) int64 {
	n, ok := r.field(name).AsInt()
	r.require(ok, name, "an int")
	return n
}

func (r *stateReader) number(name string) float64 {
	f, ok := r.field(name).AsNumber()
	r.require(ok, name, "a number")
	return f
}

// numeric reads a number, and keeps its type.
func (r *stateReader) numeric(name string) value.Value {
	r.number(name)
	return r.field(name)
}

func (r *stateReader) time(name string) time.Time {
	text, _ := r.field(name).AsString()
	t, err := time.Parse(time.RFC3339Nano, text)
	r.require(err == nil, name, "a time")
	return t
}

// pastTime reads a time that cannot lie after now, as it does if the system's clock has been set back.
func (r *stateReader) pastTime(name string, now time.Time) time.Time {
	return notAfter(r.time(name), now)
}

// notAfter gives its result now's monotonic reading, so later steps of the system's clock do not move it.
func notAfter(t, now time.Time) time.Time { return now.Add(min(t.Sub(now), 0)) }
