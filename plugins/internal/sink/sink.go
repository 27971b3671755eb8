// Package sink is the capsule that sends signals to another system, in order.
//
// While the destination is slow, the service's sources wait. While it is away they go on, and the
// newest signals are kept, as the instance's state, until it is back.
package sink

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxBacklog is how many bytes are kept for a destination that is away.
	maxBacklog = 16 << 20
	// busyBytes is how far the backlog may grow, while the destination works, before the sources wait.
	busyBytes = 1 << 20
	// roundBytes is about how much is sent before the answers are waited for.
	roundBytes = 128 << 10
	// handOverTime is how long an instance goes on sending when its successor could do it.
	handOverTime = 250 * time.Millisecond
)

// Two outcomes of an item that are neither success nor refusal.
var (
	// ErrUnconfirmed is for an item that may not have arrived, and must not be sent twice. It counts as lost.
	ErrUnconfirmed = errors.New("the connection broke")
	// ErrRetry is for an item that is to be offered again, after a pause.
	ErrRetry = errors.New("the destination cannot take it now")
)

// Item is one signal, ready to be sent.
type Item struct {
	// Address says where at the destination it goes. It is kept on disk, so it must hold no secret.
	Address string
	Body    []byte
}

// Config is what differs between sinks.
type Config struct {
	// Encode makes an item of a signal. With an error, the item is for Refused.
	Encode func(value.Value) (Item, error)
	// Send sends the items in order, and returns their outcomes: nil, [ErrUnconfirmed], [ErrRetry], or why
	// one was refused. Those past the last outcome are retried. It has a goroutine of its own, and must
	// return when ctx ends. It must not keep the slice.
	Send func(ctx context.Context, items []Item) (outcomes []error)
	// Refused reports an item that is given up, on the service's goroutine.
	Refused func(Item, error)
	// Reachable returns whether the destination is there, and a channel that is closed when that may have
	// changed. Without it, only retries show that the destination is away.
	Reachable func() (reachable bool, changed <-chan struct{})
	// Sent and Lost are the module's metrics.
	Sent, Lost *atomic.Uint64
}

// sink's fields belong to the service's goroutine, unless they say otherwise.
type sink struct {
	Config
	backlog
	ctx  capsule.Context
	wake wake.Bell

	reachable bool
	pace      pace
	// allowance is the part of the backlog that piled up while the destination was away. It holds no source.
	allowance int
	busy      bool
	ripening  bool      // a timer will mark the items of its time as worth saving
	drainFrom time.Time // zero until the instance is about to end

	// The sender sets these. The service reads them while the sender waits in Do, or once it has ended.
	offered     []Item
	outcomes    []error
	senderEnded atomic.Bool
}

// New returns the capsule of one instance.
func New(ctx capsule.Context, config Config) capsule.Capsule {
	s := &sink{Config: config, ctx: ctx, wake: wake.New(), reachable: true}
	if config.Reachable != nil {
		s.reachable, _ = config.Reachable()
		ctx.Go(s.followDestination)
	}
	ctx.Go(s.sendRounds)
	return s
}

func (s *sink) Handle(_ string, v value.Value) {
	item, err := s.Encode(v)
	if err != nil {
		s.Refused(item, err)
		return
	}
	limit := maxBacklog
	if !s.away() {
		limit *= 2 // The sources are held long before, so that only a cycle gets this far.
	}
	for s.bytes >= limit {
		s.dropOldest()
		s.lose(1)
	}
	s.push(item)
	s.holdSources()
	s.ripen()
	if len(s.waiting) == 1 {
		s.wake.Ring()
	}
}

func (s *sink) away() bool { return !s.reachable || s.pace.stuck() }

func (s *sink) holdSources() {
	if s.away() || s.bytes < s.allowance {
		s.allowance = min(s.bytes, maxBacklog)
	}
	busy := !s.away() && s.bytes >= s.allowance+busyBytes
	if busy != s.busy {
		s.busy = busy
		s.ctx.SetBusy(busy)
	}
}

func (s *sink) lose(count int) {
	s.Lost.Add(uint64(count))
	s.ctx.Discard(uint64(count))
}

func (s *sink) followDestination(running context.Context) {
	for running.Err() == nil {
		reachable, changed := s.Reachable()
		s.ctx.Do(func() {
			s.reachable = reachable
			s.holdSources()
		})
		s.wake.Ring()
		select {
		case <-changed:
		case <-running.Done():
		}
	}
}

func (s *sink) sendRounds(running context.Context) {
	defer s.senderEnded.Store(true)
	for running.Err() == nil {
		var pause time.Duration
		alive := s.ctx.Do(func() { pause = s.nextRound() })
		switch {
		case !alive:
			return
		case len(s.offered) > 0:
			s.outcomes = s.Send(running, s.offered)
		case pause > 0:
			select {
			case <-time.After(pause):
			case <-running.Done():
			}
		default:
			select {
			case <-s.wake:
			case <-running.Done():
			}
		}
	}
}

// nextRound settles the last round. It then offers the next, or returns how long to pause before that.
func (s *sink) nextRound() (pause time.Duration) {
	pause = s.settle()
	if pause == 0 && s.reachable && !s.handingOver() {
		s.offered = s.offer(s.pace.maxItems())
	}
	s.holdSources()
	return pause
}

func (s *sink) settle() (pause time.Duration) {
	offered := len(s.offered)
	if offered == 0 {
		return 0
	}
	retries, sent := 0, 0
	again := s.round[:0]
	for i, e := range s.round {
		if i >= len(s.outcomes) || errors.Is(s.outcomes[i], ErrRetry) {
			again = append(again, e)
			if i < offered {
				retries++
			}
			continue
		}
		s.forget(e)
		switch outcome := s.outcomes[i]; {
		case outcome == nil:
			sent++
		case errors.Is(outcome, ErrUnconfirmed):
			s.lose(1)
		default:
			s.Refused(e.Item, outcome)
		}
	}
	s.Sent.Add(uint64(sent))
	clear(s.round[len(again):])
	clear(s.offered)
	s.round, s.offered, s.outcomes = again, nil, nil
	return s.pace.record(offered-retries, retries)
}

// settleLast takes in what the sender learnt as the instance ended.
func (s *sink) settleLast() {
	if s.senderEnded.Load() {
		s.settle()
	}
}

// handingOver reports whether the backlog is left to a successor. A round that an instance's end
// cuts short would be sent twice, so none is begun by then.
func (s *sink) handingOver() bool {
	return !s.drainFrom.IsZero() && s.ctx.StateKept() && time.Since(s.drainFrom) > handOverTime
}

// Drain does not hold up a stop for a destination that is away.
func (s *sink) Drain() bool {
	if s.drainFrom.IsZero() {
		s.drainFrom = time.Now()
	}
	return s.count() == 0 || s.away() || (s.handingOver() && len(s.offered) == 0)
}

func (s *sink) Stop() {
	s.settleLast()
	if s.ctx.StateKept() {
		s.lose(s.countOversized())
	} else {
		s.lose(s.count())
	}
}
