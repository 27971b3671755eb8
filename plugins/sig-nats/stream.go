package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// answerTime is how long JetStream has for an answer.
	answerTime = 5 * time.Second
	// hurryCount is how many messages may be unacknowledged before a commit is asked for.
	hurryCount = maxUnacknowledged / 4
)

// streamSource is an instance of nats_in with a stream. One reading after another feeds it, on a
// goroutine of its own.
type streamSource struct {
	client         *client
	ctx            capsule.Context
	payloads       broker.Reader
	stream, filter string
	consumer       string // its name
	paused         wake.Bell

	// offset is changed only within a reading's Do, so readings may look at it.
	offset offset

	// These belong to the service's goroutine.
	cancel         func() // nil until the readings have begun
	current        *reading
	saved          offset
	connected      value.Value // as last emitted
	unacknowledged int
}

var (
	_ capsule.Partitioned = (*streamSource)(nil)
	_ capsule.Resumer     = (*streamSource)(nil)
)

func (c *client) newStreamSource(ctx capsule.Context, p capsule.Properties, payloads broker.Reader) *streamSource {
	identity := sha256.Sum256([]byte(c.module.ProjectID() + "/" + ctx.Service() + "/" + ctx.Instance()))
	return &streamSource{
		client: c, ctx: ctx, payloads: payloads, stream: p.String("stream"), filter: p.String("subject"),
		consumer: fmt.Sprintf("sighost-%x", identity[:8]), paused: wake.New(),
	}
}

func (*streamSource) Handle(string, value.Value) {}

func (s *streamSource) CatchUp(time.Time) {
	if s.cancel != nil {
		s.paused.Ring()
		return
	}
	running, cancel := context.WithCancel(s.client.module.Context())
	s.cancel = cancel
	s.client.module.Go(func(context.Context) { s.keepReading(running) }) // The instance's end must not wait for the library's lock.
}

func (s *streamSource) Stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

func (s *streamSource) keepReading(running context.Context) {
	failures := 0
	for {
		_, changed := s.client.link.Watch()
		r := &reading{source: s, tray: newTray(), patience: answerTime << min(failures, 4)} // On a slow link, answers wait behind messages.
		err := r.run(running)
		if running.Err() != nil || errors.Is(err, errEnded) {
			return
		}
		if r.hasWorked {
			failures = 0
		}
		s.ctx.Do(func() { s.setProblem(fmt.Errorf("cannot read the stream %s: %w", s.stream, explain(err))) })
		select {
		case <-time.After(broker.Backoff(failures)):
			failures++
		case <-changed:
		case <-running.Done():
			return
		}
	}
}

// explain words the errors whose cause is in the server's configuration.
func explain(err error) error {
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return errors.New("the server has no stream of that name")
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return errors.New("no stream takes that subject, or JetStream is not running on the server")
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return errors.New("JetStream is not running on the server, or not for this account")
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("JetStream does not answer; see the servers' quorum, and the user's permissions")
	default:
		return err
	}
}

// setProblem takes nil once the stream is being read. Like the methods below, it is for the service's goroutine.
func (s *streamSource) setProblem(problem error) {
	s.ctx.SetProblem(problem)
	connected := value.Bool(problem == nil)
	if connected == s.connected {
		return
	}
	s.connected = connected
	s.ctx.Output(broker.ConnectedOutput).Emit(connected)
	if problem != nil {
		s.ctx.SetBehind(true)
		s.ctx.Log().Warn("the stream is tried again", "reason", problem)
	}
}

// acknowledge answers that many messages, after the next commit. A reading that has been followed by
// another does not: its sequences may be those of a stream that is gone.
func (s *streamSource) acknowledge(r *reading, count int, replies []string) {
	s.unacknowledged += count
	s.ctx.AfterCommit(func() {
		s.unacknowledged -= count
		if s.current != r {
			return
		}
		s.client.module.Go(func(context.Context) {
			for _, reply := range replies {
				_ = s.client.conn.Publish(reply, nil) // The message comes again, and is recognised.
			}
		})
	})
	if s.unacknowledged >= hurryCount {
		s.ctx.Hurry()
	}
}

func (s *streamSource) Parts() []capsule.Part { return []capsule.Part{s.offset.part()} }

func (s *streamSource) TakeChanges(int) (changed []capsule.Part, more bool) {
	if s.offset == s.saved {
		return nil, false
	}
	s.saved = s.offset
	return s.Parts(), false
}

func (s *streamSource) RestoreParts(parts []capsule.Part) (err error) {
	for _, part := range parts {
		if part.Name == offsetPart {
			s.offset, err = parseOffset(part.Value)
		}
	}
	s.saved = s.offset
	return err
}
