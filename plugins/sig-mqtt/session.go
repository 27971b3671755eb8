package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// sessionExpiry is how long the broker is asked to keep a session that has no connection.
	sessionExpiry = 7 * 24 * time.Hour
	// lingerTime is how long a connection outlasts its last listener, so that a restart or an apply
	// misses no QoS 0 message either.
	lingerTime = 2 * time.Second
	// endRetryPause follows a failed attempt to end a session.
	endRetryPause = 5 * time.Second
)

// session is one service's session at the broker, which outlasts connections, instances and processes.
// This file is its life; delivery.go has a message's way through it.
type session struct {
	all      *sessions
	service  string
	clientID string
	log      hclog.Logger
	changed  wake.Bell // for maintain
	retry    wake.Bell // for stayConnected
	message  incoming  // the reader's
	stalled  atomic.Bool

	mu sync.Mutex
	// The instances come and go one by one, and a message that is routed while one is missing would be lost to it.
	expected  []string // the service's instances of mqtt_in, as the host has said
	listeners []*listener
	complete  bool // the listeners are just those expected
	lastLeave time.Time

	subscriptions
	queue
	backlog *backlog
	room    sync.Cond   // for the reader, while the queue is full
	conn    *connection // nil while there is none
	silent  bool        // the listeners know that it has stalled
	parting bool        // we are ending the connection
	trouble error       // why there is no connection, although the module has one
}

type phase int

const (
	running  phase = iota
	changing       // some of the listeners are there
	stopped
	gone // the host has no such service, or it has no mqtt_in
)

func newSession(all *sessions, service string, filters []string) *session {
	s := &session{
		all: all, service: service, clientID: all.client.ids.ofService(service), changed: wake.New(), retry: wake.New(),
		expected: all.expected[service], subscriptions: newSubscriptions(filters), queue: queue{serial: 1}, backlog: &backlog{},
	}
	s.log = all.client.log.With("service", service, "client_id", s.clientID)
	s.room.L = &s.mu
	return s
}

func (s *session) phase() (now phase, lastLeave time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.complete:
		now = running
	case len(s.listeners) > 0:
		now = changing
	case len(s.expected) > 0:
		now = stopped
	default:
		now = gone
	}
	return now, s.lastLeave
}

func (s *session) expect(instances []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(instances, s.expected) {
		s.expected = instances
		s.regroup()
	}
}

// join is for the listener's own goroutine.
func (s *session) join(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
	connected := s.conn != nil && !s.parting
	l.interrupted = l.subscribed.Load() && !connected
	l.offset.date(s.serial)
	if !connected || s.backlog.open || !l.outage.IsZero() {
		s.fallBehind(l.outage)
	} else {
		l.setBehind(false, time.Time{})
	}
	if !connected && !s.all.client.link.IsUp() {
		l.inbox.SetConnected(false)
	}
	s.regroup()
}

func (s *session) leave(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.Index(s.listeners, l); at >= 0 {
		s.listeners, s.lastLeave = slices.Delete(s.listeners, at, at+1), time.Now()
		s.regroup()
	}
}

// regroup needs the lock.
func (s *session) regroup() {
	var names []string
	for _, l := range s.listeners {
		names = append(names, l.ctx.Instance())
	}
	slices.Sort(names)
	s.complete = len(names) > 0 && slices.Equal(names, s.expected)
	s.route()
	s.changed.Ring()
}

// maintain connects while the service runs and keeps the broker's subscriptions up to date. It returns when
// ctx ends, or once it has ended the session of a service that no longer needs one.
func (s *session) maintain(ctx context.Context) {
	var hangUp func() // nil while no connection is wanted
	for ctx.Err() == nil {
		var later <-chan time.Time
		phase, lastLeave := s.phase()
		switch {
		case phase == running:
			if hangUp == nil {
				hangUp = s.dial(ctx)
			}
			s.showStall()
			later = s.subscribe()
		case phase == changing:
		case phase == stopped && hangUp != nil && time.Since(lastLeave) < lingerTime:
			later = time.After(lingerTime - time.Since(lastLeave))
		case hangUp != nil:
			hangUp()
			hangUp = nil
			continue
		case phase == gone:
			ended := s.end(ctx)
			if ended {
				return
			}
			later = time.After(endRetryPause)
		}
		select {
		case <-s.changed:
		case <-later:
		case <-ctx.Done():
		}
	}
	if hangUp != nil {
		hangUp()
	}
}

