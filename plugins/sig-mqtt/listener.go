package main

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// maxTopics bounds what a listener remembers, to tell a retained message that it has had from a new one.
const maxTopics = 100_000

// listener is an instance of mqtt_in.
type listener struct {
	ctx      capsule.Context
	inbox    *broker.Inbox
	name     string
	filter   string
	qos      byte
	retained bool // it wants retained messages
	// subscribed says that it, or an instance whose state it took over, has had its subscription.
	subscribed atomic.Bool
	// sawQoS0 says the same of a message of QoS 0, of which a broker keeps none while we are away.
	sawQoS0 atomic.Bool

	// These two belong to the service's goroutine, until it has joined.
	session   *session
	continued bool // it took over the state of an instance with the same filter

	// The session's lock guards the rest.
	askedOn      *connection // where its last SUBSCRIBE was sent
	grantedOn    *connection // where the broker last granted it
	refused      bool
	interrupted  bool              // it goes on from an instance whose connection has ended
	skipRetained bool              // the retained messages that come are meant for a newer instance
	lastPayloads map[uint64]uint64 // by topic; both are hashes
	owed         []*delivery       // in its inbox, or emitted, and not yet with the service
	heir
}

var _ capsule.Stateful = (*listener)(nil)

var hashSeed = maphash.MakeSeed()

func (all *sessions) newListener(ctx capsule.Context, p capsule.Properties, inbox *broker.Inbox) capsule.Capsule {
	l := &listener{
		ctx: ctx, inbox: inbox, name: ctx.Instance(), lastPayloads: map[uint64]uint64{},
		filter: p.String("topic"), qos: byte(p.Int("qos")), retained: p.Bool("retained"),
	}
	inbox.OnDelivery = func(count int) { l.session.delivered(l, count) }
	ctx.After(0, func() { // By then Restore has been called, if it is at all.
		l.session = all.join(ctx.Service(), l, ctx.Peers())
		if !all.client.link.IsUp() {
			return
		}
		waiting, cancel := context.WithTimeout(context.Background(), broker.StartWait)
		defer cancel()
		l.session.awaitSubscriptions(waiting)
	})
	return l
}

func (*listener) Handle(string, value.Value) {}

// State tells a successor that it has had the retained messages, and whether it misses any while it is away.
func (l *listener) State() value.Value {
	if !l.subscribed.Load() {
		return value.MapOf()
	}
	return value.MapOf(value.Pair("qos0", value.Bool(l.sawQoS0.Load())), value.Pair("subscribed", value.String(l.filter)))
}

func (l *listener) Restore(state value.Value) error {
	filter, _ := state.Field("subscribed")
	l.continued = filter == value.String(l.filter)
	l.subscribed.Store(l.continued)
	sawQoS0, _ := state.Field("qos0")
	l.sawQoS0.Store(sawQoS0 == value.Bool(true))
	return nil
}

// Drain emits what the instance has been given. The session keeps later messages for its successor.
func (l *listener) Drain() bool {
	if l.session != nil {
		l.session.leave(l)
	}
	l.inbox.Empty()
	return true
}

func (l *listener) Stop() {
	l.Drain()
	if l.session != nil {
		l.session.takeBack(l)
	}
}

// admit records a message that is meant for the listener, and reports whether it is to be emitted.
func (l *listener) admit(m *incoming) (wanted bool) {
	if m.qos == 0 && !l.sawQoS0.Load() {
		l.sawQoS0.Store(true)
	}
	if !l.retained {
		return !m.Retained
	}
	topic, payload := maphash.Bytes(hashSeed, m.Topic), maphash.Bytes(hashSeed, m.Payload)
	if m.Retained && (l.skipRetained || l.lastPayloads[topic] == payload) {
		return false
	}
	if len(l.lastPayloads) >= maxTopics {
		clear(l.lastPayloads)
	}
	l.lastPayloads[topic] = payload
	return true
}

// fingerprint tells a copy of a message from another message.
func fingerprint(m *incoming) uint64 {
	return 31*maphash.Bytes(hashSeed, m.Topic) + maphash.Bytes(hashSeed, m.Payload)
}
