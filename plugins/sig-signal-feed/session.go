package main

import (
	"context"
	"errors"
	"sync"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/ws"
)

// session carries out one connection's commands, one at a time, so replies come in their order.
type session struct {
	caller     context.Context
	feed       *feed
	connection *connection
	live       map[string]membership
	warned     bool
}

// membership is what a subscription holds on to.
type membership struct {
	subscription *subscription
	topic        *topic
	tap          *module.Tap
}

func newSession(caller context.Context, f *feed, c *connection) *session {
	return &session{caller: caller, feed: f, connection: c, live: map[string]membership{}}
}

func (s *session) run(library *ws.Conn) {
	for {
		message, err := library.Read(context.Background())
		reason, closed := ws.ReceivedClose(err)
		if err == nil && utf8.Valid(message) {
			var command sync.WaitGroup // It needs a deep stack, which this goroutine would keep while idle.
			command.Go(func() { s.execute(message) })
			command.Wait()
			continue
		}
		switch {
		case closed && utf8.ValidString(reason):
			s.connection.close(ws.CloseNormal, "")
		case closed || err == nil:
			s.connection.close(ws.CloseInvalidText, "the text is not UTF-8")
		default: // Whatever else went wrong has closed the connection already.
			s.connection.close(ws.CloseProtocolError, "the close frame is invalid")
		}
		for id := range s.live {
			s.unsubscribe(id)
		}
		return
	}
}

func (s *session) execute(message []byte) {
	c, refused := parseCommand(message)
	_, exists := s.live[c.id]
	switch {
	case refused != nil:
	case c.subscribe == exists:
		refused = &refusal{code: badRequest}
	case c.subscribe:
		refused = s.subscribe(c)
	default:
		s.unsubscribe(c.id)
	}
	if refused != nil {
		s.connection.send(errorFrame(c.id, refused))
	}
}

func (s *session) subscribe(c command) *refusal {
	if limit := s.feed.settings.maxSubscriptions; len(s.live) >= limit {
		if !s.warned {
			s.warned = true
			s.feed.module.Log().Warn("a client has reached the limit of subscriptions; "+raise("max_subscriptions"), "limit", limit)
		}
		return &refusal{code: tooMany}
	}
	if c.indexed() && !s.feed.settings.retain.Match(c.terminal) {
		return s.refuseUnretained(c.terminal)
	}
	m := membership{subscription: newSubscription(c.id, s.connection)}
	m.subscription.batch = c.batch
	var err error
	m.tap, err = s.feed.module.TapShared(s.caller, c.terminal, func(ref terminal.Ref) module.Sink {
		m.topic = s.feed.topics.join(ref, m.subscription, c.options)
		return m.topic
	})
	if err != nil {
		return refusalOf(err)
	}
	s.live[c.id] = m
	s.feed.subscriptions.Add(1)
	return nil
}

// refuseUnretained asks the host first, because a terminal that is forbidden or absent must say so.
func (s *session) refuseUnretained(ref terminal.Ref) *refusal {
	tap, err := s.feed.module.Tap(s.caller, ref, func(value.Batch) {})
	if err != nil {
		return refusalOf(err)
	}
	tap.Close()
	return &refusal{notRetained, "retain the terminal with --set " + moduleName + ".retain=" + ref.String()}
}

func refusalOf(err error) *refusal {
	switch {
	case errors.Is(err, fault.NotFound):
		return &refusal{code: notFound}
	case errors.Is(err, fault.Forbidden):
		return &refusal{code: forbidden}
	default: // The runtime is not running.
		return &refusal{code: badRequest}
	}
}

func (s *session) unsubscribe(id string) {
	m := s.live[id]
	delete(s.live, id)
	s.feed.topics.leave(m.topic, m.subscription)
	s.connection.forget(m.subscription)
	m.tap.Close()
	s.feed.subscriptions.Add(-1)
}
