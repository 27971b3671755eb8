// Package recent keeps the latest signals of a terminal, each under an index that is never used again.
//
// A run of indices starts from the clock, in microseconds, and never gets more than a few
// milliseconds ahead of it. So a later run, also in a later process, starts above every earlier index.
package recent

import (
	"iter"
	"sort"
	"unsafe"

	"github.com/sighost/sighost/sdk/value"
)

// Entry is a kept signal.
type Entry struct {
	Index int64
	// Time and At are those of the [value.Signal].
	Time, At int64
	Value    value.Value
	// Unindexed counts the signals just before this one that came too fast to take an index.
	Unindexed uint64
	// Inexact says that the hole just before this one, with Unindexed, is only an estimate of what was lost.
	Inexact bool
}

const entrySize = int(unsafe.Sizeof(Entry{}))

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
	limits Limits

	// The entries are count slots from first on, and wrap around.
	slots        []Entry
	first, count int
	bytes        int // of their values

	epoch    int64
	floor    int64
	next     int64
	reserved int64 // indices below this may be used without a look at the clock

	// What the next entry will say of the loss before it.
	unindexed uint64
	inexact   bool
	// A reader whose next index is below vagueBelow has missed expired signals that indices do not count.
	vagueBelow int64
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
	index = r.next
	r.next += granted
	r.unindexed += uint64(wanted - granted)
	r.inexact = r.inexact || s.Inexact
	if granted == 0 || s.Lost > 0 || s.Value.Size() > r.limits.ValueBytes {
		return 0, false
	}

	for r.count > 0 && (r.count >= r.limits.Signals || r.bytes+s.Value.Size() > r.limits.Bytes) {
		r.expireOldest()
	}
	if r.count == len(r.slots) {
		r.resize(max(min(r.count+r.count/2+2, r.limits.Signals), 1))
	}
	*r.slot(r.count) = Entry{Index: index, Time: s.Time, At: s.At, Value: s.Value.Clone(), Unindexed: r.unindexed, Inexact: r.inexact}
	r.count++
	r.bytes += s.Value.Size()
	r.unindexed, r.inexact = 0, false
	return index, true
}

func (r *Ring) slot(position int) *Entry {
	at := r.first + position
	if at >= len(r.slots) {
		at -= len(r.slots)
	}
	return &r.slots[at]
}

func (r *Ring) expireOldest() {
	oldest := r.slot(0)
	r.bytes -= oldest.Value.Size()
	r.floor = oldest.Index + 1
	if oldest.Inexact || oldest.Unindexed > 0 {
		r.vagueBelow = r.floor
	}
	*oldest = Entry{}
	r.count--
	r.first++
	if r.first == len(r.slots) {
		r.first = 0
	}
}

func (r *Ring) resize(size int) {
	slots := make([]Entry, size)
	for position := range r.count {
		slots[position] = *r.slot(position)
	}
	r.slots, r.first = slots, 0
}

// Memory estimates the bytes that the ring holds on to.
func (r *Ring) Memory() int { return r.bytes + len(r.slots)*entrySize }

// Shrink expires the oldest entries, all if need be, until [Ring.Memory] is at most maxBytes.
func (r *Ring) Shrink(maxBytes int) {
	if r.Memory() <= maxBytes {
		return
	}
	for r.count > 0 && r.bytes+r.count*entrySize > maxBytes {
		r.expireOldest()
	}
	r.resize(r.count)
}

// Floor returns the lowest index that has not expired. From there up to [Ring.Next], an index
// without an entry is a hole.
func (r *Ring) Floor() int64 { return r.floor }

// ExactFrom returns the lowest index from which the expired signals are counted exactly by their indices.
func (r *Ring) ExactFrom() int64 { return max(r.vagueBelow, r.epoch) }

// Epoch returns the first index of this run.
func (r *Ring) Epoch() int64 { return r.epoch }

// Next returns the index that the next signal will take.
func (r *Ring) Next() int64 { return r.next }

// Unindexed counts the signals since the newest entry that took no index.
func (r *Ring) Unindexed() uint64 { return r.unindexed }

// Len counts the entries.
func (r *Ring) Len() int { return r.count }

// At returns an entry by its position: 0 is the oldest.
func (r *Ring) At(position int) Entry { return *r.slot(position) }

// Search returns the position of the first entry whose index is at least this, or [Ring.Len].
func (r *Ring) Search(index int64) int {
	return sort.Search(r.count, func(position int) bool { return r.slot(position).Index >= index })
}

// From yields the entries whose index is at least this, oldest first.
func (r *Ring) From(index int64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for position := r.Search(index); position < r.count; position++ {
			more := yield(r.At(position))
			if !more {
				return
			}
		}
	}
}

// Missed returns what a reader whose next index is this has lost before the next entry, or, if there
// is none, until now.
func (r *Ring) Missed(next int64) value.Gap {
	following := Entry{Index: r.next, Unindexed: r.unindexed, Inexact: r.inexact}
	if position := r.Search(next); position < r.count {
		following = r.At(position)
	}
	count := uint64(max(following.Index-next, 0)) + following.Unindexed
	if count == 0 {
		return value.Gap{}
	}
	return value.Gap{Count: count, Inexact: following.Inexact || next < r.vagueBelow}
}
