package remote

import (
	"context"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// handOverLimit is how long the instance of a module that is stopping has to drain. The module gives it a second.
const handOverLimit = 800 * time.Millisecond

// sendAll closes its side when the instance has ended in its service, or the module is about to
// stop. The instance then handles what it has got, and ends the stream.
func (c *conversation) sendAll(life context.Context, opening []*pb.CapsuleInput) {
	defer func() { _ = c.stream.CloseSend() }() // A broken stream shows in Recv.
	for _, input := range opening {
		err := c.stream.Send(input)
		if err != nil {
			return
		}
	}

	moduleChanged := c.module.Changed
	var handOverEnds <-chan time.Time
	for {
		goesOn := c.sendWaiting()
		if !goesOn {
			return
		}
		select {
		case <-c.wake:
		case <-moduleChanged:
			moduleChanged, handOverEnds = nil, time.After(handOverLimit)
			err := c.stream.Send(c.beginHandOver())
			if err != nil {
				return
			}
		case <-handOverEnds:
			return
		case <-life.Done():
			return
		case <-c.stream.Context().Done():
			return
		}
	}
}

// sendWaiting sends what can be sent now, and reports whether there may be more later.
func (c *conversation) sendWaiting() (goesOn bool) {
	var runs []wire.Run
	for {
		var input *pb.CapsuleInput
		input, runs, goesOn = c.nextInput(runs)
		if input == nil {
			return goesOn
		}
		err := c.stream.Send(input)
		if err != nil {
			return false
		}
	}
}

// nextInput returns nil if there is nothing to send now. It reuses the memory of what was sent.
func (c *conversation) nextInput(sent []wire.Run) (input *pb.CapsuleInput, runs []wire.Run, goesOn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spool.Recycle(sent...)
	moduleIsStopping := c.provider.Availability() != c.module // What is unsent waits for the next process.
	switch {
	case c.committed > c.told:
		c.told = c.committed
		return &pb.CapsuleInput{Committed: c.told}, nil, true
	case c.handingOver:
		return nil, nil, len(c.unacked) > 0
	case moduleIsStopping || c.full(c.inFlight):
		return nil, nil, true
	case c.announce:
		input, c.announce = &pb.CapsuleInput{Announce: true}, false
	case len(c.requests) > 0:
		input, c.requests = c.requests[0], c.requests[1:]
	default:
		input, runs = c.nextSignals()
		return input, runs, true
	}
	c.unacked = append(c.unacked, message{})
	return input, nil, true
}

// nextSignals returns nil if there are none, and no drain to ask for. It needs the lock.
func (c *conversation) nextSignals() (input *pb.CapsuleInput, runs []wire.Run) {
	var taken load
	input = &pb.CapsuleInput{}
	if c.sink != nil {
		input.Runs = c.sink.takeRuns()
	} else {
		runs, taken = c.takeSpooled()
		input.Runs = wire.EncodeRuns(runs)
	}
	if len(input.Runs) == 0 && c.asked == c.wanted {
		return nil, nil
	}
	c.inFlight.signals += taken.signals
	c.inFlight.bytes += taken.bytes
	c.unacked = append(c.unacked, message{load: taken, sent: time.Now(), ahead: c.inFlight.signals})

	if c.wanted > running {
		input.Drain, input.KeepState = true, c.service.StateKept()
		input.Flush = c.wanted == flushing && c.spool.Empty()
		c.asked = max(c.asked, draining)
	}
	if input.Flush {
		c.asked = flushing
	}
	return input, runs
}

// takeSpooled leaves out what the module does not know.
func (c *conversation) takeSpooled() (runs []wire.Run, taken load) {
	runs, taken.bytes = c.spool.TakeMessage(min(int(c.window)-c.inFlight.signals, c.window.runLength()))
	for i := range runs {
		taken.signals += runs[i].Signals.Len()
		if !c.module.Process.knows(wire.FeatureGaps) {
			runs[i].Signals = runs[i].Signals.WithPlainGaps()
		}
		if !c.module.Process.knows(wire.FeatureTime) {
			runs[i].Signals = runs[i].Signals.WithoutOwnTimes()
		}
	}
	c.unsent -= taken.signals
	return runs, taken
}

// beginHandOver returns the last input for a module that is stopping.
func (c *conversation) beginHandOver() *pb.CapsuleInput {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handingOver = true
	c.service.Hurry() // It may be waiting for a commit.
	c.unacked = append(c.unacked, message{})
	return &pb.CapsuleInput{Drain: true, KeepState: true}
}

// markCommitted has the module told of all up to that mark.
func (c *conversation) markCommitted(mark uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.committed = max(c.committed, mark)
	c.wake.Ring()
}
