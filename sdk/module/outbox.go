package module

import (
	"errors"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	// outboxLimit is where the capsule begins to wait for the host.
	outboxLimit = 1 << 20
	// gatherLimit is the longest that outputs wait for the rest of the input that caused them.
	gatherLimit = 5 * time.Millisecond
)

// outbox carries all that an instance tells the host, in order.
type outbox struct {
	wake wake.Bell
	// resumes says that outputs count only together with the next cut.
	resumes bool

	mu         sync.Mutex
	room       sync.Cond
	spool      wire.Spool
	taken      int      // bytes that have left the spool
	reports    []report // oldest first
	stateBytes int      // in the reports
	midTurn    bool     // outputs have been sent whose cut has not

	discarded uint64
	rejected  uint64
	reason    error // of the last rejection

	gathering  bool
	gatherTime int64
	timer      *time.Timer

	// uncommitted has the Done of each cut whose mark the host has yet to answer.
	uncommitted []func(committed bool)
	committed   uint64 // the last mark that it has answered
	hostIsDone  bool   // it answers no more

	blocked bool
	closed  bool
	failure error
}

// report is something other than signals. It must not overtake the outputs before it.
type report struct {
	after    int // what taken must reach first
	size     int // of its state
	endsTurn bool
	fill     func(*pb.CapsuleOutput)
}

func newOutbox(resumes bool) *outbox {
	o := &outbox{wake: wake.New(), resumes: resumes}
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

// add needs the lock.
func (o *outbox) add(r report) {
	r.after = o.taken + o.spool.Size()
	o.stateBytes += r.size
	o.reports = append(o.reports, r)
}

func (o *outbox) report(fill func(*pb.CapsuleOutput)) { o.change(func() { o.add(report{fill: fill}) }) }

// gather holds outputs back until the next ack. They then travel with it, so that after a crash
// the host does not count as discarded an input whose outputs it has delivered.
func (o *outbox) gather() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gathering, o.gatherTime = true, time.Now().UnixNano()
	o.timer.Reset(gatherLimit)
}

func (o *outbox) stopGathering() { o.change(func() { o.gathering = false }) }

func (o *outbox) ack() {
	o.timer.Stop()
	o.change(func() {
		o.add(report{fill: func(m *pb.CapsuleOutput) { m.Confirmed++ }})
		o.gathering = false
	})
}

func (o *outbox) finish(count uint64) { o.report(func(m *pb.CapsuleOutput) { m.Finished += count }) }

