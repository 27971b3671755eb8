package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

// subscriptions is the part of a session that knows what the broker has been asked for.
// The session's methods here that do not take its lock need it.
type subscriptions struct {
	// atBroker holds the filters that the broker may have, and their ids. MQTT cannot list them, so they are recorded.
	atBroker map[string]int
	recorded []string // maintain's
	// mayHaveLost says that messages may have gone to another client, or with a session that the broker has lost.
	mayHaveLost bool
	suspects    suspects

	// These are of the current connection.
	inForce      map[string]byte // the QoS that was asked for, by filter
	dropping     map[string]bool
	requests     map[uint16]func(code byte)
	unanswered   []string // the filters of the SUBSCRIBEs among the requests, oldest first
	lastPacketID uint16
	retryAt      time.Time  // of the refused subscriptions
	answered     *wake.News // at each answer
}

// subscription is one filter at the broker, and the listeners that it serves.
type subscription struct {
	filter    string
	listeners []*listener
}

// subscriptionID is the same in every process, since the broker's queue outlasts them.
func subscriptionID(filter string) int {
	const maxID = 1<<28 - 1
	return int(crc32.ChecksumIEEE([]byte(filter))%maxID) + 1
}

func newSubscriptions(recorded []string) subscriptions {
	s := subscriptions{atBroker: map[string]int{}, recorded: recorded, suspects: suspects{}, answered: new(wake.News)}
	for _, filter := range recorded {
		s.atBroker[filter] = subscriptionID(filter)
	}
	return s
}

// resetSubscriptions is for each new connection.
func (s *subscriptions) resetSubscriptions(resumed bool) {
	s.inForce, s.dropping, s.requests = map[string]byte{}, map[string]bool{}, map[uint16]func(byte){}
	s.unanswered = nil
	s.mayHaveLost = s.mayHaveLost || (!resumed && len(s.atBroker) > 0)
}

func (s *subscriptions) nextPacketID() uint16 {
	s.lastPacketID = s.lastPacketID%math.MaxUint16 + 1
	return s.lastPacketID
}

func (s *subscriptions) isUnsubscribed(id int) bool {
	for _, known := range s.atBroker {
		if known == id {
			return false
		}
	}
	return true
}

// plan returns the subscriptions that serve the listeners. Where copies of a message cannot be told
// apart, for want of identifiers, filters that overlap are replaced by one that covers both.
func plan(listeners []*listener, identifiers bool) (planned []subscription) {
	byFilter := func(a, b *listener) int { return strings.Compare(a.filter, b.filter) }
	for _, l := range slices.SortedFunc(slices.Values(listeners), byFilter) {
		next := subscription{filter: l.filter, listeners: []*listener{l}}
		for i := len(planned) - 1; i >= 0; i-- {
			filter, joined := next.filter, next.filter == planned[i].filter
			if !joined && !identifiers {
				filter, joined = cover(next.filter, planned[i].filter)
			}
			if joined {
				next = subscription{filter: filter, listeners: append(planned[i].listeners, next.listeners...)}
				planned = slices.Delete(planned, i, i+1)
				i = len(planned) // A wider filter may overlap more.
			}
		}
		planned = append(planned, next)
	}
	return planned
}

