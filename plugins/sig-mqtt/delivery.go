package main

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
)

// A message's way in:
//
//	receive      the connection's reader queues it
//	route        it goes to the inbox of each listener that wants it, once all of them are there
//	listener     emits it, unless its offset shows a repeat
//	committed    the host has it for good
//	acknowledge  the broker is told, in the order of arrival
//
// Methods here that do not take the session's lock need it.

const (
	// With this many messages, or bytes, unacknowledged, the host is asked to commit at once. A broker
	// may send no more than 20 ahead.
	hurryCount = 10
	hurryBytes = broker.BufferLimit / 4
	// An acknowledgement has surely arrived once this many more have been sent, or the connection has lasted that much longer.
	settleCount = 4096
	settleTime  = time.Minute
)

// queue is the part of a session that holds messages until they are committed.
type queue struct {
	unrouted       []*delivery
	unacknowledged []*delivery
	bytes          int    // of both
	serial         uint64 // of the last message
	acknowledged   uint64 // the serial of the last that has been, or that came before this connection
	// The broker will not repeat the messages up to the serial settled. Those up to settling have been waiting for that.
	settled, settling uint64
	settlingSince     time.Time
	// The last message, and the subscriptions that copies of it have come for.
	lastHash   uint64
	lastCopies []int
}

// delivery is a message that has to wait, or to be acknowledged.
type delivery struct {
	incoming
	conn    *connection // where it came from; only there does its acknowledgement count
	serial  uint64
	settled uint64 // the session's, when it came

	// The session's lock guards these.
	routed   bool
	returned bool // a listener has ended before it was committed
	holders  int  // the listeners that have yet to commit it
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// hashOf is the same in every process, since it is kept in offsets.
func hashOf(m *broker.Message) uint64 {
	return uint64(crc32.Checksum(m.Topic, castagnoli))<<32 | uint64(crc32.Checksum(m.Payload, castagnoli))
}

// receive waits while the queue is full, so that the rest stays at the broker.
func (s *session) receive(m *incoming) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.earlier = s.earlierCopies(m)
	if m.qos == 0 && s.complete { // Nothing is unrouted then.
		s.pass(m)
		return
	}
	for s.bytes >= broker.BufferLimit && !s.parting {
		s.room.Wait()
	}
	if s.parting {
		return
	}
	s.settle()
	s.serial++
	d := &delivery{incoming: m.clone(), conn: s.conn, serial: s.serial, settled: s.settled}
	s.bytes += d.Size()
	s.unrouted = append(s.unrouted, d)
	if d.qos > 0 {
		s.unacknowledged = append(s.unacknowledged, d)
		s.backlog.length++
	}
	s.route()
}

// earlierCopies returns the subscriptions for which this message has just come already. Where filters
// overlap, a broker may send a copy for each, one after another.
func (s *session) earlierCopies(m *incoming) []int {
	if len(s.atBroker) < 2 || len(m.subscriptions) == 0 {
		return nil
	}
	hash := hashOf(&m.Message)
	isCopy := hash == s.lastHash && !slices.Contains(s.lastCopies, m.subscriptions[0])
	if !isCopy {
		s.lastCopies = s.lastCopies[:0]
	}
	s.lastCopies = slices.DeleteFunc(s.lastCopies, s.isUnsubscribed) // Those have been queued for long.
	earlier := s.lastCopies
	s.lastHash, s.lastCopies = hash, append(s.lastCopies, m.subscriptions...)
	return earlier
}

func (s *session) route() {
	if !s.complete {
		return
	}
	for _, d := range s.unrouted {
		if d.qos == 0 {
			s.pass(&d.incoming)
			s.bytes -= d.Size()
		} else {
			s.hand(d)
		}
	}
	clear(s.unrouted)
	s.unrouted = s.unrouted[:0]
	s.acknowledge()
}

// pass routes a message of QoS 0, which nobody waits for.
func (s *session) pass(m *incoming) {
	for _, l := range s.listeners {
		if s.isFor(l, m) {
			l.sawQoS0.Store(true)
			l.inbox.Put(&m.Message)
		}
	}
}

