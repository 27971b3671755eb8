// Package sink is the capsule that sends signals to another system, in order.
//
// The host holds the backlog. A sink has the part of it that it is working on, and confirms each signal
// once that is sent or given up. Its type must have Sink set.
package sink

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// roundBytes is about how much is sent before the answers are waited for.
	roundBytes = 128 << 10
	// itemOverhead is added to the size of each item, so that roundBytes bounds their count too.
	itemOverhead = 64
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
	// Address says where at the destination it goes.
	Address string
	Body    []byte

	// The sink sets the rest, after Encode.

	// ID is the same if the signal is sent again. Items from a backlog of format 1 have none.
	ID string
	// Queued is when the signal reached the sink.
	Queued time.Time
	// Expires is when it must no longer be sent; zero for never.
	Expires time.Time
}

// ExpiredAt reports whether the item must no longer be sent by then.
func (i Item) ExpiredAt(now time.Time) bool { return !i.Expires.IsZero() && !now.Before(i.Expires) }

// Config is what differs between sinks.
type Config struct {
	// Encode makes an item of a signal. With an error, the item is for Refused.
	Encode func(value.Value) (Item, error)
	// Send sends the items in order, and returns their outcomes: nil, [ErrUnconfirmed], [ErrRetry], or why
	// one was refused. Those past the last outcome are retried. It has a goroutine of its own, and must
	// return when ctx ends. It must not keep the slice.
	Send func(ctx context.Context, items []Item) (outcomes []error)
	// Window, if set, says how many of the oldest items the next Send is given. That Send may deal with
	// only the first few: they are confirmed, and the next follows at once. One without any outcome is a
	// retry. Window is never called during a Send.
	Window func() int
	// Refused reports an item that is given up, on the service's goroutine.
	Refused func(Item, error)
	// Reachable returns whether the destination is there, and a channel that is closed when that may have
	// changed. Without it, only retries show that the destination is away.
	Reachable func() (reachable bool, changed <-chan struct{})
	// Expire is the value of [ExpireProperty]; 0 for never.
	Expire time.Duration
	// Sent and Lost are the module's metrics.
	Sent, Lost *atomic.Uint64
}

// ExpireProperty declares expire_ms, for [Config.Expire].
func ExpireProperty() capsule.Property {
	return capsule.Int("expire_ms", "A signal that is older than this is a failure, and is not sent.").AtLeast(value.Int(1)).Optional()
}

// Sink is the capsule. Its fields belong to the service's goroutine, unless they say otherwise.
type Sink struct {
	config Config
	ctx    capsule.Context
	wake   wake.Bell

	entries []entry // not yet confirmed, oldest first
	round   int     // how many of them have been offered; they come again before any other
	shrunk  map[string]bool

	reachable bool
	pace      pace
	drainFrom time.Time // zero until the instance is about to end

	// The sender sets outcomes. The service reads them while the sender waits in Do, or once it has ended.
	offered     []Item
	outcomes    []error
	senderEnded atomic.Bool
}

type entry struct {
	Item
	done bool   // sent, or given up
	part string // of format 1 that holds it
}

// New returns the capsule of one instance.
func New(ctx capsule.Context, config Config) *Sink {
	s := &Sink{config: config, ctx: ctx, wake: wake.New(), reachable: true, shrunk: map[string]bool{}}
	if config.Reachable != nil {
		s.reachable, _ = config.Reachable()
		ctx.Go(s.followDestination)
	}
	ctx.Go(s.sendRounds)
	return s
}

// Handle implements [capsule.Capsule].
func (s *Sink) Handle(_ string, v value.Value) {
	item, err := s.config.Encode(v)
	delivery := s.ctx.Delivery()
	item.ID, item.Queued = delivery.ID, delivery.Queued
	if s.config.Expire > 0 {
		item.Expires = delivery.Born.Add(s.config.Expire)
	}
	s.entries = append(s.entries, entry{Item: item, done: err != nil})
	if err != nil {
		s.config.Refused(item, err)
		s.confirm()
	} else if len(s.offered) == 0 {
		s.wake.Ring()
	}
}

func (s *Sink) away() bool { return !s.reachable || s.pace.stuck() }

func (s *Sink) followDestination(running context.Context) {
	for running.Err() == nil {
		reachable, changed := s.config.Reachable()
		s.ctx.Do(func() {
			s.reachable = reachable
			s.ctx.SetAway(s.away())
		})
		s.wake.Ring()
		select {
		case <-changed:
		case <-running.Done():
		}
	}
}

func (s *Sink) sendRounds(running context.Context) {
	defer s.senderEnded.Store(true)
	for running.Err() == nil {
		var pause time.Duration
		var expires <-chan time.Time
		alive := s.ctx.Do(func() { pause, expires = s.nextRound() })
		switch {
		case !alive:
			return
		case len(s.offered) > 0:
			s.send(running)
		case pause > 0:
			select {
			case <-time.After(pause):
			case <-running.Done():
			}
		default:
			select {
			case <-s.wake:
			case <-expires:
			case <-running.Done():
			}
		}
	}
}

