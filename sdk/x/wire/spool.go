package wire

import (
	"iter"
	"math"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/value"
)

// RunSize is where a run ends: small enough for terminals to take turns, large enough to carry its overhead.
const RunSize = 128 << 10

// runOverhead is what a run costs beyond its bytes.
const runOverhead = 96

// MessageSize is where a sender stops adding runs to a message. With one more run that ends in the
// largest value, the message is still within gRPC's limit.
const MessageSize = 256 << 10

// Run is consecutive signals of one terminal.
type Run struct {
	Terminal string
	Signals  value.Batch
}

// Split yields b in pieces of about [RunSize] bytes, or of one larger value. A value above
// [value.MaxWireSize] becomes a gap, so the pieces may have fewer values than b.
func Split(b value.Batch) iter.Seq[value.Batch] {
	return func(yield func(value.Batch) bool) {
		for piece := range b.Pieces(math.MaxInt, RunSize) {
			if len(piece.Packed()) > RunSize && tooLarge(piece) {
				piece = value.Batch{}
				piece.AddLost(1)
			}
			more := yield(piece)
			if !more {
				return
			}
		}
	}
}

func tooLarge(piece value.Batch) bool {
	for s := range piece.Borrowed() {
		if s.Value.Size() > value.MaxWireSize {
			return true
		}
	}
	return false
}

// Spool keeps signals, packed and in order, until they can be sent. It reuses its memory, so that
// a steady flow allocates nothing. Its owner bounds it and locks it.
type Spool struct {
	runs   []Run
	first  int
	closed int   // the size of all runs but the last
	time   int64 // the time in force at the end of the last run; -1 if unknown
	free   []value.Batch
	cut    bool // the last run takes no more
}

// Empty reports whether there is nothing to send.
func (s *Spool) Empty() bool { return s.first == len(s.runs) }

// Size returns the bytes that wait.
func (s *Spool) Size() int {
	if s.Empty() {
		return 0
	}
	return s.closed + s.runs[len(s.runs)-1].size()
}

func (r *Run) size() int { return len(r.Signals.Packed()) + runOverhead }

// tail returns the run that takes a terminal's next signal.
func (s *Spool) tail(terminal string) *value.Batch {
	if !s.Empty() {
		last := &s.runs[len(s.runs)-1]
		if !s.cut && last.Terminal == terminal && len(last.Signals.Packed()) < RunSize {
			return &last.Signals
		}
		s.closed += last.size()
	}
	run := Run{Terminal: terminal}
	if last := len(s.free) - 1; last >= 0 {
		run.Signals = s.free[last]
		s.free[last] = value.Batch{}
		s.free = s.free[:last]
	}
	s.runs = append(s.runs, run)
	s.time, s.cut = 0, false
	return &s.runs[len(s.runs)-1].Signals
}

// Add appends a value with its time, or with none if that is 0. The caller has checked its size.
func (s *Spool) Add(terminal string, time int64, v value.Value) { s.tailAt(terminal, time).Add(v) }

// AddSignal is [Spool.Add] for a value that may have a time of its own.
func (s *Spool) AddSignal(terminal string, time int64, signal value.Signal) {
	s.tailAt(terminal, time).AppendSignal(signal)
}

func (s *Spool) tailAt(terminal string, time int64) *value.Batch {
	tail := s.tail(terminal)
	if time != s.time {
		tail.SetTime(time)
		s.time = time
	}
	return tail
}

// AddGap appends a gap.
func (s *Spool) AddGap(terminal string, gap value.Gap) {
	if gap.Count > 0 {
		s.tail(terminal).AddGap(gap)
	}
}

// AddBatch appends one piece of [Split]. Values without a time get this one.
func (s *Spool) AddBatch(terminal string, time int64, b value.Batch) {
	tail := s.tail(terminal)
	tail.SetTime(time)
	tail.Append(b)
	s.time = -1
}

// EndRun has the next signal begin a run.
func (s *Spool) EndRun() { s.cut = true }

// CutAt ends the last run if it has that many values.
func (s *Spool) CutAt(values int) { s.cut = s.cut || s.runs[len(s.runs)-1].Signals.Len() >= values }

// Take removes the oldest run. The spool must not be empty.
func (s *Spool) Take() Run {
	run := s.runs[s.first]
	s.runs[s.first] = Run{}
	s.first++
	if !s.Empty() {
		s.closed -= run.size()
	}
	if s.first*2 >= len(s.runs) {
		n := copy(s.runs, s.runs[s.first:])
		clear(s.runs[n:])
		s.runs, s.first = s.runs[:n], 0
	}
	return run
}

// TakeMessage removes the runs of one message, adding none once it has enough values, and says how
// much of [Spool.Size] they were.
func (s *Spool) TakeMessage(enough int) (runs []Run, size int) {
	for !s.Empty() && size < MessageSize && enough > 0 {
		run := s.Take()
		runs = append(runs, run)
		size += run.size()
		enough -= run.Signals.Len()
	}
	return runs, size
}

// Recycle takes back the memory of runs that have been sent.
func (s *Spool) Recycle(runs ...Run) {
	const keptRuns = 8
	for _, run := range runs {
		if len(s.free) < keptRuns && cap(run.Signals.Packed()) <= 4*RunSize {
			run.Signals.Reset()
			s.free = append(s.free, run.Signals)
		}
	}
}

// EncodeRuns points into the runs' memory.
func EncodeRuns(runs []Run) []*pb.Run {
	encoded := make([]*pb.Run, len(runs))
	for i, run := range runs {
		encoded[i] = &pb.Run{Terminal: run.Terminal, Signals: run.Signals.Packed()}
	}
	return encoded
}

// DecodeRuns checks runs from another process.
func DecodeRuns(encoded []*pb.Run) ([]Run, error) {
	runs := make([]Run, len(encoded))
	for i, run := range encoded {
		signals, err := value.ParseBatch(run.GetSignals())
		if err != nil {
			return nil, err
		}
		runs[i] = Run{Terminal: run.GetTerminal(), Signals: signals}
	}
	return runs, nil
}