// subscribe tells the broker what has changed. It returns when to call it again, if there is a time for that.
func (s *session) subscribe() (retry <-chan time.Time) {
	s.mu.Lock()
	conn := s.conn
	var planned []subscription
	if conn != nil && s.complete {
		planned = plan(s.listeners, conn.identifiers)
	}
	for _, sub := range planned {
		s.atBroker[sub.filter] = subscriptionID(sub.filter)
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
	s.mayHaveLost = false
	for filter := range unwanted { // Last, so that nothing falls between an old filter and a new one.
		s.unsubscribe(filter)
	}
	s.probe(0)
	if retryDue {
		return nil
	}
	return time.After(time.Until(s.retryAt))
}

// request sends a SUBSCRIBE, if the broker does not have it already.
func (s *session) request(sub subscription, retryDue bool) {
	var qos byte
	needed := false
	retained := byte(packets.RetainDoNotSend)
	for _, l := range sub.listeners {
		qos = max(qos, min(l.qos, s.conn.maxQoS))
		needed = needed || l.askedOn != s.conn || (l.refused && retryDue)
		if l.retained && !l.subscribed.Load() {
			retained = packets.RetainSendOnSubscribe
		} else if l.retained { // They may have changed, if the broker has lost the session.
			retained = min(retained, packets.RetainSendOnSubscribeIfNew)
		}
	}
	inForce, asked := s.inForce[sub.filter]
	if asked && inForce == qos && !needed {
		return
	}
	s.inForce[sub.filter] = qos
	for _, l := range sub.listeners {
		s.ask(l, retained == packets.RetainSendOnSubscribe || !s.conn.identifiers)
	}

	err := cmp.Or(s.conn.checkFilter(sub.filter), s.suspects.ban(sub.filter))
	if err != nil {
		s.refuse(sub, err)
		return
	}
	packetID := s.nextPacketID()
	s.conn.subscribe(packetID, packets.SubOptions{Topic: sub.filter, QoS: qos, RetainHandling: retained})
	s.unanswered = append(s.unanswered, sub.filter)
	s.requests[packetID] = func(code byte) {
		s.unanswered = s.unanswered[1:]
		s.suspects.clear(sub.filter)
		if code < firstFailure {
			s.grant(sub)
		} else {
			s.refuse(sub, subscriptionError(code))
		}
	}
}

func subscriptionError(code byte) error {
	return errors.New((&packets.Suback{Reasons: []byte{code}}).Reason(0))
}

// ask marks what a listener may have missed before its SUBSCRIBE, and whether it is to skip the
// retained messages that this may bring.
func (s *session) ask(l *listener, bringsRetained bool) {
	sessionLost := (s.mayHaveLost || l.interrupted) && !s.conn.resumed
	missedQoS0 := l.interrupted && (l.qos == 0 || l.sawQoS0.Load())
	if s.mayHaveLost || sessionLost || missedQoS0 {
		l.inbox.MissSome()
	}
	l.hasRetained = !sessionLost && (l.hasRetained || (bringsRetained && l.subscribed.Load()))
	l.askedOn, l.interrupted = s.conn, false
}

func (s *session) grant(sub subscription) {
	for _, l := range sub.listeners {
		if l.refused { // Messages were missed meanwhile.
			l.inbox.MissSome()
		}
		l.granted, l.refused = true, false
		l.subscribed.Store(true)
		l.inbox.SetConnected(true)
	}
}

func (s *session) refuse(sub subscription, reason error) {
	for _, l := range sub.listeners {
		if !l.refused {
			l.ctx.Reject(fmt.Errorf("the broker refused the subscription to %q, which is tried again: %w", sub.filter, reason))
		}
		l.granted, l.refused = false, true
		l.inbox.SetConnected(false)
	}
	s.retryAt = time.Now().Add(broker.SubscribeRetry)
	s.changed.Ring()
}

func (s *session) unsubscribe(filter string) {
	if s.dropping[filter] {
		return
	}
	s.dropping[filter] = true
	delete(s.inForce, filter)
	packetID := s.nextPacketID()
	s.conn.unsubscribe(packetID, filter)
	s.requests[packetID] = func(byte) {
		delete(s.dropping, filter)
		_, wantedAgain := s.inForce[filter]
		if !wantedAgain {
			delete(s.atBroker, filter)
		}
		s.changed.Ring()
	}
}

// answer takes in a SUBACK or an UNSUBACK.
func (s *session) answer(packetID uint16, code byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	then := s.requests[packetID]
	if then == nil {
		return
	}
	delete(s.requests, packetID)
	s.lastCopies = nil // No copy of an earlier message follows.
	then(code)
	s.probe(0)
	s.answered.Announce()
}

// subscribedAll reports whether the broker has answered for all of the service's instances.
func (s *session) subscribedAll() bool {
	unasked := func(l *listener) bool { return l.askedOn != s.conn }
	return s.complete && s.conn != nil && len(s.requests) == 0 && !slices.ContainsFunc(s.listeners, unasked)
}

// awaitSubscriptions waits until what is published reaches the listeners, and does not count as having
// waited unless there is a backlog.
func (s *session) awaitSubscriptions(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		done := len(s.listeners) == 0 || (s.subscribedAll() && s.backlog.probed)
		answered := s.answered.Next()
		s.mu.Unlock()
		if done {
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
	err := s.all.client.records.save(s.service, record{ClientID: s.clientID, Filters: filters})
	if err != nil {
		s.log.Warn("cannot record the session's filters; one that is removed while the module is down will stay at the broker", "error", err)
	}
}
