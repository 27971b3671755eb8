package module

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// outlet is one output's way into the outbox.
type outlet struct {
	*outbox
	name string
}

func (o outlet) Observe(v value.Value) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waitForRoom()
	switch {
	case o.closed:
	case v.Size() > value.MaxWireSize:
		o.spool.AddGap(o.name, value.Gap{Count: 1})
		o.discarded++
	case o.gathering: // Right to within gatherLimit, and it saves a reading of the clock and nine bytes.
		o.spool.Add(o.name, o.gatherTime, v)
	default:
		o.spool.Add(o.name, time.Now().UnixNano(), v)
	}
}

func (o outlet) ObserveBatch(b value.Batch) {
	now := time.Now().UnixNano()
	o.mu.Lock()
	defer o.mu.Unlock()
	tooLarge := b.Len()
	for piece := range wire.Split(b) {
		o.waitForRoom()
		if o.closed {
			return
		}
		o.spool.AddBatch(o.name, now, piece)
		tooLarge -= piece.Len()
	}
	o.discarded += uint64(tooLarge)
}

// waitForRoom blocks the capsule while the host is behind, and has the sender called for what is
// added next. It needs the lock.
func (o *outbox) waitForRoom() {
	for o.spool.Size() > outboxLimit && !o.closed {
		o.blocked, o.gathering = true, false
		o.wake.Ring()
		o.room.Wait()
	}
	o.blocked = false
	if !o.gathering {
		o.wake.Ring()
	}
}