// send waits while the host is not the active one of its cluster, and ends a round when its lease does.
func (s *Sink) send(running context.Context) {
	active, release := module.WhileActive(running)
	defer release()
	if active.Err() == nil {
		s.outcomes = s.config.Send(active, s.offered)
	}
}

// nextRound settles the last round. It then offers the next, or returns how long to pause before that,
// or else when the oldest item expires.
func (s *Sink) nextRound() (pause time.Duration, expires <-chan time.Time) {
	pause = s.settle()
	s.expire()
	s.ctx.SetAway(s.away())
	switch {
	case pause > 0:
	case s.reachable && !s.handingOver():
		s.offer()
	case len(s.entries) > 0 && !s.entries[0].Expires.IsZero():
		expires = time.After(time.Until(s.entries[0].Expires))
	}
	return pause, expires
}

func (s *Sink) maxItems() int {
	if s.config.Window != nil {
		return s.config.Window()
	}
	return s.pace.maxItems()
}

// expire gives up what is too old among the items that come next.
func (s *Sink) expire() {
	if s.config.Expire == 0 {
		return
	}
	now := time.Now()
	for i, left := 0, s.maxItems(); i < len(s.entries) && left > 0; i++ {
		e := &s.entries[i]
		if !e.done && e.ExpiredAt(now) {
			s.finish(e)
			s.config.Refused(e.Item, s.expired(e.Item))
		}
		if !e.done {
			left--
		}
	}
	s.confirm()
}

func (s *Sink) expired(item Item) error {
	born := item.Expires.Add(-s.config.Expire)
	if born.UnixNano() == value.Retained {
		return errors.New("it has expired: it is a retained message, whose age nobody knows")
	}
	return fmt.Errorf("it has expired: it is %v old, and expire is %v", time.Since(born).Round(time.Millisecond), s.config.Expire)
}

// offer takes the items to send next: what is left of the last round, or else a new one.
func (s *Sink) offer() {
	limit, size := s.maxItems(), 0
	for i, e := range s.entries {
		endsRound := size >= roundBytes || (i == s.round && s.round > 0)
		if len(s.offered) == limit || (endsRound && s.config.Window == nil) {
			return
		}
		if !e.done {
			s.offered = append(s.offered, e.Item)
			size += len(e.Address) + len(e.Body) + itemOverhead
		}
	}
}

func (s *Sink) settle() (pause time.Duration) {
	offered := len(s.offered)
	if offered == 0 {
		return 0
	}
	if s.config.Window != nil && len(s.outcomes) > 0 {
		offered = len(s.outcomes)
	}
	retries, sent := 0, 0
	for i, next := 0, 0; next < offered; i++ {
		e := &s.entries[i]
		s.round = max(s.round, i+1)
		if e.done {
			continue
		}
		outcome := ErrRetry
		if next < len(s.outcomes) {
			outcome = s.outcomes[next]
		}
		next++
		if errors.Is(outcome, ErrRetry) {
			retries++
			continue
		}
		s.finish(e)
		switch {
		case outcome == nil:
			sent++
		case errors.Is(outcome, ErrUnconfirmed):
			s.config.Lost.Add(1)
			s.ctx.Discard(1)
		default:
			s.config.Refused(e.Item, outcome)
		}
	}
	s.config.Sent.Add(uint64(sent))
	clear(s.offered)
	s.offered, s.outcomes = s.offered[:0], nil
	s.confirm()
	return s.pace.record(offered-retries, retries)
}

func (s *Sink) finish(e *entry) {
	e.done = true
	if e.part != "" {
		s.shrunk[e.part] = true
	}
}

// confirm lets go of the oldest entries that are done.
func (s *Sink) confirm() {
	count, fromHost := 0, 0
	for ; count < len(s.entries) && s.entries[count].done; count++ {
		if s.entries[count].part == "" {
			fromHost++
		}
	}
	clear(s.entries[:count])
	s.entries, s.round = s.entries[count:], max(s.round-count, 0)
	s.ctx.Confirm(fromHost)
}

// settleLast takes in what the sender learnt as the instance ended.
func (s *Sink) settleLast() {
	if s.senderEnded.Load() {
		s.settle()
	}
}

// handingOver reports whether the rest is left to a successor. A round that an instance's end
// cuts short would be sent twice, so none is begun by then.
func (s *Sink) handingOver() bool {
	return !s.drainFrom.IsZero() && s.ctx.StateKept() && time.Since(s.drainFrom) > handOverTime
}

// Drain does not hold up a stop for a destination that is away.
func (s *Sink) Drain() bool {
	if s.drainFrom.IsZero() {
		s.drainFrom = time.Now()
	}
	return len(s.entries) == 0 || s.away() || (s.handingOver() && len(s.offered) == 0)
}

// Stop implements [capsule.Stopper].
func (s *Sink) Stop() { s.settleLast() }
