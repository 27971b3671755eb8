package main

import (
	"context"
	"errors"
	"sync"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/ws"
	"github.com/sighost/sighost/sdk/x/wsio"
)

// session carries out one connection's commands, one at a time, so replies come in their order.
type session struct {
	caller     access.Caller
	feed       *feed
	connection *connection
	in         inbound
	live       map[string]*subscription
	warned     bool
}

func newSession(caller access.Caller, f *feed, c *connection, early []byte) *session {
	in := inbound{connection: c, received: early, heard: c.readingClock()}
	return &session{caller: caller, feed: f, connection: c, in: in, live: map[string]*subscription{}}
}

// read handles the client's next frame, and leaves the one after it to a new goroutine. A command
// needs a deep stack, which this one would keep while the client is idle.
func (s *session) read() {
	op, payload, open := s.in.next()
	if !open {
		s.finish()
		return
	}
	s.handle(op, payload)
	go s.read()
}

func (s *session) handle(op wsio.Opcode, payload []byte) {
	switch {
	case op == wsio.OpPong:
	case op == wsio.OpPing:
		s.connection.send(wsio.AppendFrame(nil, wsio.OpPong, payload))
	case op == wsio.OpClose:
		s.connection.close(answerToClose(payload))
	case !utf8.Valid(payload):
		s.connection.close(ws.CloseInvalidText, notUTF8)
	default:
		s.execute(payload)
	}
}

func (s *session) finish() {
	for _, sub := range s.live {
		s.unsubscribe(sub)
	}
	s.connection.linger()
}

// asCaller returns a context in which the host holds a tap to the client's rights.
func (s *session) asCaller() context.Context {
	return access.WithCaller(context.Background(), s.caller)
}

func (s *session) execute(message []byte) {
	c, refused := parseCommand(message)
	sub, exists := s.live[c.id]
	switch {
	case refused != nil:
	case c.subscribe == exists:
		refused = &refusal{code: badRequest}
	case c.subscribe:
		refused = s.subscribe(c)
	default:
		s.unsubscribe(sub)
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
	if c.wildcard && len(s.caller.Patterns) > 0 && !s.caller.Patterns.Overlap(c.terminal) {
		return &refusal{code: forbidden}
	}
	if c.indexed() && !s.feed.settings.retain.Overlap(c.terminal) {
		return s.refuseUnretained(c.terminal)
	}

	sub := newSubscription(c.id, s.connection, c.options)
	if sub.where != nil {
		s.connection.filterBudget.count(1)
	}
	open := s.tapTerminal
	if c.wildcard {
		open = s.tapPattern
	}
	err := open(sub, c.terminal)
	if err != nil {
		s.end(sub)
		return refusalOf(err)
	}
	s.live[c.id] = sub
	s.feed.subscriptions.Add(1)
	return nil
}

func (s *session) tapTerminal(sub *subscription, ref terminal.Ref) (err error) {
	sub.tap, err = s.feed.module.TapShared(s.asCaller(), ref, func(settled terminal.Ref) module.Sink {
		return s.feed.topics.join(settled, sub)
	})
	return err
}

// tapPattern confirms the subscription before its first terminal, or at the end if it has none yet.
func (s *session) tapPattern(sub *subscription, pattern terminal.Ref) (err error) {
	confirm := sync.OnceFunc(func() { s.connection.send(subscribedFrame(sub.id, pattern.Dir, 0)) })
	sub.tap, err = s.feed.module.TapPattern(s.asCaller(), pattern, func(ref terminal.Ref) module.Sink {
		confirm()
		return s.feed.topics.join(ref, sub)
	})
	if err != nil {
		return err
	}
	confirm()
	sub.announce(listedFrame(sub.id))
	return nil
}

// refuseUnretained asks the host first, because a terminal that is forbidden or absent must say so.
func (s *session) refuseUnretained(ref terminal.Ref) *refusal {
	if !ref.IsPattern() {
		tap, err := s.feed.module.Tap(s.asCaller(), ref, func(value.Batch) {})
		if err != nil {
			return refusalOf(err)
		}
		tap.Close()
	}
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

func (s *session) unsubscribe(sub *subscription) {
	delete(s.live, sub.id)
	s.end(sub)
	sub.tap.Close()
	s.feed.subscriptions.Add(-1)
}

// end frees all that a subscription holds in the feed.
func (s *session) end(sub *subscription) {
	s.feed.topics.leave(sub)
	s.connection.forget(sub)
	if sub.where != nil {
		s.connection.filterBudget.count(-1)
	}
}
