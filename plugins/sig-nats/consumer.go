package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/sdk/value"
)

const (
	maxUnacknowledged = 50_000
	// consumerLife is how long the server keeps a consumer that nobody reads, as that of a deleted service.
	consumerLife = 7 * 24 * time.Hour
)

var someMissed = value.Gap{Count: 1, Inexact: true}

// open has the durable consumer ready to deliver, in order, all that is not known to be committed.
func (r *reading) open(running context.Context) (err error) {
	ctx, cancel := context.WithTimeout(running, r.patience)
	defer cancel()
	s := r.source
	r.stream, err = s.client.jetStream.Stream(ctx, s.stream)
	if err != nil {
		return err
	}
	info := r.stream.CachedInfo()
	r.retention, r.whole = info.Config.Retention, selectsAll(s.filter, info.Config)
	r.consumer, err = r.stream.Consumer(ctx, s.consumer)
	exists := err == nil
	if !exists && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}

	deleted := max(info.State.FirstSeq, 1) - 1
	acknowledged := deleted
	if exists {
		acknowledged = ackFloor(r.consumer.CachedInfo())
	}
	isAnew, err := r.hasBegunAnew(ctx, info)
	if err != nil {
		return err
	}
	o := s.offset
	if o.Stream != s.stream {
		o = offset{Stream: s.stream, Sequence: acknowledged, Accounted: acknowledged}
	}
	o.Created = info.Created.UnixNano()
	if isAnew {
		o.Rereading, o.Accounted = true, deleted
	}
	err = r.do(func() {
		s.current, s.offset = r, o
		if isAnew {
			s.ctx.Log().Warn("the stream was made anew, or has lost messages; it is read from its start", "stream", s.stream)
			s.payloads.Miss(someMissed)
		}
	})
	if err != nil {
		return err
	}

	switch {
	case o.Rereading:
		return r.rewind(ctx, exists, deleted)
	case exists:
		return r.rewind(ctx, exists, min(acknowledged, o.Sequence))
	default:
		return r.rewind(ctx, exists, o.Sequence)
	}
}

func selectsAll(filter string, c jetstream.StreamConfig) bool {
	isItsOnlySubject := len(c.Subjects) == 1 && c.Subjects[0] == filter && c.SubjectTransform == nil && len(c.Sources) == 0
	return filter == "" || filter == ">" || isItsOnlySubject
}

func ackFloor(c *jetstream.ConsumerInfo) uint64 {
	return max(c.AckFloor.Stream, max(c.Config.OptStartSeq, 1)-1)
}

// hasBegunAnew reports whether the offset's sequence may now be that of another message. A server that
// loses what it had not synced uses sequences again too.
func (r *reading) hasBegunAnew(ctx context.Context, info *jetstream.StreamInfo) (bool, error) {
	o := r.source.offset
	switch {
	case o.Stream != info.Config.Name:
		return false, nil
	case info.Created.UnixNano() != o.Created:
		return true, nil
	case o.Rereading:
		return false, nil
	case info.State.LastSeq < o.Sequence:
		return true, nil
	case o.Time == 0 || o.Sequence < info.State.FirstSeq:
		return false, nil
	}
	last, err := r.stream.GetMsg(ctx, o.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil && last.Time.UnixNano() != o.Time, err
}

// rewind has the consumer go on after that sequence. Left to itself, it would repeat what is
// unacknowledged only after later messages.
func (r *reading) rewind(ctx context.Context, exists bool, after uint64) (err error) {
	s := r.source
	if exists {
		c := r.consumer.CachedInfo()
		if c.NumAckPending == 0 && ackFloor(c) == after && c.Config.FilterSubject == s.filter {
			return nil
		}
	}
	config := jetstream.ConsumerConfig{
		Durable: s.consumer, Description: s.ctx.Service() + "/" + s.ctx.Instance(), FilterSubject: s.filter,
		AckPolicy: jetstream.AckAllPolicy, AckWait: time.Minute, MaxAckPending: maxUnacknowledged, InactiveThreshold: consumerLife,
	}
	if r.retention != jetstream.LimitsPolicy {
		return r.reset(ctx, config, exists, after)
	}
	if exists {
		err = r.stream.DeleteConsumer(ctx, s.consumer)
	}
	if err != nil {
		return err
	}
	config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, after+1
	r.consumer, err = r.stream.CreateConsumer(ctx, config)
	return err
}

// reset is rewind for a stream that would delete messages along with their consumer.
func (r *reading) reset(ctx context.Context, config jetstream.ConsumerConfig, exists bool, after uint64) (err error) {
	config.AckPolicy = jetstream.AckExplicitPolicy // A work queue takes no other.
	r.consumer, err = r.stream.CreateOrUpdateConsumer(ctx, config)
	if err != nil || !exists {
		return err
	}
	_, err = r.stream.ResetConsumerToSequence(ctx, config.Durable, after+1)
	if err != nil {
		return fmt.Errorf("cannot reset its consumer; with this retention that takes nats-server 2.14 or later: %v", err) //nolint:errorlint // So that explain leaves it.
	}
	return nil
}