func (s *session) dial(ctx context.Context) (hangUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	var connecting sync.WaitGroup
	connecting.Go(func() { s.all.client.stayConnected(ctx, s, s.retry) })
	return func() {
		s.mu.Lock()
		s.parting = true
		s.room.Signal()
		s.mu.Unlock()
		cancel()
		connecting.Wait()

		s.mu.Lock()
		defer s.mu.Unlock()
		s.parting, s.trouble = false, nil
		s.dropQueue()
	}
}

// end has the broker forget the session, and reports whether the module has forgotten it too.
func (s *session) end(ctx context.Context) bool {
	conn, _, err := s.all.client.connect(ctx, greeting{clientID: s.clientID})
	if err != nil {
		s.log.Debug("cannot end the session yet", "error", err)
		return false
	}
	over, cancel := context.WithCancel(ctx)
	cancel()
	_ = conn.run(over, s) // It only takes its leave.
	conn.close()
	s.log.Info("ended the session of a service that no longer needs one")

	s.mu.Lock()
	clear(s.atBroker)
	s.mu.Unlock()
	s.record()
	return s.all.remove(s)
}

func (s *session) greeting() greeting {
	onStall := func(stalled bool) { // It leaves the rest to maintain, since the socket holds a lock.
		s.stalled.Store(stalled)
		s.changed.Ring()
	}
	return greeting{clientID: s.clientID, keep: true, onStall: onStall}
}

// showStall has the listeners say that they are not connected while the broker is silent.
func (s *session) showStall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	silent := s.stalled.Load()
	if silent == s.silent {
		return
	}
	s.silent = silent
	if silent {
		s.fallBehind(time.Now())
	}
	for _, l := range s.listeners {
		l.inbox.SetConnected(l.granted && !silent)
	}
}

func (s *session) serve(ctx context.Context, conn *connection) (provoked bool, cause error) {
	s.log.Debug("connected to the broker", "resumed", conn.resumed)
	s.mu.Lock()
	s.conn, s.trouble = conn, nil
	s.acknowledged, s.settling, s.settlingSince = s.serial, s.serial, time.Now()
	if !conn.resumed {
		s.settled = s.serial
	}
	s.resetSubscriptions(conn.resumed)
	s.mu.Unlock()
	s.changed.Ring()

	cause = conn.run(ctx, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = nil
	for _, l := range s.listeners {
		l.interrupted, l.granted = l.interrupted || l.granted, false
	}
	s.fallBehind(time.Now())
	s.backlog.length = max(s.backlog.length-len(s.unacknowledged), 0) // Those come again.
	provoked = len(s.unanswered) > 0 && mayBeRefusal(cause)
	if provoked {
		_ = s.suspects.blame(s.unanswered[0], cause, true) // It is refused once it is banned.
	}
	return provoked, cause
}

func (s *session) down(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	level := hclog.Debug
	// A closed connection, or a broker that is away, is as a rule told of by the link.
	if !errors.Is(cause, errClosed) && s.all.client.link.IsUp() {
		if s.trouble == nil {
			level = hclog.Warn
		}
		s.trouble = cause
	}
	s.log.Log(level, "the service has no connection to the broker; retrying", "error", cause)
	s.mayHaveLost = s.mayHaveLost || errors.Is(cause, errTakenOver)
	for _, l := range s.listeners {
		l.inbox.SetConnected(false)
	}
}

func (s *session) handle(conn *connection, p packet) error {
	if p.kind == packets.PUBLISH {
		err := s.message.parse(p, conn.version)
		if err == nil {
			s.receive(&s.message)
		}
		return err
	}
	packetID, code, err := parseAck(p)
	switch {
	case err != nil:
		return err
	case p.kind == packets.PUBREL:
		conn.send(appendAck(nil, packets.PUBCOMP, packetID))
	case p.kind == packets.SUBACK || p.kind == packets.UNSUBACK:
		s.answer(packetID, code)
	default:
		return errMalformed
	}
	return nil
}

func (*session) idle() {}

// farewell gives up shared subscriptions of QoS 0, whose share of the messages a broker would drop.
func (s *session) farewell(conn *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for filter, qos := range s.inForce {
		if qos == 0 && isShared(filter) {
			conn.unsubscribe(s.nextPacketID(), filter)
		}
	}
}
