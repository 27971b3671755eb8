package module

import (
	"math"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wake"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	// outboxLimit is where Emit begins to wait for the host.
	outboxLimit = 1 << 20
	// gatherLimit is the longest that outputs wait for the rest of the input that caused them.
	gatherLimit = 5 * time.Millisecond
)

// outbox carries an instance's outputs and confirmations to the host, in order.
type outbox struct {
	wake wake.Bell

	mu         sync.Mutex
	room       sync.Cond
	spool      wire.Spool
	taken      int   // bytes that have left the spool
	confirms   []int // for each confirmation, what taken must reach first
	discarded  uint64
	gathering  bool
	gatherTime int64
	timer      *time.Timer
	blocked    bool
	closed     bool
	failure    error
}

func newOutbox() *outbox {
	o := &outbox{wake: wake.New()}
	o.room.L = &o.mu
	o.timer = time.AfterFunc(gatherLimit, func() { o.change(func() { o.gathering = false }) })
	return o
}

// outlet is one output's way into the outbox.
type outlet struct {
	*outbox
	name string
}

func (o outlet) Observe(v value.Value) { o.add(value.Signal{Value: v}) }

func (o outlet) ObserveBatch(b value.Batch) {
	if len(b.Packed()) > wire.RunSize {
		for s := range b.Borrowed() {
			o.add(s)
		}
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.makeRoom() {
		o.spool.AddBatch(o.name, time.Now().UnixNano(), b)
	}
}

func (o outlet) add(s value.Signal) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.makeRoom():
	case s.Lost > 0:
		o.spool.AddGap(o.name, value.Gap{Count: s.Lost})
	case s.Value.Size() > value.MaxWireSize:
		o.spool.AddGap(o.name, value.Gap{Count: 1})
		o.discarded++
	case s.Time != 0:
		o.spool.Add(o.name, s.Time, s.Value)
	case o.gathering: // Right to within gatherLimit, and it saves a reading of the clock and nine bytes.
		o.spool.Add(o.name, o.gatherTime, s.Value)
	default:
		o.spool.Add(o.name, time.Now().UnixNano(), s.Value)
	}
}

// makeRoom blocks the capsule while the host is behind, and has the sender called for what is added next.
func (o *outbox) makeRoom() (open bool) {
	for o.spool.Size() > outboxLimit && !o.closed {
		o.blocked, o.gathering = true, false
		o.wake.Ring()
		o.room.Wait()
	}
	o.blocked = false
	if !o.gathering {
		o.wake.Ring()
	}
	return !o.closed
}

func (o *outbox) change(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.wake.Ring()
}

// gather holds outputs back until the next confirm. They then travel with it, so that after a crash
// the host does not count as discarded an input whose outputs it has delivered.
func (o *outbox) gather() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gathering, o.gatherTime = true, time.Now().UnixNano()
	o.timer.Reset(gatherLimit)
}

func (o *outbox) confirm() {
	o.timer.Stop()
	o.change(func() { o.confirms, o.gathering = append(o.confirms, o.taken+o.spool.Size()), false })
}

func (o *outbox) discard(count uint64) { o.change(func() { o.discarded += count }) }

func (o *outbox) close(failure error) {
	o.change(func() {
		if !o.closed {
			o.closed, o.failure = true, failure
		}
		o.room.Broadcast()
	})
}

func (o *outbox) isBlockedOrClosed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.blocked || o.closed
}

// sendAll returns once the outbox is closed and empty, or the stream has broken.
func (o *outbox) sendAll(stream pb.Module_RunCapsuleServer) error {
	defer o.close(nil)
	var sent []wire.Run
	for {
		message, runs, last := o.take(sent)
		if sent = runs; message != nil {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
		if message == nil {
			<-o.wake
		}
	}
}

// take returns the next message, if there is one to send now.
func (o *outbox) take(sent []wire.Run) (message *pb.CapsuleOutput, runs []wire.Run, last bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spool.Recycle(sent...)
	if !o.closed && len(o.confirms) == 0 && (o.gathering || (o.spool.Empty() && o.discarded == 0)) {
		return nil, nil, false
	}
	runs, size := o.spool.TakeMessage(math.MaxInt)
	o.taken += size
	o.room.Broadcast()
	message = &pb.CapsuleOutput{Runs: wire.EncodeRuns(runs), Discarded: o.discarded}
	o.discarded = 0
	for ; len(o.confirms) > 0 && o.confirms[0] <= o.taken; o.confirms = o.confirms[1:] {
		message.Confirmed++
	}
	if !o.spool.Empty() {
		return message, runs, false
	}
	if o.failure != nil {
		message.Failure = wire.Text(o.failure.Error())
	}
	return message, runs, o.closed
}
