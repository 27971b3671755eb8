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
)

// session carries out one connection's commands, one at a time, so replies come in their order.
type session struct {
	caller     context.Context
	feed       *feed
	connection *connection
	live       map[string]*subscription
	warned     bool
}

func newSession(caller context.Context, f *feed, c *connection) *session {
	return &session{caller: caller, feed: f, connection: c, live: map[string]*subscription{}}
}

func (s *session) run(library *ws.Conn) {
	err := s.executeAll(library)
	reason, closed := ws.ReceivedClose(err)
	switch {
	case closed && utf8.ValidString(reason):
		s.connection.close(ws.CloseNormal, "")
	case closed || errors.Is(err, errNotUTF8):
		s.connection.close(ws.CloseInvalidText, errNotUTF8.Error())
	default: // Whatever else went wrong has closed the connection already.
		s.connection.close(ws.CloseProtocolError, "the close frame is invalid")
	}
	for _, sub := range s.live {
		s.unsubscribe(sub)
	}
}

var errNotUTF8 = errors.New("the text is not UTF-8")

// executeAll returns why no more commands come.
func (s *session) executeAll(library *ws.Conn) error {
	for {
		message, err := library.Read(context.Background())
		if err != nil {
			return err
		}
		if !utf8.Valid(message) {
			return errNotUTF8
		}
		var command sync.WaitGroup // It needs a deep stack, which this goroutine would keep while idle.
		command.Go(func() { s.execute(message) })
		command.Wait()
	}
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
	caller := access.CallerOf(s.caller)
	if c.wildcard && len(caller.Patterns) > 0 && !caller.Patterns.Overlap(c.terminal) {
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
	sub.tap, err = s.feed.module.TapShared(s.caller, ref, func(settled terminal.Ref) module.Sink {
		return s.feed.topics.join(settled, sub)
	})
	return err
}

// tapPattern confirms the subscription before its first terminal, or at the end if it has none yet.
func (s *session) tapPattern(sub *subscription, pattern terminal.Ref) (err error) {
	confirm := sync.OnceFunc(func() { s.connection.send(subscribedFrame(sub.id, pattern.Dir, 0)) })
	sub.tap, err = s.feed.module.TapPattern(s.caller, pattern, func(ref terminal.Ref) module.Sink {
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
		tap, err := s.feed.module.Tap(s.caller, ref, func(value.Batch) {})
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
