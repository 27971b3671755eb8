package remote

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// receiveAll returns why the stream has ended.
func (c *conversation) receiveAll(outputs *inbox) error {
	whole := true // The service has got every output so far.
	for {
		output, err := outputs.next()
		if err != nil {
			return err
		}
		if output.GetFailure() == "" || len(output.GetRuns()) > 0 {
			c.built() // Before emit, which waits for the service to run.
		}
		c.opened = c.opened || output.GetConfirmed() > 0

		emitted, err := c.emit(output.GetRuns())
		if err == nil {
			err = c.keep(output.GetState())
		}
		if err != nil {
			c.service.Fail(err)
			return err
		}
		whole = whole && emitted
		if whole {
			c.markDelivered(output.GetMark())
		}
		c.service.Discard(output.GetDiscarded())
		if count := output.GetRejected(); count > 0 {
			c.service.RejectMany(count, c.reason(output.GetRejectReason()))
		}
		c.update(func() { c.confirm(int(output.GetConfirmed())) })
		if output.GetFailure() != "" {
			return c.fail(c.reason(output.GetFailure()), output.GetPanicked())
		}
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

// confirm needs the lock.
func (c *conversation) confirm(messages int) {
	messages = min(messages, len(c.unconfirmed))
	for _, m := range c.unconfirmed[:messages] {
		c.inFlight.signals -= m.signals
		c.inFlight.bytes -= m.bytes
		if m.signals > 0 {
			c.window = c.window.resize(m.ahead, time.Since(m.sent))
		}
	}
	c.unconfirmed = c.unconfirmed[messages:]
	if c.handingOver || c.asked != c.wanted {
		c.wake.Ring()
	}
}

func (c *conversation) keep(encoded []*pb.StatePart) error {
	if len(encoded) == 0 {
		return nil
	}
	parts, err := wire.DecodeState(encoded)
	if err != nil {
		return fmt.Errorf("its module sent a malformed state: %w", err)
	}
	err = c.merge(parts)
	if err != nil {
		c.service.Reject(err)
	}
	c.service.StateChanged()
	return nil
}

// emit waits for room in the service, and so holds the module back. It reports whether the service took the signals.
func (c *conversation) emit(encoded []*pb.Run) (emitted bool, err error) {
	decoded, err := wire.DecodeRuns(encoded)
	if err != nil {
		return false, fmt.Errorf("its module sent malformed signals: %w", err)
	}
	runs, signals := decoded[:0], 0
	for _, run := range decoded {
		switch {
		case c.outputs[run.Terminal] != nil:
			runs = append(runs, run)
			signals += run.Signals.Len()
		case slices.Contains(c.declaredOutputs, run.Terminal):
			// An upgrade has added this output. It is wired to nothing until the next apply.
		default:
			return false, fmt.Errorf("its module emitted on %.80q, which is not one of its outputs", run.Terminal)
		}
	}
	if len(runs) == 0 {
		return true, nil
	}
	emitted = c.service.Do(func() {
		for _, run := range runs {
			c.emitRun(run)
		}
	})
	if !emitted {
		c.update(func() { c.lose(signals) })
	}
	return emitted, nil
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
