package client

import (
	"cmp"
	"context"
	"iter"
	"math"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// NotRetained refuses Replay or After on a terminal that the feed does not retain.
const NotRetained fault.Code = "not_retained"

// SubscribeOptions choose what a subscription gets. The zero value is every signal from now on, over the feed.
type SubscribeOptions struct {
	// LongPoll uses the module long_poll, which works behind caching proxies, in place of the feed.
	// Each call of Next then fetches one signal, and the backlog waits on the server.
	LongPoll bool

	// Where is a condition on `input`, such as "input > 20"; only signals that meet it are sent. Feed only.
	Where string
	// MaxHz limits the signals a second, always ending on the newest. Feed only.
	MaxHz float64
	// Replay starts with the last so many retained signals.
	Replay int
	// After starts behind the signal with this [Event.Index].
	After int64

	// JSON has the feed send JSON text, in place of packed frames.
	JSON bool

	// QueueSignals and QueueBytes bound what waits for the consumer on the feed; the rest becomes an
	// [Overflow] gap. The defaults are 262,144 signals, of which a packed frame of small values counts
	// as one, and 16 MiB of values.
	QueueSignals, QueueBytes int

	// SkipWhenHopeless lets a long poll jump to the newest signal, with a [Skipped] gap, when its
	// reading is [Reading.Hopeless].
	SkipWhenHopeless bool
	// NoState keeps a long poll from asking the server for its state. Behind a cache, only the
	// signals' age and rate then show that it is behind.
	NoState bool
}

func (o SubscribeOptions) check(ref terminal.Ref) error {
	switch {
	case o.MaxHz < 0 || math.IsNaN(o.MaxHz) || math.IsInf(o.MaxHz, 0):
		return fault.New(fault.BadRequest, "the highest rate must be a number above 0, not %v", o.MaxHz)
	case o.Replay < 0 || o.After < 0 || o.QueueSignals < 0 || o.QueueBytes < 0:
		return fault.New(fault.BadRequest, "replay, after and the queue's limits must not be negative")
	case o.Replay > 0 && o.After > 0:
		return fault.New(fault.BadRequest, "replay and after both say where to start: give one")
	case ref.IsPattern() && o.After > 0:
		return fault.New(fault.BadRequest, "after is an index of one terminal, so the pattern %s takes only replay", ref)
	case ref.IsPattern() && o.LongPoll:
		return fault.New(fault.BadRequest, "long polling carries one terminal, so the pattern %s needs the feed", ref)
	}
	return nil
}

// Subscription is the stream of one terminal, or of those that fit a pattern. It outlasts failures of the connection and restarts
// of the server, and says where they cost signals.
type Subscription struct {
	stream eventStream
	end    context.CancelCauseFunc
	unread []Event // what a loop over All left when it stopped
}

// eventStream is a transport's side of a subscription.
type eventStream interface {
	// next waits for at least one event. They are good until the next call.
	next(ctx context.Context) ([]Event, error)
	// read may be called from any goroutine.
	read() Reading
}

// Subscribe watches a terminal, the output unless ref.Dir says otherwise; an empty ref.Terminal is
// the default one. It returns once the server has confirmed or refused, and does not wait for a
// server that is down. ctx bounds only this call.
//
// Over the feed, each part of ref may be "*", and an empty ref.Terminal then is too. That watches all
// matching terminals that the token may see, now or later, and names them in [Event.Terminal].
func (c *Client) Subscribe(ctx context.Context, ref terminal.Ref, options SubscribeOptions) (*Subscription, error) {
	ref, err := complete(ref)
	if err != nil {
		return nil, err
	}
	err = options.check(ref)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(c.life)
	stopWatching := context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })
	open := c.feed.subscribe
	if options.LongPoll {
		open = c.poll
	}
	stream, err := open(life, end, ref, options)
	inTime := stopWatching()
	if !inTime {
		err = context.Cause(ctx)
	}
	if err != nil {
		end(err)
		return nil, err
	}
	context.AfterFunc(life, c.pacer.watch(stream))
	return &Subscription{stream: stream, end: end}, nil
}

// complete fills in what ref leaves out, and checks it.
func complete(ref terminal.Ref) (terminal.Ref, error) {
	ref.Dir = cmp.Or(ref.Dir, terminal.Out)
	if !ref.Dir.Valid() {
		return ref, fault.New(fault.BadRequest, `the direction %.64q is neither "in" nor "out"`, ref.Dir)
	}
	var err error
	if ref.IsPattern() {
		ref.Terminal = cmp.Or(ref.Terminal, "*")
		_, err = terminal.ParsePatterns([]string{ref.String()})
	} else {
		ref.Terminal = cmp.Or(ref.Terminal, terminal.Default)
		_, err = terminal.Parse(ref.String())
	}
	if err != nil {
		return ref, fault.New(fault.BadRequest, "%v", err)
	}
	return ref, nil
}

// Next waits for events, and returns one or many, in order. The slice is good until the
// next call; its values may be kept. An error is ctx's, after which Next may be called again, or
// else the end: [ErrClosed], or the server's refusal to go on, as for a revoked token.
func (s *Subscription) Next(ctx context.Context) ([]Event, error) {
	if events := s.unread; len(events) > 0 {
		s.unread = nil
		return events, nil
	}
	return s.stream.next(ctx)
}

// All yields each event, and at last the error of [Subscription.Next]. A loop that stops early loses nothing.
func (s *Subscription) All(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			events, err := s.Next(ctx)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for i := range events {
				more := yield(events[i], nil)
				if !more {
					s.unread = events[i+1:]
					return
				}
			}
		}
	}
}

// Reading says how far the subscription is behind. Any goroutine may ask.
func (s *Subscription) Reading() Reading { return s.stream.read() }

// Close ends the subscription without waiting. Events that have arrived can still be read.
func (s *Subscription) Close() { s.end(ErrClosed) }
