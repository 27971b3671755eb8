package tap

import (
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// sender gathers events into messages. A send blocks while the module is behind, and the buffers
// then fill. After an error it sends nothing more.
type sender struct {
	to pb.Host_WatchServer
	// What the module has declared.
	knowsGaps, knowsGone, knowsTime bool

	message pb.WatchEvents
	size    int
	lent    []lentRun
	err     error
}

// lentRun is memory that goes back to its buffer once sent.
type lentRun struct {
	owner *buffer
	run   wire.Run
}

func (s *sender) addRuns(from *buffer, runs ...wire.Run) {
	for _, run := range runs {
		s.lent = append(s.lent, lentRun{from, run})
		signals := run.Signals
		if !s.knowsGaps {
			signals = signals.WithPlainGaps()
		}
		if !s.knowsTime {
			signals = signals.WithoutOwnTimes()
		}
		gap := signals.Gap()
		s.add(&pb.WatchEvent{
			Tap: from.id, Signals: signals.Packed(),
			Values: uint64(signals.Len()), Lost: gap.Count, Inexact: gap.Inexact, OwnTimes: signals.HasOwnTimes(),
		})
	}
}

func (s *sender) add(event *pb.WatchEvent) {
	const overhead = 48
	s.message.Events = append(s.message.Events, event)
	s.size += len(event.GetSignals()) + len(event.GetTerminal()) + len(event.GetError().GetMessage()) + overhead
	if s.size >= wire.MessageSize {
		s.flush()
	}
}

func (s *sender) flush() {
	if s.err == nil && s.size > 0 {
		s.err = s.to.Send(&s.message)
	}
	for _, lent := range s.lent {
		lent.owner.recycle(lent.run)
	}
	clear(s.lent)
	clear(s.message.Events)
	s.message.Events, s.lent, s.size = s.message.Events[:0], s.lent[:0], 0
}
