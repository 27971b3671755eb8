package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/sdk/module"
)

const (
	// requestLimit is less than the host gives a call, so that the reason reaches it.
	requestLimit = 1500 * time.Millisecond
	// headerRoom is for the header that fences a message, which counts towards the server's limit.
	headerRoom = 128
	// readAhead must be more than the largest message.
	readAhead = 8 << 20
	// inFlight is the server's code for a message whose expected sequence it cannot check yet.
	inFlight jetstream.ErrorCode = 10164
)

// streamLog is a [module.SharedLog] whose numbers are the sequence of one stream.
type streamLog struct {
	name, subject string
	replicas      int

	conn    *nats.Conn
	js      jetstream.JetStream
	failure atomic.Pointer[error] // the last that the connection has reported
}

func (l *streamLog) checkConnection() error {
	if l.conn.IsConnected() {
		return nil
	}
	cause := l.conn.LastError()
	if reported := l.failure.Load(); reported != nil {
		cause = *reported
	}
	if cause == nil {
		cause = nats.ErrNoServers
	}
	return fmt.Errorf("there is no connection to NATS: %w", cause)
}

// request runs fn within requestLimit, and words its failure for the operator.
func (l *streamLog) request(ctx context.Context, fn func(context.Context) error) error {
	if err := l.checkConnection(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	err := fn(ctx)
	reported := l.failure.Load()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return errors.New("JetStream is not enabled on the NATS server, or not for this account")
	case ctx.Err() != nil && reported != nil:
		return fmt.Errorf("JetStream does not answer: %w", *reported)
	case ctx.Err() != nil:
		return errors.New("JetStream does not answer; it may have no quorum")
	default:
		return fmt.Errorf("JetStream, for the stream %s: %w", l.name, err)
	}
}

// stream makes it if there is none. Its cached info is fresh.
func (l *streamLog) stream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := l.js.Stream(ctx, l.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = l.js.CreateStream(ctx, l.config())
	}
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	limited := info.Config.MaxAge > 0 || info.Config.MaxMsgsPerSubject > 0 || info.Config.Retention != jetstream.LimitsPolicy ||
		(info.Config.Discard == jetstream.DiscardOld && (info.Config.MaxMsgs > 0 || info.Config.MaxBytes > 0))
	switch {
	case limited:
		return nil, errors.New("its limits or its retention would delete messages, which only the hosts may do")
	case info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == ""): // This replica may be behind.
		return nil, errors.New("it has no leader; JetStream may have no quorum")
	}
	return stream, nil
}

func (l *streamLog) config() jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: l.name, Description: "The commits of a sighost cluster", Subjects: []string{l.subject},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, DenyDelete: true, Replicas: l.replicas,
	}
	if l.replicas == 0 && l.conn.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	return config
}

func (l *streamLog) Extent(ctx context.Context) (extent module.LogExtent, err error) {
	err = l.request(ctx, func(ctx context.Context) error {
		stream, err := l.stream(ctx)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		limit := int(l.conn.MaxPayload())
		if info.Config.MaxMsgSize > 0 {
			limit = min(limit, int(info.Config.MaxMsgSize))
		}
		extent = module.LogExtent{First: max(info.State.FirstSeq, 1), Last: info.State.LastSeq, MaxMessage: max(limit-headerRoom, 0)}
		return nil
	})
	return extent, err
}

func (l *streamLog) Append(ctx context.Context, number uint64, message []byte) (accepted bool, err error) {
	err = l.request(ctx, func(ctx context.Context) error {
		ack, err := l.js.Publish(ctx, l.subject, message, jetstream.WithExpectLastSequence(number-1), jetstream.WithRetryAttempts(0))
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		outOfPlace := refusal != nil && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == inFlight)
		switch {
		case err == nil:
			accepted = ack.Sequence == number
		case outOfPlace || errors.Is(err, jetstream.ErrNoStreamResponse):
			accepted, err = l.holds(ctx, number, message)
		}
		return err
	})
	return accepted, err
}

// holds finds out what has become of a place: an earlier try may have got it, although its answer was lost.
func (l *streamLog) holds(ctx context.Context, number uint64, message []byte) (bool, error) {
	stream, err := l.stream(ctx)
	if err != nil {
		return false, err
	}
	switch state := stream.CachedInfo().State; {
	case state.LastSeq == number-1:
		return false, errors.New("it takes no message now")
	case state.LastSeq < number || state.FirstSeq > number:
		return false, nil
	}
	stored, err := stream.GetMsg(ctx, number)
	if err != nil {
		return false, err
	}
	return bytes.Equal(stored.Data, message), nil
}

func (l *streamLog) Read(ctx context.Context, from uint64, use func(uint64, []byte) error) error {
	var consumer jetstream.Consumer
	err := l.request(ctx, func(ctx context.Context) (err error) {
		consumer, err = l.js.OrderedConsumer(ctx, l.name, jetstream.OrderedConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: time.Minute,
			MaxResetAttempts: 1, // The host reads anew.
		})
		return err
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(readAhead))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		metadata, err := message.Metadata()
		if err == nil {
			err = use(metadata.Sequence.Stream, message.Data())
		}
		if err != nil {
			return err
		}
	}
}

func (l *streamLog) Trim(ctx context.Context, before uint64) error {
	return l.request(ctx, func(ctx context.Context) error {
		stream, err := l.stream(ctx)
		if err != nil || before > stream.CachedInfo().State.LastSeq { // It would empty a stream that has been replaced.
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSequence(before))
	})
}
