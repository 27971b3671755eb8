package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
)

// subscriptions is the part of a session that knows what the broker has been asked for.
type subscriptions struct {
	// atBroker holds the filters that the broker may have. MQTT cannot list them, so they are recorded.
	atBroker map[string]bool
	recorded []string // tend's
	// robbed says that messages may have gone to another client, or with a session that the broker has lost.
	robbed   bool
	suspects suspects

	// These are of the current connection.
	inForce      map[string]byte // the QoS that was asked for, by filter
	dropping     map[string]bool
	requests     map[uint16]func(code byte)
	unanswered   []string // the filters of the SUBSCRIBEs among the requests, oldest first
	lastPacketID uint16
	retryAt      time.Time     // of the refused subscriptions
	answered     chan struct{} // closed, and replaced, at each answer
}

func newSubscriptions(recorded []string) subscriptions {
	s := subscriptions{atBroker: map[string]bool{}, recorded: recorded, suspects: suspects{}, answered: make(chan struct{})}
	for _, filter := range recorded {
		s.atBroker[filter] = true
	}
	return s
}

// resetSubscriptions is for each new connection.
func (s *subscriptions) resetSubscriptions(resumed bool) {
	s.inForce, s.dropping, s.requests = map[string]byte{}, map[string]bool{}, map[uint16]func(byte){}
	s.unanswered = nil
	s.robbed = s.robbed || (!resumed && len(s.atBroker) > 0)
}

func (s *subscriptions) nextPacketID() uint16 {
	s.lastPacketID = s.lastPacketID%math.MaxUint16 + 1
	return s.lastPacketID
}

// subscribe tells the broker what has changed. It returns when to call it again, if there is a time for that.
func (s *session) subscribe() (retry <-chan time.Time) {
	s.mu.Lock()
	conn := s.conn
	var planned []subscription
	if conn != nil {
		planned = plan(s.router.listeners, conn.identifiers)
	}
	for _, sub := range planned {
		s.atBroker[sub.filter] = true
	}
	s.mu.Unlock()
	s.record() // First, so that no crash leaves a filter that nobody knows of.

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(planned) == 0 || conn != s.conn {
		return nil
	}
	unwanted := maps.Clone(s.atBroker)
	retryDue := time.Now().After(s.retryAt)
	for _, sub := range planned {
		delete(unwanted, sub.filter)
		s.request(sub, retryDue)
	}
	s.robbed = false
	for filter := range unwanted { // Last, so that nothing falls between an old filter and a new one.
		s.unsubscribe(filter)
	}
	if retryDue {
		return nil
	}
	return time.After(time.Until(s.retryAt))
}

// request sends a SUBSCRIBE, if the broker does not have it already. Like the methods below that do
// not take the lock, it needs it.
func (s *session) request(sub subscription, retryDue bool) {
	var qos byte
	needed := false
	for _, l := range sub.listeners {
		qos = max(qos, min(l.qos, s.conn.maxQoS))
		needed = needed || l.askedOn != s.conn || (l.refused && retryDue)
	}
	inForce, asked := s.inForce[sub.filter]
	if asked && inForce == qos && !needed {
		return
	}
	s.inForce[sub.filter] = qos
	handling := retainHandling(sub.listeners, s.robbed)
	for _, l := range sub.listeners {
		if s.missedMessages(l) {
			l.inbox.MissSome()
		}
		l.askedOn = s.conn
	}

	err := cmp.Or(s.conn.checkFilter(sub.filter), s.suspects.ban(sub.filter))
	if err != nil {
		s.refuse(sub, err)
		return
	}
	request := &packets.Subscribe{
		PacketID: s.nextPacketID(), Properties: &packets.Properties{},
		Subscriptions: []packets.SubOptions{{Topic: sub.filter, QoS: qos, RetainHandling: handling}},
	}
	if s.conn.identifiers {
		request.Properties.SubscriptionIdentifier = new(subscriptionID(sub.filter))
	}
	s.conn.send(pack(request))
	s.unanswered = append(s.unanswered, sub.filter)
	s.requests[request.PacketID] = func(code byte) {
		s.unanswered = s.unanswered[1:]
		s.suspects.clear(sub.filter)
		if code < firstFailure {
			s.grant(sub)
		} else {
			s.refuse(sub, errors.New((&packets.Suback{Reasons: []byte{code}}).Reason(0)))
		}
	}
}

// missedMessages reports whether a listener may have missed some before this connection.
func (s *session) missedMessages(l *listener) bool {
	switch {
	case l.askedOn == s.conn:
		return false
	case l.grantedOn == nil && !l.interrupted:
		return s.robbed && !l.inherits
	default:
		return s.robbed || l.qos == 0 || l.sawQoS0.Load()
	}
}

func (s *session) grant(sub subscription) {
	for _, l := range sub.listeners {
		if l.refused { // Messages were missed meanwhile.
			l.inbox.MissSome()
		}
		l.grantedOn, l.refused, l.since = s.conn, false, min(l.since, s.received)
		l.subscribed.Store(true)
		l.inbox.SetConnected(true)
	}
}

func (s *session) refuse(sub subscription, reason error) {
	for _, l := range sub.listeners {
		if !l.refused {
			l.ctx.Reject(fmt.Errorf("the broker refused the subscription to %q, which is tried again: %w", sub.filter, reason))
		}
		l.refused = true
		l.inbox.SetConnected(false)
	}
	s.retryAt = time.Now().Add(broker.SubscribeRetry)
	s.changed.Ring()
}

func (s *session) unsubscribe(filter string) {
	if s.dropping[filter] {
		return
	}
	s.dropping[filter], s.router.staleUntil = true, math.MaxUint64
	delete(s.inForce, filter)
	packetID := s.nextPacketID()
	s.conn.send(unsubscribePacket(packetID, filter))
	s.requests[packetID] = func(byte) {
		s.router.staleUntil = s.received
		delete(s.dropping, filter)
		_, wantedAgain := s.inForce[filter]
		if !wantedAgain {
			delete(s.atBroker, filter)
		}
		s.changed.Ring()
	}
}

func unsubscribePacket(packetID uint16, filter string) []byte {
	return pack(&packets.Unsubscribe{PacketID: packetID, Topics: []string{filter}, Properties: &packets.Properties{}})
}

// answer takes in a SUBACK or an UNSUBACK.
func (s *session) answer(packetID uint16, codes []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	then := s.requests[packetID]
	if then == nil || len(codes) == 0 {
		return
	}
	delete(s.requests, packetID)
	then(codes[0])
	close(s.answered)
	s.answered = make(chan struct{})
}

// awaitSubscriptions waits until the broker has answered for all listeners, if they are all there.
func (s *session) awaitSubscriptions(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		unasked := func(l *listener) bool { return l.askedOn != s.conn }
		waiting := s.complete && (s.conn == nil || len(s.requests) > 0 || slices.ContainsFunc(s.router.listeners, unasked))
		answered := s.answered
		s.mu.Unlock()
		if !waiting {
			return
		}
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

// record writes down the broker's filters, if they have changed.
func (s *session) record() {
	s.mu.Lock()
	filters := slices.Sorted(maps.Keys(s.atBroker))
	s.mu.Unlock()
	if slices.Equal(filters, s.recorded) {
		return
	}
	s.recorded = filters
	err := s.all.records.save(s.service, record{ClientID: s.clientID, Filters: filters})
	if err != nil {
		s.log.Warn("cannot record the session's filters; one that is removed while the module is down will stay at the broker", "error", err)
	}
}
