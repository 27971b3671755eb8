package module

import (
	"errors"
	"math"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	// outboxLimit is where Emit begins to wait for the host.
	outboxLimit = 1 << 20
	// gatherLimit is the longest that outputs wait for the rest of the input that caused them.
	gatherLimit = 5 * time.Millisecond
)

// outbox carries all that an instance tells the host, in order.
type outbox struct {
	wake wake.Bell

	mu      sync.Mutex
	room    sync.Cond
	spool   wire.Spool
	taken   int      // bytes that have left the spool
	notices []notice // oldest first

	discarded uint64
	rejected  uint64
	reason    error // of the last rejection

	gathering  bool
	gatherTime int64
	timer      *time.Timer

	receipts receipts
	blocked  bool
	closed   bool
	failure  error
}

// notice is one of a confirmation, a mark and a change of state. It must not overtake the outputs before it.
type notice struct {
	after   int // what taken must reach first
	confirm bool
	mark    uint64
	state   []*pb.StatePart
}

func newOutbox() *outbox {
	o := &outbox{wake: wake.New()}
	o.room.L = &o.mu
	o.timer = time.AfterFunc(gatherLimit, o.stopGathering)
	return o
}

// change alters the outbox, and has the sender look at it.
func (o *outbox) change(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.wake.Ring()
}

// addNotice needs the lock.
func (o *outbox) addNotice(n notice) {
	n.after = o.taken + o.spool.Size()
	o.notices = append(o.notices, n)
}

// gather holds outputs back until the next confirm. They then travel with it, so that after a crash
// the host does not count as discarded an input whose outputs it has delivered.
func (o *outbox) gather() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gathering, o.gatherTime = true, time.Now().UnixNano()
	o.timer.Reset(gatherLimit)
}

func (o *outbox) stopGathering() { o.change(func() { o.gathering = false }) }

func (o *outbox) confirm() {
	o.timer.Stop()
	o.change(func() {
		o.addNotice(notice{confirm: true})
		o.gathering = false
	})
}

func (o *outbox) discard(count uint64) { o.change(func() { o.discarded += count }) }

func (o *outbox) reject(reason error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rejected++
	o.reason = reason
	if !o.gathering {
		o.wake.Ring()
	}
}

func (o *outbox) snapshot(s flow.Snapshot) {
	groups := wire.EncodeState(s.Parts)
	o.change(func() {
		for _, group := range groups {
			o.addNotice(notice{state: group})
		}
	})
}

func (o *outbox) holdsState() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range o.notices {
		if n.state != nil {
			return true
		}
	}
	return false
}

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
		sent = runs
		if message == nil {
			<-o.wake
			continue
		}
		err := stream.Send(message)
		if err != nil || last {
			return err
		}
	}
}

// take returns the next message, if there is one to send now. It reuses the memory of what was sent.
func (o *outbox) take(sent []wire.Run) (message *pb.CapsuleOutput, runs []wire.Run, last bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spool.Recycle(sent...)
	hasNews := !o.spool.Empty() || o.discarded > 0 || o.rejected > 0
	if !o.closed && len(o.notices) == 0 && (o.gathering || !hasNews) {
		return nil, nil, false
	}
	if o.noticeIsDue() && o.notices[0].state != nil { // On its own, since it may fill a message.
		message = &pb.CapsuleOutput{State: o.notices[0].state}
		o.dropNotice()
		return message, nil, false
	}

	runs, size := o.spool.TakeMessage(math.MaxInt)
	o.taken += size
	o.room.Broadcast()
	message = &pb.CapsuleOutput{Runs: wire.EncodeRuns(runs), Discarded: o.discarded, Rejected: o.rejected}
	if o.rejected > 0 {
		message.RejectReason = flow.ReasonText(o.reason)
	}
	o.discarded, o.rejected, o.reason = 0, 0, nil
	for o.noticeIsDue() && o.notices[0].state == nil {
		if o.notices[0].confirm {
			message.Confirmed++
		}
		message.Mark = max(message.Mark, o.notices[0].mark)
		o.dropNotice()
	}

	last = o.closed && o.spool.Empty() && len(o.notices) == 0
	if last && o.failure != nil {
		message.Failure, message.Panicked = wire.Text(o.failure.Error()), errors.Is(o.failure, flow.ErrPanic)
	}
	return message, runs, last
}

func (o *outbox) noticeIsDue() bool { return len(o.notices) > 0 && o.notices[0].after <= o.taken }

func (o *outbox) dropNotice() {
	o.notices[0] = notice{}
	o.notices = o.notices[1:]
}
