package tap

import (
	"cmp"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Each tap has a little room of its own, so that a rare signal survives beside floods. For more it
// borrows from what its module's taps share.
const (
	ownBytes    = 16 << 10
	tapBytes    = 8 << 20
	sharedBytes = 64 << 20
	loanStep    = 64 << 10
)

// buffer is one terminal's signals on their way to one module. The service's goroutine fills it,
// and never waits for more than the lock.
type buffer struct {
	stream  *stream
	id      uint64
	ref     terminal.Ref
	watches int // guarded by the stream's registry lock

	mu       sync.Mutex
	spool    wire.Spool
	lost     uint64 // since the last signal in the spool
	borrowed int
	listed   bool // among the stream's ready buffers
	closed   bool
}

func (b *buffer) Observe(v value.Value) {
	now := time.Now().UnixNano()
	b.mu.Lock()
	b.add(now, v)
	b.unlockAndList()
}

func (b *buffer) ObserveBatch(batch value.Batch) {
	now := time.Now().UnixNano()
	b.mu.Lock()
	switch size := len(batch.Packed()); {
	case size > wire.RunSize:
		for s := range batch.Borrowed() {
			if b.lost += s.Lost; s.Lost == 0 {
				b.add(cmp.Or(s.Time, now), s.Value)
			}
		}
	case b.admit(size):
		b.spool.AddBatch("", now, batch)
	default:
		b.lost += uint64(batch.Len()) + batch.Lost()
		b.stream.hub.dropped.Add(uint64(batch.Len()))
	}
	b.unlockAndList()
}

func (b *buffer) add(time int64, v value.Value) {
	if v.Size() <= value.MaxWireSize && b.admit(v.Size()) {
		b.spool.Add("", time, v)
	} else {
		b.lost++
		b.stream.hub.dropped.Add(1)
	}
}

// admit finds room for size more bytes, and puts a pending gap in front of them.
func (b *buffer) admit(size int) bool {
	if b.closed {
		return false
	}
	if short := b.spool.Size() + size - ownBytes - b.borrowed; short > 0 {
		loan := short + loanStep
		if b.borrowed+loan > tapBytes {
			return false
		}
		if b.stream.lent.Add(int64(loan)) > sharedBytes {
			b.stream.lent.Add(-int64(loan))
			return false
		}
		b.borrowed += loan
	}
	b.placeGap()
	return true
}

func (b *buffer) placeGap() {
	if b.lost > 0 {
		b.spool.AddGap("", value.Gap{Count: b.lost})
		b.lost = 0
	}
}

func (b *buffer) unlockAndList() {
	list := !b.listed && !b.closed
	b.listed = true
	b.mu.Unlock()
	if list {
		b.stream.markReady(b)
	}
}

// takeTurn removes the oldest run, if any. A buffer that has no more is off the ready list.
func (b *buffer) takeTurn() (run wire.Run, found, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spool.Empty() {
		b.placeGap()
	}
	if found = !b.spool.Empty(); found {
		run = b.spool.Take()
	}
	b.repay()
	b.listed = !b.spool.Empty() || b.lost > 0
	return run, found, b.listed
}

// takeAll removes all that was emitted until now.
func (b *buffer) takeAll() (runs []wire.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.placeGap(); !b.spool.Empty(); {
		runs = append(runs, b.spool.Take())
	}
	b.repay()
	return runs
}

func (b *buffer) repay() {
	if spare := b.borrowed - b.spool.Size(); spare > 0 {
		b.borrowed -= spare
		b.stream.lent.Add(-int64(spare))
	}
}

func (b *buffer) recycle(run wire.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spool.Recycle(run)
}

// close returns what was left. A service that is just then emitting adds nothing more.
func (b *buffer) close() []wire.Run {
	b.stream.hub.detach(b)
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	return b.takeAll()
}
