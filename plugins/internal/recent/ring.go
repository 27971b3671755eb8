// Package recent keeps the latest signals of a terminal, each under an index that is never used again.
//
// A run of indices starts from the clock, in microseconds, and never gets more than a few
// milliseconds ahead of it. So a later run, also in a later process, starts above every earlier index.
package recent

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sighost/sighost/sdk/value"
)

// Entry is a kept signal.
type Entry struct {
	Index int64
	// Time is in Unix nanoseconds.
	Time  int64
	Value value.Value
	// Unindexed counts the signals just before this one that came too fast to take an index.
	Unindexed uint64
}

// Limits bound a ring.
type Limits struct {
	Signals int
	Bytes   int
	// ValueBytes is the largest value that is kept.
	ValueBytes int
}

// Ring is one run of a terminal's signals. A signal that was lost or too large takes an index and
// leaves a hole. Its owner locks it.
type Ring struct {
	limits    Limits
	entries   []Entry // oldest first; a window that slides along store
	store     []Entry
	floor     int64
	bytes     int
	epoch     int64
	next      int64
	reserved  int64 // indices below this may be used without a look at the clock
	unindexed uint64
}

// New starts a run. In the first milliseconds of a process it waits for them to pass.
func New(limits Limits) *Ring {
	start := firstIndex()
	return &Ring{limits: limits, floor: start, epoch: start, next: start, reserved: start}
}

// Add takes the next value or gap. If it keeps a value, a copy of it, it returns its index.
func (r *Ring) Add(s value.Signal) (index int64, kept bool) {
	wanted := max(int64(s.Lost), 1)
	if r.next+wanted > r.reserved {
		r.reserved = reserve(r.next + wanted)
	}
	granted := max(min(wanted, r.reserved-r.next), 0)
	index, r.next = r.next, r.next+granted
	r.unindexed += uint64(wanted - granted)
	if granted == 0 || s.Lost > 0 || s.Value.Size() > r.limits.ValueBytes {
		return 0, false
	}
	if len(r.entries) == cap(r.entries) {
		r.rewind()
	}
	r.entries = append(r.entries, Entry{Index: index, Time: s.Time, Value: s.Value.Clone(), Unindexed: r.unindexed})
	r.bytes, r.unindexed = r.bytes+s.Value.Size(), 0
	for len(r.entries) > r.limits.Signals || (r.bytes > r.limits.Bytes && len(r.entries) > 1) {
		r.bytes, r.floor = r.bytes-r.entries[0].Value.Size(), r.entries[0].Index+1
		r.entries[0], r.entries = Entry{}, r.entries[1:]
	}
	return index, true
}

// rewind moves the entries to the start of a store that is at least twice as long as they are.
func (r *Ring) rewind() {
	if len(r.store) <= 2*len(r.entries) {
		r.store = make([]Entry, 2*len(r.entries)+8)
	}
	moved := r.store[:copy(r.store, r.entries)]
	clear(r.entries)
	r.entries = moved
}

// Floor returns the lowest index that has not expired. From there up to [Ring.Next], an index
// without an entry is a hole.
func (r *Ring) Floor() int64 { return r.floor }

// Epoch returns the first index of this run.
func (r *Ring) Epoch() int64 { return r.epoch }

// Next returns the index that the next signal will take.
func (r *Ring) Next() int64 { return r.next }

// Unindexed counts the signals since the newest entry that took no index.
func (r *Ring) Unindexed() uint64 { return r.unindexed }

// Len counts the entries.
func (r *Ring) Len() int { return len(r.entries) }

// At returns an entry by its position: 0 is the oldest.
func (r *Ring) At(position int) Entry { return r.entries[position] }

// From yields the entries whose index is at least this, oldest first.
func (r *Ring) From(index int64) iter.Seq[Entry] {
	position, _ := slices.BinarySearchFunc(r.entries, index, func(e Entry, index int64) int { return cmp.Compare(e.Index, index) })
	return slices.Values(r.entries[position:])
}
