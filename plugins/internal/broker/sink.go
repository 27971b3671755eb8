package broker

import (
	"context"
	"errors"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wake"
)

const (
	// busyBytes is the backlog from which a connected sink makes its sources wait.
	busyBytes = 1 << 20
	// roundBytes is about how much is published before the broker's answers are waited for.
	roundBytes = 128 << 10
)

// ErrUnconfirmed is the outcome of a message that may not have arrived, and must not be sent twice.
var ErrUnconfirmed = errors.New("the connection broke")

// Publish sends payloads in order, and returns the outcomes of as many as it has settled, from
// the first: nil, [ErrUnconfirmed], or why one was refused. The others are offered again.
type Publish func(ctx context.Context, payloads [][]byte) (outcomes []error)

// SinkType returns a capsule type that publishes its signals. While the broker is connected and
// slow, the service's sources wait. While it is away they go on, and the newest signals are kept.
func (l *Link) SinkType(name string, topic Topic, open func(capsule.Properties) Publish, more ...capsule.Property) capsule.Type {
	t := topic.capsuleType(name, "Publishes each signal to a "+topic.Word+". One that is refused goes to error.", more...)
	t.Category, t.Inputs, t.Outputs = "sink", []string{capsule.Default}, []string{ErrorOutput}
	t.New = func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		s := &sink{
			link: l, ctx: ctx, publish: open(p), wake: wake.New(),
			topicWord: topic.Word, topic: p.String(topic.Word), format: p.String("format"),
		}
		ctx.Go(s.send)
		ctx.Go(s.followLink)
		return s, nil
	}
	return t
}

type sink struct {
	link                     *Link
	ctx                      capsule.Context
	publish                  Publish
	topicWord, topic, format string
	wake                     wake.Bell

	// Owned by the service's goroutine.
	waiting [][]byte
	bytes   int

	// Changed only by send, or while it waits in Do, or after it has ended.
	round    [][]byte
	outcomes []error
}

func (s *sink) Handle(_ string, v value.Value) {
	payload, err := encode(s.format, v)
	if err != nil {
		s.refuse(payload, err)
		return
	}
	for s.bytes >= bufferLimit {
		s.pop()
		s.link.discard(s.ctx, 1)
	}
	s.waiting, s.bytes = append(s.waiting, payload), s.bytes+len(payload)+itemOverhead
	s.setBusy()
	s.wake.Ring()
}

func (s *sink) pop() (oldest []byte) {
	oldest, s.waiting[0] = s.waiting[0], nil
	s.waiting, s.bytes = s.waiting[1:], s.bytes-len(oldest)-itemOverhead
	return oldest
}

func (s *sink) refuse(payload []byte, reason error) {
	s.link.Report(s.ctx, s.topicWord, Message{Topic: s.topic, Payload: payload}, reason)
}

func (s *sink) setBusy() { s.ctx.SetBusy(s.bytes >= busyBytes && s.link.IsUp()) }

func (s *sink) followLink(running context.Context) {
	for {
		_, changed := s.link.watch()
		s.ctx.Do(s.setBusy)
		s.wake.Ring()
		select {
		case <-changed:
		case <-running.Done():
			return
		}
	}
}

func (s *sink) send(running context.Context) {
	for s.ctx.Do(s.nextRound) {
		var retry <-chan time.Time
		if len(s.round) > 0 && s.link.IsUp() {
			if s.outcomes = s.publish(running, s.round); len(s.outcomes) > 0 {
				continue
			}
			retry = time.After(Backoff(0))
		}
		select {
		case <-s.wake:
		case <-retry:
		case <-running.Done():
		}
	}
}

func (s *sink) nextRound() {
	s.settle()
	if len(s.round) == 0 && s.link.IsUp() {
		s.round = nil
		for before := s.bytes; len(s.waiting) > 0 && before-s.bytes < roundBytes; {
			s.round = append(s.round, s.pop())
		}
	}
	s.setBusy()
}

func (s *sink) settle() {
	for i, outcome := range s.outcomes {
		switch {
		case outcome == nil:
			s.link.Published.Add(1)
		case errors.Is(outcome, ErrUnconfirmed):
			s.link.discard(s.ctx, 1)
		default:
			s.refuse(s.round[i], outcome)
		}
	}
	s.round, s.outcomes = s.round[len(s.outcomes):], nil
}

// Drain does not hold up a stop for a broker that is away.
func (s *sink) Drain() bool { return len(s.waiting)+len(s.round) == 0 || !s.link.IsUp() }

func (s *sink) Stop() {
	s.settle()
	s.link.discard(s.ctx, uint64(len(s.waiting)+len(s.round)))
}
