package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	// maxBacklog is where the sources wait for a sink, or, while it is away, its oldest signals are discarded.
	maxBacklog = 16 << 20
	// maxGathered is how much may wait for the next cut.
	maxGathered = 1 << 20
	// lastSendTime is how long a sink that ends is given more, where a successor could send that too.
	lastSendTime = 250 * time.Millisecond
)

var errBacklogFull = fmt.Errorf("its backlog is full, at %d MiB, and its oldest signals are being discarded", maxBacklog>>20)

// sink is the proxy of a type that is one. Its signals go into the service's cut, and from the queue
// that the cut is committed to, to the module.
type sink struct {
	*proxy
	queue     *state.Queue
	gathered  wire.Spool // for the next cut; the service's goroutine owns it
	trimmed   uint64     // what the cuts have said
	overflown wake.Bell

	// Guarded by the proxy's lock. They are offsets in the queue.
	done uint64 // finished, or discarded
	sent uint64
	end  uint64 // gathered signals included

	unfinished  []span // with the module, oldest first
	sentLoad    load   // their sum
	away        bool
	overflowing bool
	discarded   uint64    // not yet reported as a gap
	lastSend    time.Time // zero until it is about to end
}

// span is consecutive signals that the module has.
type span struct {
	start, end uint64
	load
}

func newSink(p *proxy) *sink {
	s := &sink{proxy: p, overflown: wake.New()}
	p.sink = s
	p.service.Go(s.reportOverflows)
	return s
}

func (s *sink) UseQueue(q *state.Queue) {
	s.queue = q
	s.done, s.end, _ = q.Extent()
	s.sent, s.trimmed = s.done, s.done
	q.Rewind()
	q.Notify(func() { s.update(func() {}) })
}

func (s *sink) Handle(_ string, v value.Value) {
	if v.Size() > value.MaxWireSize {
		s.service.Discard(1)
		return
	}
	s.gathered.AddSignal("", s.service.Now().UnixNano(), s.service.Signal(v))
	s.service.Hurry()
	if s.gathered.Size() >= maxGathered {
		s.service.Relieve()
	}
}

// HandleGap has nothing to do: a destination cannot be told of one.
func (s *sink) HandleGap(string, value.Gap) {}

func (s *sink) Cut(key state.Key, r *state.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.gathered.Empty() {
		signals := s.gathered.Take().Signals
		r.Append(key, "", signals)
		s.end += uint64(signals.Len())
	}
	if s.done > s.trimmed {
		r.Trim(key, s.done)
		s.trimmed = s.done
	}
}

// regulate keeps the backlog within its bound. Like the methods down to Drain, it needs the lock.
func (s *sink) regulate() {
	full := s.queue.Backlog().Bytes >= maxBacklog
	away := s.away || !s.reachable()
	s.service.SetBusy(full && !away)
	if full && away {
		s.discardThrough(s.queue.Newest(maxBacklog))
	}
	s.overflowing = away && (full || s.overflowing)
	if s.overflowing {
		s.service.SetProblem(errBacklogFull)
	} else {
		s.service.SetProblem(s.problem)
	}
}

// discardThrough does not count what the module has, which may still send it.
func (s *sink) discardThrough(offset uint64) {
	if offset > s.sent {
		s.discard(offset - s.sent)
		s.sent = offset
	}
	s.pass(offset)
}

func (s *sink) discard(count uint64) {
	s.service.Discard(count)
	s.discarded += count
	s.overflown.Ring()
}

func (s *sink) pass(offset uint64) {
	if offset > s.done {
		s.done = offset
		s.queue.Pass(offset)
		s.service.StateChanged()
	}
}

func (s *sink) finish(count uint64) {
	for count > 0 && len(s.unfinished) > 0 {
		oldest := &s.unfinished[0]
		step := min(count, oldest.end-oldest.start)
		oldest.start += step
		count -= step
		s.pass(oldest.start)
		if oldest.start == oldest.end {
			s.sentLoad.signals -= oldest.signals
			s.sentLoad.bytes -= oldest.bytes
			s.unfinished = s.unfinished[1:]
		}
	}
}

// rewind is for an instance that has ended, or has been reset: what it has not finished is sent again,
// unless that has been discarded.
func (s *sink) rewind() {
	for _, held := range s.unfinished {
		if held.start < s.done {
			s.discard(min(held.end, s.done) - held.start)
		}
	}
	s.unfinished, s.sentLoad, s.sent = nil, load{}, s.done
}

// takeRuns returns the signals for the next input, if there are any and the module has room. None
// follows a reset before its answer, since the module only counts what it has finished.
func (s *sink) takeRuns() (runs []*pb.Run) {
	if s.sentLoad.bytes >= busyBytes || s.sentLoad.signals >= maxWindow || s.leavesRest() || len(s.current.edits) > 0 {
		return nil
	}
	for _, e := range s.queue.Read(s.sent, wire.MessageSize) {
		held := span{e.Start(), e.End, load{e.Signals.Len(), len(e.Signals.Packed())}}
		s.unfinished, s.sent = append(s.unfinished, held), e.End
		s.sentLoad.signals += held.signals
		s.sentLoad.bytes += held.bytes
		runs = append(runs, &pb.Run{Terminal: s.inputs[0], Signals: e.Signals.Packed(), Epoch: e.Epoch, Offset: held.start})
	}
	return runs
}

// leavesRest reports whether the instance is about to end, and what it has not got stays in the backlog.
func (s *sink) leavesRest() bool {
	return !s.lastSend.IsZero() && s.service.StateKept() && !time.Now().Before(s.lastSend)
}

// Drain does not hold up a stop for a destination that is away.
func (s *sink) Drain() bool {
	s.mu.Lock()
	if s.lastSend.IsZero() {
		s.lastSend = time.Now().Add(lastSendTime)
		time.AfterFunc(lastSendTime, s.service.Recheck)
	}
	allSent := s.gathered.Empty() && s.sent == s.end
	finished := allSent || s.away || !s.reachable() || s.leavesRest()
	s.mu.Unlock()
	return s.proxy.Drain() && finished
}

// Settled is always so: an apply need not wait for a destination.
func (s *sink) Settled() bool { return true }

// reportOverflows puts a gap on the type's failure output for what was discarded.
func (s *sink) reportOverflows(life context.Context) {
	report := func() {
		s.mu.Lock()
		gap := value.Gap{Count: s.discarded}
		s.discarded = 0
		s.mu.Unlock()
		if output := s.outputs[s.declared.FailureOutput]; output != nil {
			output.EmitGap(gap)
		}
	}
	for {
		select {
		case <-s.overflown:
			s.service.Do(report)
		case <-life.Done():
			return
		}
	}
}

// Edit drops the backlog too, where all of the state goes.
func (s *sink) Edit(ctx context.Context, edit flow.Edit) (found bool, err error) {
	if !edit.Resets() {
		return s.proxy.Edit(ctx, edit)
	}
	s.update(func() { s.discardThrough(s.end) })
	_, err = s.proxy.Edit(ctx, edit)
	if errors.Is(err, errNoInstance) {
		err = nil
	}
	return true, err
}
