package remote

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/wire"
)

// receiveAll returns why the stream has ended.
func (c *conversation) receiveAll(outputs *inbox) error {
	whole := true // The service has got every output so far.
	for {
		output, err := outputs.nextWhole()
		if err != nil {
			return err
		}
		if output.GetFailure() == "" || len(output.GetRuns()) > 0 {
			c.built() // Before take, which waits for the service to run.
		}
		c.opened = c.opened || output.GetConfirmed() > 0

		whole, err = c.take(output, whole)
		if err != nil {
			c.service.Fail(err)
			return err
		}
		c.service.Discard(output.GetDiscarded())
		if count := output.GetRejected(); count > 0 {
			c.service.RejectMany(count, c.reason(output.GetRejectReason()))
		}
		c.update(func() {
			c.ack(int(output.GetConfirmed()))
			c.setStatus(output.GetStatus())
			if c.sink != nil {
				c.sink.finish(output.GetFinished())
			}
			c.answerEdit(output.GetEdited())
		})
		if output.GetFailure() != "" {
			return c.fail(c.reason(output.GetFailure()), output.GetPanicked())
		}
	}
}

// take gives the service an output's signals and state in one turn, so that a cut has both or neither.
// It waits for room there, and so holds the module back. It reports whether the service has had all so far.
func (c *conversation) take(output *pb.CapsuleOutput, whole bool) (stillWhole bool, err error) {
	runs, signals, err := c.decodeRuns(output.GetRuns())
	if err != nil {
		return false, err
	}
	parts, err := wire.DecodeState(output.GetState())
	if err != nil {
		return false, fmt.Errorf("its module sent a malformed state: %w", err)
	}
	resumes := c.declared.Resumes
	if resumes && (!whole || output.GetMore()) {
		return false, nil // Its offset stays where it is, so it gets these messages again.
	}
	needsTurn := len(runs) > 0 || (resumes && output.GetStatus() != nil)
	if !needsTurn {
		c.keep(parts, output, whole)
		return whole, nil
	}
	taken := c.service.Do(func() {
		c.emit(runs, output.GetStatus())
		c.keep(parts, output, whole)
	})
	if !taken && !resumes {
		c.update(func() { c.lose(signals) })
		c.keep(parts, output, false)
	}
	return whole && taken, nil
}

// keep takes in the state, and has the mark answered once that and all before it is committed.
func (c *conversation) keep(parts []capsule.Part, output *pb.CapsuleOutput, whole bool) {
	if len(parts) > 0 {
		err := c.merge(parts)
		if err != nil {
			c.service.Reject(err)
		}
		c.service.StateChanged()
	}
	mark := output.GetMark()
	if mark == 0 || !whole {
		return
	}
	c.service.OnCommit(func(committed bool) {
		if committed {
			c.markCommitted(mark)
		}
	})
	if !output.GetUnhurried() {
		c.service.Hurry()
	}
}

func (c *conversation) reason(text string) error { return errors.New(c.module.Process.Clean(text)) }

// fail ends the service, unless another instance may do better.
func (c *conversation) fail(reason error, panicked bool) error {
	if panicked && !c.opened {
		hadState := c.clear() // It may be the cause.
		c.service.StateChanged()
		panicked = hadState
	}
	if !panicked {
		c.service.Fail(reason)
		return reason
	}
	c.service.Reject(reason)
	return fmt.Errorf("%w: %w", errPanicked, reason)
}

// ack needs the lock.
func (c *conversation) ack(messages int) {
	messages = min(messages, len(c.unacked))
	for _, m := range c.unacked[:messages] {
		c.inFlight.signals -= m.signals
		c.inFlight.bytes -= m.bytes
		if m.signals > 0 {
			c.window = c.window.resize(m.ahead, time.Since(m.sent))
		}
	}
	c.unacked = c.unacked[messages:]
	if c.handingOver || c.asked != c.wanted {
		c.wake.Ring()
	}
}

// decodeRuns returns the runs that are for the service, and counts their values.
func (c *conversation) decodeRuns(encoded []*pb.Run) (runs []wire.Run, signals int, err error) {
	decoded, err := wire.DecodeRuns(encoded)
	if err != nil {
		return nil, 0, fmt.Errorf("its module sent malformed signals: %w", err)
	}
	runs = decoded[:0]
	for _, run := range decoded {
		switch {
		case c.outputs[run.Terminal] != nil:
			runs = append(runs, run)
			signals += run.Signals.Len()
		case slices.Contains(c.declaredOutputs, run.Terminal):
			// An upgrade has added this output. It is wired to nothing until the next apply.
		default:
			return nil, 0, fmt.Errorf("its module emitted on %.80q, which is not one of its outputs", run.Terminal)
		}
	}
	return runs, signals, nil
}

// emit has a source behind before its signals, and caught up only once they have been delivered.
func (c *conversation) emit(runs []wire.Run, status *pb.CapsuleStatus) {
	tellsBehind := c.declared.Resumes && status != nil
	if tellsBehind && status.GetBehind() {
		c.service.SetBehind(true)
	}
	for _, run := range runs {
		c.emitRun(run)
	}
	if tellsBehind && !status.GetBehind() {
		c.service.Deliver()
		c.service.SetBehind(false)
	}
}

func (c *conversation) emitRun(run wire.Run) {
	if run.Terminal != c.declared.ConnectedOutput {
		c.outputs[run.Terminal].EmitBatch(run.Signals)
		return
	}
	for s := range run.Signals.Borrowed() {
		if connected, ok := s.Value.AsBool(); ok {
			c.reportConnected(connected)
		}
	}
}
