package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/value"
)

// The window is how many QoS 1 and 2 messages may be on their way to the service. It follows the
// service's speed, so that a stop has time for all of them. The others stay unacknowledged.
const (
	minWindow   = 16
	windowTime  = 200 * time.Millisecond
	windowBytes = 1 << 20
)

// queue is the part of a session that holds messages until the service has them.
type queue struct {
	unrouted       []*delivery
	unacknowledged []*delivery // in the order of arrival, which is that of the acknowledgements too
	bytes          int         // of both
	window         int
	onWay          int // routed, and not yet with the service
	onWayBytes     int
	received       uint64
	recent         recent
	acks           []byte
}

// delivery is a message that has to wait, or to be acknowledged.
type delivery struct {
	incoming
	conn     *connection // where it came from; only there does its acknowledgement count
	routedAt time.Time
	owing    int  // listeners
	returned bool // one of them ended before the service had it
	done     bool
}

func newDelivery(m *incoming, conn *connection) *delivery {
	d := &delivery{incoming: *m, conn: conn}
	both := append(append(make([]byte, 0, len(m.Topic)+len(m.Payload)), m.Topic...), m.Payload...)
	d.Topic, d.Payload, d.subscriptions = both[:len(m.Topic)], both[len(m.Topic):], slices.Clone(m.subscriptions)
	return d
}

// receive takes a message from the connection's reader. While the queue is full it waits, so that
// the rest stays at the broker.
func (s *session) receive(m *incoming) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received++
	m.serial = s.received
	if m.qos == 0 && s.complete && len(s.unrouted) == 0 {
		s.pass(m)
		return
	}
	if m.qos == 0 && s.complete && s.bytes >= broker.BufferLimit {
		s.drop(m) // If it waited at the broker, that would drop it uncounted.
		return
	}
	for s.bytes >= broker.BufferLimit && !s.parting {
		s.room.Wait()
	}
	if s.parting {
		return
	}

	d := newDelivery(m, s.conn)
	s.bytes += d.Size()
	if m.qos > 0 {
		s.unacknowledged = append(s.unacknowledged, d)
		d.done = s.recent.add(m) // A repeat only waits for its turn to be acknowledged.
	}
	if !d.done {
		s.unrouted = append(s.unrouted, d)
	}
	s.advance()
}

// pass hands on a QoS 0 message. Like the other methods here that do not take the lock, it needs it.
func (s *session) pass(m *incoming) {
	for _, l := range s.router.route(m) {
		l.inbox.Put(&m.Message)
	}
}

func (s *session) drop(m *incoming) {
	for _, l := range s.router.route(m) {
		l.inbox.Miss(value.Gap{Count: 1})
	}
}

// advance routes what the window allows, and acknowledges what the service has.
func (s *session) advance() {
	for s.complete && len(s.unrouted) > 0 {
		d := s.unrouted[0]
		if d.qos > 0 && (s.onWay >= s.window || s.onWayBytes >= windowBytes) {
			break
		}
		s.unrouted[0] = nil
		s.unrouted = s.unrouted[1:]
		s.dispatch(d)
	}
	s.acknowledge()
	s.room.Signal()
}

func (s *session) dispatch(d *delivery) {
	if d.qos == 0 {
		s.pass(&d.incoming)
		s.bytes -= d.Size()
		return
	}
	listeners := s.router.route(&d.incoming)
	if len(listeners) == 0 {
		d.done = true
		return
	}
	d.routedAt, d.owing = time.Now(), len(listeners)
	s.onWay++
	s.onWayBytes += d.Size()
	for _, l := range listeners {
		l.owed = append(l.owed, d)
		l.inbox.PutOwed(&d.Message)
	}
}

func (s *session) acknowledge() {
	s.acks = s.acks[:0]
	for len(s.unacknowledged) > 0 && s.unacknowledged[0].done {
		d := s.unacknowledged[0]
		s.unacknowledged[0] = nil
		s.unacknowledged = s.unacknowledged[1:]
		s.bytes -= d.Size()
		switch {
		case d.conn != s.conn: // The broker sends it again, and that copy is acknowledged.
		case d.qos == 1:
			s.acks = appendAck(s.acks, packets.PUBACK, d.packetID)
		default:
			s.acks = appendAck(s.acks, packets.PUBREC, d.packetID)
		}
	}
	if len(s.acks) > 0 {
		s.conn.send(s.acks)
	}
}

// delivered is told that the service has that many more of a listener's messages.
func (s *session) delivered(l *listener, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(l.owed[0].routedAt) > windowTime {
		s.window = max(s.window/2, minWindow)
	} else if s.onWay >= s.window {
		s.window = min(s.window*2, maxUnacknowledged)
	}
	s.release(l.owed[:count])
	l.owed = slices.Delete(l.owed, 0, count)
}

// takeBack is for a listener that has ended. What never reached the service is routed again.
func (s *session) takeBack(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range l.owed {
		d.returned = true
	}
	s.release(l.owed)
	l.owed = nil
}

func (s *session) release(deliveries []*delivery) {
	var again []*delivery
	for _, d := range deliveries {
		d.owing--
		if d.owing > 0 {
			continue
		}
		s.onWay--
		s.onWayBytes -= d.Size()
		if d.returned {
			again = append(again, d)
		}
		d.done, d.returned = !d.returned, false
	}
	if len(again) > 0 {
		s.unrouted = append(again, s.unrouted...)
		slices.SortFunc(s.unrouted, func(a, b *delivery) int { return cmp.Compare(a.serial, b.serial) })
	}
	s.advance()
}

// dropQueue leaves the messages of a stopped service to the broker.
func (s *session) dropQueue() {
	for _, d := range s.unrouted {
		if d.qos == 0 {
			s.bytes -= d.Size()
		} else {
			s.recent.forget(d.packetID)
			d.done = true
		}
	}
	s.unrouted, s.window = nil, minWindow
	s.acknowledge()
}
