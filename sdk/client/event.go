package client

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Event is one step of a subscription: a signal, or a gap where signals are missing.
type Event struct {
	// Terminal is SERVICE/INSTANCE/TERMINAL if the subscription is to a pattern, and otherwise empty.
	Terminal string
	// Value is a signal's payload. In packed frames it is exact. JSON does not tell bytes inside a map or
	// list from a string, nor an infinity from NaN: they arrive as base64 text and as NaN.
	Value value.Value
	// UnixMilli is when the host saw the signal.
	UnixMilli int64
	// At is the signal's own time in Unix milliseconds, or 0 if it has none.
	At int64
	// Index is the signal's place in a retained or polled terminal's history, and otherwise 0.
	Index int64
	// Backlog is how many more signals the server is known to hold, of the Capacity that it keeps.
	// Both are 0 on the feed.
	Backlog, Capacity int

	// Gap, unless it is NoGap, makes this a gap, with no value.
	Gap Gap
	// Inexact says that Count is only an estimate: more or fewer signals may be missing.
	Inexact bool
	// Reason says why the feed left signals out, where the viewer can do something about it.
	Reason Reason
	// Count is how many signals the gap stands for, or 0 if nobody can know.
	Count uint64
}

// extend makes a gap stand for a later one of its kind too.
func (e *Event) extend(later *Event) {
	e.Count += later.Count
	e.Inexact = e.Inexact || later.Inexact
	if e.Reason != later.Reason {
		e.Reason = NoReason
	}
}

// Time returns when the host saw the signal.
func (e Event) Time() time.Time { return time.UnixMilli(e.UnixMilli) }

// Gap is why signals are missing.
type Gap uint8

// The kinds of gap.
const (
	// NoGap marks a signal.
	NoGap Gap = iota
	// Lost signals never reached the server, were dropped by it, or had expired there.
	Lost
	// Overflow signals arrived while the subscription's queue was full.
	Overflow
	// Skipped signals were left out on purpose, to catch up.
	Skipped
	// Interrupted says that the connection broke and the stream could not be resumed; the count is unknown.
	Interrupted
	// Restarted says that the server began a new history; the count is unknown.
	Restarted
)

// String returns the gap's name in lower case.
func (g Gap) String() string {
	return [...]string{"none", "lost", "overflow", "skipped", "interrupted", "restarted"}[g]
}

// Reason is why the feed left signals out.
type Reason uint8

// The reasons.
const (
	// NoReason marks a gap with any other cause, or with several.
	NoReason Reason = iota
	// TooLarge values were over the feed's max_value_bytes.
	TooLarge
	// TooCostly signals came when the subscription's condition had used up its budget.
	TooCostly
)

var reasonNames = []string{NoReason: "", TooLarge: "too_large", TooCostly: "too_costly"}

// String returns the feed's name for the reason.
func (r Reason) String() string { return reasonNames[r] }
