package tap

import (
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
	lost     value.Gap // since the last signal in the spool
	clock    floodClock
	borrowed int
	listed   bool // among the stream's ready buffers
	closed   bool
}

func (b *buffer) Observe(v value.Value) {
	b.mu.Lock()
	crosses := v.Size() <= value.MaxWireSize
	if crosses && !b.fits(v.Size()) {
		b.borrow(v.Size())
	}
	if crosses && b.fits(v.Size()) {
		b.placeGap()
		b.spool.Add("", b.clock.read(), v)
	} else {
		b.drop(1)
	}
	b.unlockAndList()
}

func (b *buffer) ObserveBatch(batch value.Batch) {
	now := time.Now().UnixNano()
	b.mu.Lock()
	b.clock.expire() // A later signal must not get an earlier time.
	tooLarge := batch.Len()
	for piece := range wire.Split(batch) {
		tooLarge -= piece.Len()
		size := len(piece.Packed())
		b.borrow(size)
		if b.fits(size) {
			b.placeGap()
			b.spool.AddBatch("", now, piece)
		} else {
			b.drop(piece.Len())
			b.lost = b.lost.Plus(piece.Gap())
		}
	}
	if tooLarge > 0 {
		b.stream.hub.dropped.Add(uint64(tooLarge))
	}
	b.unlockAndList()
}

func (b *buffer) drop(count int) {
	if b.closed {
		return
	}
	b.lost = b.lost.Plus(value.Gap{Count: uint64(count)})
	b.stream.hub.dropped.Add(uint64(count))
}

// shortfall returns how much room is missing for size more bytes.
func (b *buffer) shortfall(size int) int { return b.spool.Size() + size - ownBytes - b.borrowed }

func (b *buffer) fits(size int) bool { return !b.closed && b.shortfall(size) <= 0 }

// borrow gets room for size more bytes, if it is needed and the limits allow it.
func (b *buffer) borrow(size int) {
	short := b.shortfall(size)
	loan := short + loanStep
	if b.closed || short <= 0 || b.borrowed+loan > tapBytes {
		return
	}
	lent := b.stream.lent.Add(int64(loan))
	if lent > sharedBytes {
		b.stream.lent.Add(-int64(loan))
		return
	}
	b.borrowed += loan
}

func (b *buffer) repay() {
	if spare := b.borrowed - b.spool.Size(); spare > 0 {
		b.borrowed -= spare
		b.stream.lent.Add(-int64(spare))
	}
}

// placeGap moves the pending gap into the spool.
func (b *buffer) placeGap() {
	if b.lost.Count > 0 {
		b.spool.AddGap("", b.lost)
		b.lost = value.Gap{}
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
	b.clock.expire()
	if b.spool.Empty() {
		b.placeGap()
	}
	found = !b.spool.Empty()
	if found {
		run = b.spool.Take()
	}
	b.repay()
	b.listed = !b.spool.Empty() || b.lost.Count > 0
	return run, found, b.listed
}

// takeAll removes all that was emitted until now.
func (b *buffer) takeAll() (runs []wire.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.placeGap()
	for !b.spool.Empty() {
		runs = append(runs, b.spool.Take())
	}
	b.repay()
	return runs
}

func (b *buffer) recycle(run wire.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spool.Recycle(run)
}

// close keeps what the buffer holds. A service that is just then emitting adds nothing more.
func (b *buffer) close() {
	b.stream.hub.detach(b)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}
