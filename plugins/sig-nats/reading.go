package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// lookInterval is how often a consumer that delivers nothing is looked at.
	lookInterval = 5 * time.Second
	// pullBytes is how much the server may send ahead, beyond its largest message.
	pullBytes = 1 << 20
)

var (
	errEnded       = errors.New("the instance has ended")
	errUndelivered = errors.New("a message was lost on its way here")
)

// reading is one unbroken run of a consumer's deliveries. After any doubt, another takes its place.
type reading struct {
	source   *streamSource
	tray     *tray
	patience time.Duration // for an answer

	stream    jetstream.Stream
	consumer  jetstream.Consumer
	retention jetstream.RetentionPolicy
	whole     bool // the filter selects all of the stream

	// These count the consumer's deliveries.
	delivered uint64
	expected  uint64 // it had made that many at the last look
	backlog   uint64 // the source has caught up once it has had that many; 0 when it has

	hasWorked bool
}

// run returns why it has ended.
func (r *reading) run(parent context.Context) error {
	link := r.source.client.link
	connection := link.Connection()
	if !link.IsUp() {
		return errors.New(link.Status())
	}
	ctx, end := context.WithCancelCause(parent)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer end(nil)
	watcher.Go(func() { end(awaitBreak(ctx, link, connection)) })

	err := r.open(ctx)
	if err == nil {
		err = r.consume(ctx, end)
	}
	end(err)
	return context.Cause(ctx)
}

// awaitBreak also returns when the server stops answering.
func awaitBreak(ctx context.Context, link *broker.Link, connection uint64) error {
	for {
		up, changed := link.Watch()
		if !up || link.Connection() != connection {
			return errBroken
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *reading) consume(ctx context.Context, end func(error)) error {
	s := r.source
	info, err := r.consumerInfo(ctx)
	if err != nil {
		return err
	}
	r.delivered = info.Delivered.Consumer
	err = r.look(ctx)
	if err != nil {
		return err
	}
	pulls, err := r.consumer.Consume(func(m jetstream.Msg) { r.tray.put(ctx, m) },
		jetstream.PullMaxBytes(pullBytes+int(s.client.conn.MaxPayload())),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { end(err) }))
	if err != nil {
		return err
	}
	defer pulls.Stop()
	err = r.do(func() { s.setProblem(nil) })

	quiet := time.NewTimer(lookInterval)
	defer quiet.Stop()
	for err == nil {
		select {
		case <-r.tray.filled:
			err = r.emit(ctx, r.tray.take())
		case <-s.paused:
			err = r.look(ctx)
		case <-quiet.C:
			err = errUndelivered
			if r.delivered >= r.expected {
				err = r.look(ctx)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
		r.hasWorked = r.hasWorked || err == nil
		quiet.Reset(lookInterval)
	}
	return err
}

func (r *reading) do(fn func()) error {
	alive := r.source.ctx.Do(func() {
		fn()
		r.source.payloads.Flush()
	})
	if !alive {
		return errEnded
	}
	return nil
}

func (r *reading) consumerInfo(running context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(running, r.patience)
	defer cancel()
	return r.consumer.Info(ctx)
}

func (r *reading) streamState(running context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(running, r.patience)
	defer cancel()
	info, err := r.stream.Info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return info.State, nil
}

// look finds out how much waits. If nothing does, it accounts for the stream up to its end.
func (r *reading) look(ctx context.Context) error {
	state, err := r.streamState(ctx)
	if err != nil {
		return err
	}
	info, err := r.consumerInfo(ctx)
	if err != nil {
		return err
	}
	r.expected, r.backlog = info.Delivered.Consumer, info.Delivered.Consumer+info.NumPending
	if r.delivered < r.backlog {
		return nil
	}
	s := r.source
	return r.do(func() {
		r.account(state.FirstSeq, state.FirstSeq)
		if !r.whole {
			s.offset.Accounted = max(s.offset.Accounted, state.LastSeq)
		}
		r.catchUp()
	})
}

func (r *reading) catchUp() {
	r.backlog = 0
	r.source.payloads.Flush()
	r.source.ctx.SetBehind(false)
}

// account marks what the stream has deleted unread before that sequence. Under a filter nobody knows the
// subjects of what is gone, so the only sign is that the stream now begins later, at first.
func (r *reading) account(sequence, first uint64) {
	s := r.source
	next := s.offset.Accounted + 1
	switch {
	case sequence <= next:
		return
	case r.whole:
		s.payloads.Miss(value.Gap{Count: sequence - next})
	case first > next && r.retention == jetstream.LimitsPolicy:
		s.payloads.Miss(someMissed)
	}
	s.offset.Accounted = sequence - 1
}

func (r *reading) emit(ctx context.Context, messages []delivery) (err error) {
	if len(messages) == 0 {
		return nil
	}
	for _, m := range messages {
		r.delivered++
		if m.meta == nil || m.meta.Sequence.Consumer != r.delivered {
			return errUndelivered
		}
	}
	s, last := r.source, messages[len(messages)-1]
	var state jetstream.StreamState
	hasJumps := last.meta.Sequence.Stream > s.offset.Accounted+uint64(len(messages))
	if hasJumps && !r.whole {
		state, err = r.streamState(ctx)
	}
	if err != nil {
		return err
	}
	replies := r.replies(messages)
	return r.do(func() {
		r.read(messages, state.FirstSeq)
		s.payloads.Flush()
		s.acknowledge(r, len(messages), replies)
		if r.backlog > 0 && r.delivered >= r.backlog {
			r.catchUp()
		}
	})
}

func (r *reading) read(messages []delivery, first uint64) {
	s := r.source
	var message broker.Message
	var received uint64
	for _, m := range messages {
		r.account(m.meta.Sequence.Stream, first)
		repeat := s.offset.advance(m.meta.Sequence.Stream, m.meta.Timestamp.UnixNano())
		if repeat {
			continue
		}
		message.Topic, message.Payload, message.At = append(message.Topic[:0], m.Subject()...), m.Data(), m.meta.Timestamp
		s.payloads.Read(&message)
		received++
	}
	s.client.link.Received.Add(received)
}

// replies returns where to acknowledge the messages.
func (r *reading) replies(messages []delivery) (replies []string) {
	if r.retention == jetstream.LimitsPolicy {
		messages = messages[len(messages)-1:] // That answers all before it.
	}
	for _, m := range messages {
		replies = append(replies, m.Reply())
	}
	return replies
}
