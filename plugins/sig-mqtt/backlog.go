package main

import (
	"cmp"
	"fmt"
	"time"
)

// catchUpLimit is how long messages count as having waited, at most, once the broker answers.
const catchUpLimit = 10 * time.Second

// backlog is what the broker has queued for a session during an outage. MQTT does not mark its end. But
// while it lasts, the broker sends one more message for each that we acknowledge.
//
// The session's methods here need its lock, except those that a pong or a timer calls.
type backlog struct {
	open   bool      // its end has not been seen
	probed bool      // the broker has answered since it began
	length int       // so far
	since  time.Time // when the outage began; zero if there was none, or its messages no longer count as having waited
	limit  *time.Timer
}

// fallBehind is told of an outage that began at since, or of a start if that is zero.
func (s *session) fallBehind(since time.Time) {
	s.backlog.stopLimit()
	next := &backlog{open: true, length: len(s.unacknowledged), since: since}
	if s.backlog.open {
		next.length, next.since = s.backlog.length, cmp.Or(s.backlog.since, since)
	}
	s.backlog = next
	for _, l := range s.listeners {
		l.setBehind(true, next.since)
	}
	s.changed.Ring()
}

func (b *backlog) stopLimit() {
	if b.limit != nil {
		b.limit.Stop()
	}
}

// probe looks for the backlog's end, right after that many acknowledgements. It pings twice, since at
// QoS 2 the broker goes on only after a further exchange.
func (s *session) probe(acknowledged int) {
	b, conn := s.backlog, s.conn
	if !b.open || !s.subscribedAll() {
		return
	}
	before, refill := b.length, acknowledged
	if len(s.unacknowledged) == 0 {
		refill = max(refill, 1)
	}
	judge := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if b != s.backlog || !b.open || !s.subscribedAll() {
			return
		}
		if b.length-before < refill {
			b.open = false
			b.stopLimit()
			s.catchUp()
		} else if b.limit == nil {
			b.limit = time.AfterFunc(catchUpLimit, func() { s.giveUpOn(b) })
		}
		b.probed = true
		s.answered.Announce()
	}
	conn.ping(func() { conn.ping(judge) })
}

func (s *session) giveUpOn(b *backlog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b == s.backlog && b.open {
		s.catchUp()
	}
}

// catchUp tells the listeners that what follows is new. A broker drops what its queue has no room for, and says nothing.
func (s *session) catchUp() {
	s.backlog.since = time.Time{}
	size := s.all.brokerQueue
	overflowed := size > 0 && s.backlog.length >= size
	if overflowed {
		s.backlog.length = 0
		s.log.Warn(fmt.Sprintf("at least %d messages have waited at the broker, which may have dropped later ones; "+
			"raise its limit (Mosquitto's max_queued_messages), and set mqtt.broker_queue to that", size))
	}
	for _, l := range s.listeners {
		if overflowed && l.qos > 0 {
			l.inbox.MissSome()
		}
		l.setBehind(false, time.Time{})
	}
}
