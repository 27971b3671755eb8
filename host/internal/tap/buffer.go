package tap

import (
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

// buffer is one terminal's signals on their way to one module.
type buffer struct {
	stream   *stream
	observer *observer
	id       uint64
	ref      terminal.Ref
	watches  int // guarded by the stream's registry lock

	// The observer's lock guards these. The pump's methods, from takeTurn on, take it themselves.
	spool    wire.Spool
	lost     value.Gap // since the last signal in the spool
	borrowed int
	listed   bool // among the stream's ready buffers
}

func (b *buffer) add(time int64, v value.Value) {
	if v.Size() <= value.MaxWireSize && b.fits(v.Size()) {
		b.placeGap()
		b.spool.Add("", time, v)
	} else {
		b.addBeyondRoom(time, v)
	}
	b.list()
}

func (b *buffer) addBeyondRoom(time int64, v value.Value) {
	if v.Size() > value.MaxWireSize {
		b.drop(1)
		return
	}
	b.borrow(v.Size())
	if b.fits(v.Size()) {
		b.add(time, v)
	} else {
		b.drop(1)
	}
}

func (b *buffer) addBatch(time int64, piece value.Batch) {
	size := len(piece.Packed())
	if !b.fits(size) {
		b.borrow(size)
	}
	if b.fits(size) {
		b.placeGap()
		b.spool.AddBatch("", time, piece)
	} else {
		b.drop(piece.Len())
		b.lost = b.lost.Plus(piece.Gap())
	}
	b.list()
}

func (b *buffer) drop(count int) {
	b.lost = b.lost.Plus(value.Gap{Count: uint64(count)})
	b.stream.hub.dropped.Add(uint64(count))
}

// shortfall returns how much room is missing for size more bytes.
func (b *buffer) shortfall(size int) int { return b.spool.Size() + size - ownBytes - b.borrowed }

func (b *buffer) fits(size int) bool { return b.shortfall(size) <= 0 }

// borrow gets room for size more bytes, if the limits allow it.
func (b *buffer) borrow(size int) {
	loan := b.shortfall(size) + loanStep
	if b.borrowed+loan > tapBytes {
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

func (b *buffer) list() {
	if !b.listed {
		b.listed = true
		b.stream.markReady(b)
	}
}

// takeTurn removes the oldest run, if any. A buffer that has no more is off the ready list.
func (b *buffer) takeTurn() (run wire.Run, found, more bool) {
	b.observer.mu.Lock()
	defer b.observer.mu.Unlock()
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
	b.observer.mu.Lock()
	defer b.observer.mu.Unlock()
	b.placeGap()
	for !b.spool.Empty() {
		runs = append(runs, b.spool.Take())
	}
	b.repay()
	return runs
}

func (b *buffer) recycle(run wire.Run) {
	b.observer.mu.Lock()
	defer b.observer.mu.Unlock()
	b.spool.Recycle(run)
}
