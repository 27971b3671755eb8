package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
)

// errOverMaxMsgSize is a stream's answer to a message that it will never take.
var errOverMaxMsgSize = &jetstream.APIError{ErrorCode: 10054}

// storer sends for an instance of nats_out with jetstream. Whatever a stream may not have stored is sent
// again, and the stream knows a repeat by its Nats-Msg-Id.
type storer struct {
	client   *client
	ctx      capsule.Context
	troubled bool
}

func (s *storer) send(running context.Context, items []sink.Item) (outcomes []error) {
	c := s.client
	var answers []jetstream.PubAckFuture // one for each outcome that is nil
	put := func(m *nats.Msg) error {
		answer, err := c.jetStream.PublishMsgAsync(m, jetstream.WithRetryAttempts(0)) // Its retries would change the order.
		if err == nil {
			answers = append(answers, answer)
		}
		return err
	}
	heard, err := c.exchange(running, func() { outcomes = c.publish(items, put) })
	if err != nil {
		return nil
	}

	ctx, cancel := context.WithTimeout(running, answerTime)
	defer cancel()
	var problem error
	for i, item := range items[:len(outcomes)] {
		if outcomes[i] != nil {
			continue
		}
		outcomes[i] = errPublishDenied
		if !heard.publishes[item.Address] {
			outcomes[i] = await(ctx, answers[0])
		}
		answers = answers[1:]
		if isPassing(outcomes[i]) {
			if problem == nil {
				problem = fmt.Errorf("cannot store a message for %.200q: %w", item.Address, explain(outcomes[i]))
			}
			outcomes[i] = sink.ErrRetry
		}
	}
	if running.Err() == nil {
		s.setProblem(problem)
	}
	return outcomes
}

func await(ctx context.Context, answer jetstream.PubAckFuture) error {
	select {
	case <-answer.Ok():
		return nil
	case err := <-answer.Err():
		return err
	case <-ctx.Done():
	}
	if len(answer.Ok()) > 0 {
		return nil
	}
	return ctx.Err()
}

func isPassing(err error) bool {
	return err != nil && !errors.Is(err, errPublishDenied) && !errors.Is(err, errOverMaxMsgSize)
}

func (s *storer) setProblem(problem error) {
	s.ctx.SetProblem(problem)
	if problem != nil && !s.troubled {
		s.ctx.Reject(fmt.Errorf("%w (the signal is kept, and tried again)", problem))
	}
	s.troubled = problem != nil
}
