package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// sessionExpiry is how long the broker keeps messages for a service that is not connected.
	sessionExpiry = 7 * 24 * time.Hour
	// lingerTime is how long a connection outlasts its last listener, so that a restart or an apply
	// misses no QoS 0 message either.
	lingerTime = 2 * time.Second
	// endRetryPause follows a failed attempt to end a session.
	endRetryPause = 5 * time.Second
)

// session is one service's session at the broker, which outlasts connections, instances and processes.
//
// The connection's reader puts messages in its queue. While all of the service's instances of mqtt_in are
// there, they go on to their inboxes; each is acknowledged once the service has it.
type session struct {
	all      *sessions
	service  string
	clientID string
	log      hclog.Logger
	changed  wake.Bell // for tend
	hurry    wake.Bell // for stayConnected
	message  incoming  // the reader's
	stalled  atomic.Bool

	mu sync.Mutex
	members
	subscriptions
	queue
	router  router
	room    sync.Cond   // for the reader, while the queue is full
	conn    *connection // nil while there is none
	parting bool        // we are ending the connection
	trouble error       // why there is no connection, although the module has one
}

func newSession(all *sessions, service string, filters []string) *session {
	s := &session{
		all: all, service: service, clientID: all.names.ofService(service), changed: wake.New(), hurry: wake.New(),
		members: newMembers(), subscriptions: newSubscriptions(filters), queue: queue{window: minWindow},
	}
	s.log = all.client.log.With("service", service, "client_id", s.clientID)
	s.room.L = &s.mu
	return s
}

// tend connects while the service runs and keeps the broker's subscriptions up to date. It returns when
// ctx ends, or once it has ended the session of a service that no longer needs one.
func (s *session) tend(ctx context.Context) {
	stopAsking := inBackground(ctx, s.followService)
	defer stopAsking()
	var hangUp func() // nil while no connection is wanted
	for ctx.Err() == nil {
		var later <-chan time.Time
		state, since := s.state()
		switch {
		case state == running:
			if hangUp == nil {
				hangUp = s.dial(ctx)
			}
			later = s.subscribe()
			s.showStall()
		case state == changing:
		case state == stopped && hangUp != nil && time.Since(since) < lingerTime:
			later = time.After(lingerTime - time.Since(since))
		case hangUp != nil:
			hangUp()
			hangUp = nil
			continue
		case state == gone:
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

// inBackground runs work until stop, which waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var worker sync.WaitGroup
	worker.Go(func() { work(ctx) })
	return func() {
		cancel()
		worker.Wait()
	}
}

func (s *session) dial(ctx context.Context) (hangUp func()) {
	disconnect := inBackground(ctx, func(ctx context.Context) { s.all.client.stayConnected(ctx, s, s.hurry) })
	return func() {
		s.mu.Lock()
		s.parting = true
		s.room.Signal()
		s.mu.Unlock()
		disconnect()

		s.mu.Lock()
		defer s.mu.Unlock()
		s.parting, s.trouble = false, nil
		s.dropQueue()
	}
}

// end has the broker forget the session, and reports whether the module has forgotten it too.
func (s *session) end(ctx context.Context) bool {
	conn, _, err := s.all.client.connect(ctx, greeting{clientID: s.clientID, cleanStart: true})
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

// greeting never asks for a clean start, after which Mosquitto 2.0.11 would not keep the session across
// its own restart.
func (s *session) greeting() greeting {
	return greeting{clientID: s.clientID, expiry: sessionExpiry, onStall: s.setStalled}
}

// setStalled leaves the rest to tend, since the socket calls it with a lock held.
func (s *session) setStalled(stalled bool) {
	s.stalled.Store(stalled)
	s.changed.Ring()
}

// showStall has the listeners say that they are not connected while the broker is silent.
func (s *session) showStall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.listeners {
		if s.conn != nil && l.grantedOn == s.conn && !l.refused {
			l.inbox.SetConnected(!s.stalled.Load())
		}
	}
}

func (s *session) serve(ctx context.Context, conn *connection) (provoked bool, cause error) {
	s.log.Debug("connected to the broker", "resumed", conn.resumed)
	s.mu.Lock()
	s.conn, s.trouble = conn, nil
	s.recent.reconnect(conn.resumed)
	s.resetSubscriptions(conn.resumed)
	s.mu.Unlock()
	s.changed.Ring()

	cause = conn.run(ctx, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = nil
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
	s.robbed = s.robbed || errors.Is(cause, errTakenOver)
	for _, l := range s.listeners {
		l.inbox.SetConnected(false)
	}
}

func (s *session) handle(p packet) error {
	switch p.kind {
	case packets.PUBLISH:
		err := s.message.parse(p)
		if err == nil {
			s.receive(&s.message)
		}
		return err
	case packets.PUBREL:
		packetID, _, err := parseAck(p)
		if err == nil {
			s.reply(appendAck(nil, packets.PUBCOMP, packetID))
		}
		return err
	case packets.UNSUBACK:
		answer, err := unpack[*packets.Unsuback](p)
		if err == nil {
			s.answer(answer.PacketID, answer.Reasons)
		}
		return err
	default:
		answer, err := unpack[*packets.Suback](p)
		if err == nil {
			s.answer(answer.PacketID, answer.Reasons)
		}
		return err
	}
}

func (*session) idle() {}

func (s *session) reply(packed []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		s.conn.send(packed)
	}
}

// farewell gives up shared subscriptions of QoS 0, whose share of the messages a broker would drop.
func (s *session) farewell() (packed []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for filter, qos := range s.inForce {
		if qos == 0 && isShared(filter) {
			packed = append(packed, unsubscribePacket(s.nextPacketID(), filter)...)
		}
	}
	return append(packed, pack(&packets.Disconnect{Properties: &packets.Properties{}})...)
}
