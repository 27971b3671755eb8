package client

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Event is one step of a subscription: a signal, or a gap where signals are missing.
type Event struct {
	// Value is a signal's payload. JSON does not tell bytes inside a map or list from a string, nor
	// an infinity from NaN: they arrive as base64 text and as NaN.
	Value value.Value
	// UnixMilli is when the host saw the signal.
	UnixMilli int64
	// Index is the signal's place in a retained or polled terminal's history, and otherwise 0.
	Index int64
	// Backlog is how many more signals the server is known to hold, of the Capacity that it keeps.
	// Both are 0 on the feed.
	Backlog, Capacity int

	// Gap, unless it is NoGap, makes this a gap, with no value.
	Gap Gap
	// Count is how many signals the gap stands for, or 0 if nobody can know.
	Count uint64
}

// Time returns when the host saw the signal.
func (e Event) Time() time.Time { return time.UnixMilli(e.UnixMilli) }

// Gap is why signals are missing.
type Gap uint8

// The kinds of gap.
const (
	// NoGap marks a signal.
	NoGap Gap = iota
	// Lost signals were dropped by the server, or had expired there.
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
