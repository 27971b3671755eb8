package main

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// listener is an instance of mqtt_in, and the reader of its inbox.
type listener struct {
	broker.Reader // of the payloads

	ctx      capsule.Context
	inbox    *broker.Inbox
	received *atomic.Uint64 // the module's metric
	filter   string
	id       int // of its subscription
	qos      byte
	retained bool // it wants retained messages
	// subscribed says that it, or an instance whose state it took over, has had its subscription.
	subscribed atomic.Bool
	// sawQoS0 says the same of a message of QoS 0, of which a broker keeps none while we are away.
	sawQoS0 atomic.Bool

	// These belong to the service's goroutine.
	session *session // nil until it has joined
	offset  offset
	saved   value.Value // the part without a name, as the host has it
	outage  time.Time   // when the one began that its messages have waited through; zero for none
	taken   int         // messages since the last Flush
	ending  bool

	// The session's lock guards the rest, once it has joined.
	held        []*delivery // in its inbox, or emitted, and not yet committed
	switching   bool        // its own subscription has brought no message yet
	formerID    int         // the subscription of the instance whose state it took over, if that was another
	askedOn     *connection // where its last SUBSCRIBE was sent
	granted     bool        // on the current connection
	refused     bool
	interrupted bool // a connection that had its subscription has ended
	hasRetained bool // the retained messages that come are not meant for it
}

var (
	_ capsule.Partitioned = (*listener)(nil)
	_ capsule.Resumer     = (*listener)(nil)
)

func (all *sessions) newListener(ctx capsule.Context, p capsule.Properties, payloads broker.Reader) capsule.Capsule {
	l := &listener{
		Reader: payloads, ctx: ctx, received: all.client.link.Received, offset: newOffset(), saved: value.MapOf(), switching: true,
		filter: p.String("topic"), id: subscriptionID(p.String("topic")), qos: byte(p.Int("qos")), retained: p.Bool("retained"),
	}
	l.inbox = all.client.link.NewInbox(ctx, l)
	ctx.After(0, func() { // By then it has been restored, if it is at all.
		l.session = all.join(l)
		if all.client.link.IsUp() {
			waiting, cancel := context.WithTimeout(context.Background(), broker.StartWait)
			defer cancel()
			l.session.awaitSubscriptions(waiting)
		}
	})
	return l
}

func (*listener) Handle(string, value.Value) {}

// take reads a message that is to be acknowledged.
func (l *listener) take(d *delivery, mayBeRepeat bool) {
	if l.ending { // A successor gets it.
		if !mayBeRepeat {
			l.offset.remove(d.packetID)
		}
		return
	}
	l.taken++
	repeat := l.offset.advance(d, mayBeRepeat)
	if repeat {
		return
	}
	m := d.Message
	m.Waited = l.outage
	l.received.Add(1)
	l.Read(&m)
}

// Flush has what was taken acknowledged after the next commit.
func (l *listener) Flush() {
	l.Reader.Flush()
	count, s := l.taken, l.session
	if count == 0 {
		return
	}
	l.taken = 0
	l.ctx.AfterCommit(func() { s.committed(l, count) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.urgent() {
		l.ctx.Hurry()
	}
}

func (l *listener) CatchUp(since time.Time) {
	l.outage = cmp.Or(l.outage, since)
	if s := l.session; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fallBehind(since)
	}
}

// setBehind takes effect after the messages that are in the inbox. Any goroutine may call it.
func (l *listener) setBehind(behind bool, since time.Time) {
	l.inbox.Call(0, func() {
		l.Flush()
		l.outage = cmp.Or(l.outage, since)
		if !behind {
			l.outage = time.Time{}
		}
		l.ctx.SetBehind(behind)
	})
}

// Drain emits the messages of QoS 0 that the instance has been given. The session keeps all others for its successor.
func (l *listener) Drain() bool {
	if l.session != nil {
		l.session.leave(l)
	}
	l.ending = true
	l.inbox.Empty()
	return true
}

func (l *listener) Stop() {
	l.Drain()
	if l.session != nil {
		l.session.takeBack(l)
	}
}

// subscription is the part of the state that has no name. It tells a successor that it has had the
// retained messages, and whether it misses any while it is away.
func (l *listener) subscription() value.Value {
	if !l.subscribed.Load() {
		return l.saved
	}
	return value.MapOf(value.Pair("qos0", value.Bool(l.sawQoS0.Load())), value.Pair("subscribed", value.String(l.filter)))
}

func (l *listener) TakeChanges(int) (changed []capsule.Part, more bool) {
	changed = l.offset.takeChanges()
	if now := l.subscription(); now != l.saved {
		l.saved = now
		changed = append(changed, capsule.Part{Value: now})
	}
	return changed, false
}

func (l *listener) Parts() []capsule.Part {
	return append(l.offset.parts(), capsule.Part{Value: l.subscription()})
}

func (l *listener) RestoreParts(parts []capsule.Part) error {
	for _, part := range parts {
		if part.Name == "" {
			l.restoreSubscription(part.Value)
			continue
		}
		err := l.offset.restore(part)
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) restoreSubscription(state value.Value) {
	l.saved = state
	sawQoS0, _ := state.Field("qos0")
	l.sawQoS0.Store(sawQoS0 == value.Bool(true))
	field, _ := state.Field("subscribed")
	filter, _ := field.AsString()
	l.subscribed.Store(filter == l.filter)
	if filter != "" && filter != l.filter {
		l.formerID = subscriptionID(filter)
	}
}
