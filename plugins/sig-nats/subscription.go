package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// subscription is the capsule of remote, and most of that of nats_in.
type subscription struct {
	client  *client
	ctx     capsule.Context
	inbox   *broker.Inbox
	subject string
	denied  wake.Bell
	settled func() // ends the wait of the instance's start
	cancel  func() // ends keep

	// These belong to keep.
	current    *nats.Subscription // nil while the server has denied it
	connection uint64             // on which the server has taken it; 0 for none
	refused    bool

	mu    sync.Mutex
	ended bool
}

// subscribe waits a moment for the server to have the subscription, so that what is published right
// after the start is not missed.
func (c *client) subscribe(ctx capsule.Context, subject string, inbox *broker.Inbox) *subscription {
	starting, settled := context.WithTimeout(context.Background(), broker.StartWait)
	defer settled()
	running, cancel := context.WithCancel(c.module.Context())
	s := &subscription{client: c, ctx: ctx, inbox: inbox, subject: subject, denied: wake.New(), settled: settled, cancel: cancel}
	c.module.Go(func(context.Context) { s.keep(running) }) // The instance's end must not wait for the library's lock.
	<-starting.Done()
	return s
}

// keep follows the connection, and tries again what the server has denied.
func (s *subscription) keep(ctx context.Context) {
	stopFollowing := s.client.denials.follow(s)
	defer stopFollowing()
	defer s.unsubscribe()
	if !s.client.link.IsUp() {
		s.register() // So that it is in force before anything is published on the next connection.
	}
	var retry <-chan time.Time // nil unless the server has denied it
	for ctx.Err() == nil {
		up, changed := s.client.link.Watch()
		if s.connection != 0 && s.connection != s.client.link.Connection() {
			s.inbox.MissSome() // The server keeps nothing for a subscriber that is away.
			s.connection = 0
		}
		if up && retry == nil && s.connection == 0 {
			retry = s.verify(ctx)
		}
		s.inbox.SetConnected(up && s.connection != 0)
		s.settled()
		select {
		case <-changed:
		case <-s.denied:
			retry = s.refuse()
		case <-retry:
			retry = nil
		case <-ctx.Done():
		}
	}
}

// register has the library send the subscription now, and on each new connection.
func (s *subscription) register() {
	if s.current != nil {
		return
	}
	reported := 0
	var err error
	s.current, err = s.client.conn.Subscribe(s.subject, func(m *nats.Msg) {
		dropped, _ := m.Sub.Dropped() // It fails only once the subscription is over.
		missed := max(dropped-reported, 0)
		reported += missed
		s.put(m, uint64(missed))
	})
	if err != nil && !s.client.conn.IsClosed() {
		s.ctx.Fail(err)
	}
}

func (s *subscription) put(m *nats.Msg, missed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if missed > 0 {
		s.inbox.Miss(value.Gap{Count: missed})
	}
	s.inbox.Put(&broker.Message{Topic: []byte(m.Subject), Payload: m.Data})
}

// verify finds out whether the server has taken the subscription. If it has denied it, verify returns when to try again.
func (s *subscription) verify(ctx context.Context) (retry <-chan time.Time) {
	connection := s.client.link.Connection()
	heard, err := s.client.exchange(ctx, s.register)
	if err != nil {
		return nil // The link reports the next connection.
	}
	select {
	case <-s.denied:
		return s.refuse()
	default:
	}
	if heard.tooManySubscriptions {
		return s.refuse()
	}
	if s.refused {
		s.inbox.MissSome()
	}
	s.connection, s.refused = connection, false
	return nil
}

func (s *subscription) refuse() (retry <-chan time.Time) {
	if !s.refused {
		s.ctx.Reject(fmt.Errorf("the server denied the subscription to %q, which is tried again; see its permissions and max_subscriptions", s.subject))
	}
	s.unsubscribe()
	s.connection, s.refused = 0, true
	return time.After(broker.SubscribeRetry)
}

func (s *subscription) unsubscribe() {
	if s.current != nil {
		_ = s.current.Unsubscribe() // It fails only once the connection is closed.
		s.current = nil
	}
}

func (*subscription) Handle(string, value.Value) {}

func (s *subscription) Drain() bool {
	s.Stop()
	return true
}

func (s *subscription) Stop() {
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	s.cancel()
	s.inbox.Empty()
}