// hand routes a message that is to be acknowledged.
func (s *session) hand(d *delivery) {
	d.routed = true
	mayBeRepeat := d.duplicate || d.returned
	for _, l := range s.listeners {
		if s.isFor(l, &d.incoming) {
			d.holders++
			l.held = append(l.held, d)
			l.inbox.Call(d.Size(), func() { l.take(d, mayBeRepeat) })
		}
	}
	if d.holders == 0 && s.urgent() { // It waits for those before it, whose listeners have not heard of it.
		s.listeners[0].ctx.Hurry()
	}
}

// isFor goes by the subscriptions that a message names, and by its topic if it names none.
func (s *session) isFor(l *listener, m *incoming) bool {
	own := len(m.subscriptions) == 0 || slices.Contains(m.subscriptions, l.id)
	switch {
	case m.Retained:
		return own && l.retained && (!l.hasRetained || m.duplicate) && matches(l.filter, m.Topic)
	case !l.switching:
		return own && matches(l.filter, m.Topic)
	}
	// Until its own subscription brings a message, it takes what the broker has queued for the filters
	// before it. So none is lost when a filter is edited, and none counts twice.
	l.switching = !own
	isFormer := func(id int) bool { return id == l.formerID || !s.hasListener(id) }
	wanted := own || slices.ContainsFunc(m.subscriptions, isFormer)
	return wanted && !slices.ContainsFunc(m.earlier, isFormer) && matches(l.filter, m.Topic)
}

func (s *session) hasListener(subscription int) bool {
	return slices.ContainsFunc(s.listeners, func(l *listener) bool { return l.id == subscription })
}

// urgent reports whether the broker may be waiting for acknowledgements.
func (s *session) urgent() bool {
	few := hurryCount
	if s.conn != nil {
		few = min(few, s.conn.maxInFlight) // It tends to send no more ahead than it takes.
	}
	return len(s.unacknowledged) >= few || s.bytes >= hurryBytes || s.backlog.open
}

// committed is told that the host has that many more of a listener's messages.
func (s *session) committed(l *listener, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range l.held[:count] {
		d.holders--
	}
	l.held = slices.Delete(l.held, 0, count)
	s.acknowledge()
}

// takeBack routes again what a listener that has ended still holds. Those who have had it know by their offsets.
func (s *session) takeBack(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range l.held {
		d.holders--
		if d.routed {
			s.unrouted = append(s.unrouted, d)
		}
		d.routed, d.returned = false, true
	}
	l.held = nil
	slices.SortFunc(s.unrouted, func(a, b *delivery) int { return cmp.Compare(a.serial, b.serial) })
	s.route()
}

func (s *session) acknowledge() {
	var acks []byte
	count := 0
	for len(s.unacknowledged) > 0 && s.unacknowledged[0].routed && s.unacknowledged[0].holders == 0 {
		d := s.unacknowledged[0]
		s.unacknowledged[0] = nil
		s.unacknowledged = s.unacknowledged[1:]
		s.bytes -= d.Size()
		if d.conn != s.conn { // The broker repeats it, and that copy is acknowledged.
			continue
		}
		kind := packets.PUBACK
		if d.qos == 2 {
			kind = packets.PUBREC
		}
		acks = appendAck(acks, kind, d.packetID)
		count, s.acknowledged = count+1, d.serial
	}
	s.room.Signal()
	if count > 0 {
		s.conn.send(acks)
		s.probe(count)
	}
}

func (s *session) settle() {
	if s.acknowledged-s.settling >= settleCount || time.Since(s.settlingSince) >= settleTime {
		s.settled, s.settling, s.settlingSince = s.settling, s.acknowledged, time.Now()
	}
}

// dropQueue leaves the messages of a stopped service to the broker.
func (s *session) dropQueue() {
	for _, d := range s.unrouted {
		d.routed = true
		if d.qos == 0 {
			s.bytes -= d.Size()
		}
	}
	s.unrouted = nil
	s.acknowledge()
}