func (o *outbox) setStatus(_ string, s flow.Status) {
	o.report(func(m *pb.CapsuleOutput) {
		m.Status = &pb.CapsuleStatus{Behind: s.Behind, Away: s.Away, Problem: s.Problem, Keys: uint64(s.Counts.Keys), RefusedKeys: s.Counts.Refused}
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

// commit sends a cut's state, and has the host say when it is committed. It blocks while the host is behind.
func (o *outbox) commit(cut flow.Cut) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waitForRoom()
	for _, change := range cut.Changes {
		for _, group := range wire.EncodeState(change.Parts) {
			o.add(report{size: wire.StateSize(group), fill: func(m *pb.CapsuleOutput) { m.State = append(m.State, group...) }})
		}
	}
	var mark uint64
	switch {
	case !cut.Awaited && !cut.Urgent:
		cut.Done(true) // Nobody asks.
	case o.hostIsDone:
		cut.Done(false)
	default:
		o.uncommitted = append(o.uncommitted, cut.Done)
		mark = o.committed + uint64(len(o.uncommitted))
	}
	hasNews := o.midTurn || !o.spool.Empty() || len(o.reports) > 0
	if mark > 0 || (o.resumes && hasNews) {
		o.spool.EndRun()
		o.add(report{endsTurn: true, fill: func(m *pb.CapsuleOutput) { addMark(m, mark, cut.Urgent) }})
	}
	o.wake.Ring()
}

func addMark(m *pb.CapsuleOutput, mark uint64, urgent bool) {
	if mark > 0 {
		m.Unhurried = !urgent && (m.Mark == 0 || m.Unhurried)
		m.Mark = mark
	}
}

// markCommitted answers the cuts up to that mark.
func (o *outbox) markCommitted(mark uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.committed < mark && len(o.uncommitted) > 0 {
		o.uncommitted[0](true)
		o.uncommitted[0] = nil
		o.uncommitted = o.uncommitted[1:]
		o.committed++
	}
}

// endCommits is for when the host sends no more.
func (o *outbox) endCommits() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, done := range o.uncommitted {
		done(false)
	}
	o.uncommitted, o.hostIsDone = nil, true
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

// waitForRoom blocks the capsule while the host is behind, and has the sender called for what is
// added next. It needs the lock.
func (o *outbox) waitForRoom() {
	for o.spool.Size()+o.stateBytes > outboxLimit && !o.closed {
		o.blocked, o.gathering = true, false
		o.wake.Ring()
		o.room.Wait()
	}
	o.blocked = false
	if !o.holdsBack() {
		o.wake.Ring()
	}
}

// holdsBack reports whether outputs wait for a report to travel with.
func (o *outbox) holdsBack() bool { return (o.gathering || o.resumes) && !o.blocked && !o.closed }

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
	hasOutputs := !o.spool.Empty() && !o.holdsBack()
	hasCounts := (o.discarded > 0 || o.rejected > 0) && !o.gathering
	if !o.closed && len(o.reports) == 0 && !hasOutputs && !hasCounts {
		return nil, nil, false
	}

	message = &pb.CapsuleOutput{Discarded: o.discarded, Rejected: o.rejected}
	if o.rejected > 0 {
		message.RejectReason = flow.ReasonText(o.reason)
	}
	o.discarded, o.rejected, o.reason = 0, 0, nil
	runs = o.fill(message)
	message.Runs, message.More = wire.EncodeRuns(runs), o.midTurn
	o.room.Broadcast()

	last = o.closed && o.spool.Empty() && len(o.reports) == 0
	if last && o.failure != nil {
		message.Failure, message.Panicked = wire.Text(o.failure.Error()), errors.Is(o.failure, flow.ErrPanic)
	}
	return message, runs, last
}

// fill takes runs and reports, in their order, until the message is full. For a source that resumes,
// it stops early at the end of a turn, since the host can use nothing before it has got to one.
func (o *outbox) fill(message *pb.CapsuleOutput) (runs []wire.Run) {
	enough := wire.MessageSize / 2
	if o.midTurn {
		enough = 0
	}
	for size := 0; size < wire.MessageSize; {
		switch {
		case len(o.reports) > 0 && o.reports[0].after <= o.taken:
			r := o.reports[0]
			o.reports[0] = report{}
			o.reports = o.reports[1:]
			r.fill(message)
			size += r.size
			o.stateBytes -= r.size
			o.midTurn = o.resumes && !r.endsTurn && (o.midTurn || r.size > 0)
			if o.resumes && r.endsTurn && size >= enough {
				return runs
			}
		case o.spool.Empty() || (o.holdsBack() && len(o.reports) == 0):
			return runs
		default:
			before := o.spool.Size()
			runs = append(runs, o.spool.Take())
			size += before - o.spool.Size()
			o.taken += before - o.spool.Size()
			o.midTurn = o.resumes
		}
	}
	return runs
}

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
	default:
		o.spool.Add(o.name, o.now(), v)
	}
}

func (o outlet) ObserveBatch(b value.Batch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now, tooLarge := o.now(), b.Len()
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

// now is right to within gatherLimit, which saves a reading of the clock and nine bytes for most signals.
func (o *outbox) now() int64 {
	if o.gathering {
		return o.gatherTime
	}
	return time.Now().UnixNano()
}
