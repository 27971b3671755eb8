package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
)

const (
	// maxInFlight also bounds how many messages are sent one by one after a broken connection.
	maxInFlight = 256
	// maxPacketID is low, so that a new process can release all that the last one may have left.
	maxPacketID = 2 * maxInFlight
)

// publisher is the connection that all instances of mqtt_out share. It receives no messages, so the
// broker's answers never wait behind those of a slow service.
//
// A sink enqueues a round of messages, pump launches them, and the broker's answer settles each. When the
// round is settled, the sink confirms it to the host.
type publisher struct {
	client *client
	// beforeUp is called on each new connection, before anything is published.
	beforeUp func(context.Context)
	// session is when the broker began the current one, in Unix nanoseconds; 0 if nobody knows.
	session atomic.Int64
	// stoodBy says that another host may have published meanwhile, which counts as a new session.
	stoodBy bool

	mu       sync.Mutex
	conn     *connection // nil while the broker is away
	waiting  []*outgoing // at most one round of each instance
	inFlight map[uint16]*outgoing
	unpinged []*outgoing // sent at QoS 0, and not yet followed by a pong
	alone    bool        // the one message on its way must have the connection to itself
	answered func()      // ends the socket's wait for inFlight
	lastID   uint16
	released bool // no message of QoS 2 is left at the broker from an earlier process
	serial   uint64
	suspects suspects
	packed   []byte
}

func newPublisher(c *client) *publisher {
	return &publisher{client: c, inFlight: map[uint16]*outgoing{}, suspects: suspects{}}
}

// outgoing is a message on its way to the broker.
type outgoing struct {
	sink.Item
	qos    byte
	retain bool
	round  *round
	index  int
	serial uint64

	packetID uint16
	resent   bool // the broker may have it, under packetID
	released bool // at QoS 2: the broker has it, and only the PUBREL is left
}

// round is the messages of one call of send.
type round struct {
	outcomes  []error
	open      int
	done      chan struct{}
	abandoned bool
}

func (m *outgoing) settle(outcome error) {
	if m.round.abandoned {
		return
	}
	m.round.outcomes[m.index] = outcome
	m.round.open--
	if m.round.open == 0 {
		close(m.round.done)
	}
}

// newInstance builds an instance of mqtt_out. Its Send waits through broken connections.
func (p *publisher) newInstance(ctx capsule.Context, properties capsule.Properties, config sink.Config) capsule.Capsule {
	qos, retain := byte(properties.Int("qos")), properties.Bool("retain")
	config.Send = func(running context.Context, items []sink.Item) []error {
		r := p.enqueue(items, qos, retain)
		select {
		case <-r.done:
		case <-running.Done():
			p.abandon(r)
		}
		return r.outcomes
	}
	if retain {
		return newRetainer(ctx, p, properties.String("topic"), config)
	}
	return sink.New(ctx, config)
}

func (p *publisher) enqueue(items []sink.Item, qos byte, retain bool) *round {
	r := &round{outcomes: slices.Repeat([]error{sink.ErrRetry}, len(items)), open: len(items), done: make(chan struct{})}
	messages := make([]outgoing, len(items))
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, item := range items {
		p.serial++
		messages[i] = outgoing{Item: item, qos: qos, retain: retain, round: r, index: i, serial: p.serial}
		p.waiting = append(p.waiting, &messages[i])
	}
	p.pump()
	return r
}

// abandon leaves what is not settled to the instance's successor, if it has one.
func (p *publisher) abandon(r *round) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.unpinged {
		if m.round == r {
			r.outcomes[m.index] = sink.ErrUnconfirmed
		}
	}
	r.abandoned = true
	p.waiting = slices.DeleteFunc(p.waiting, (*outgoing).obsolete)
}

// begun is true of a QoS 2 message that must be seen through, since the broker may hold its packet id.
func (m *outgoing) begun() bool { return m.qos == 2 && m.resent }

func (m *outgoing) obsolete() bool { return m.round.abandoned && !m.begun() }

// pump sends as much of what waits as the broker allows. Like the methods below, it needs the lock.
func (p *publisher) pump() {
	if p.conn == nil {
		return
	}
	unpinged := len(p.unpinged)
	for len(p.waiting) > 0 && p.hasRoomFor(p.waiting[0]) {
		m := p.waiting[0]
		p.waiting[0] = nil
		p.waiting = p.waiting[1:]
		err := p.check(m)
		if err != nil {
			m.settle(err)
		} else {
			p.launch(m)
		}
	}
	if len(p.packed) > 0 {
		p.conn.send(p.packed)
	}
	p.packed = p.packed[:0]
	if cap(p.packed) > maxSpare {
		p.packed = nil
	}
	if count := len(p.unpinged) - unpinged; count > 0 {
		p.conn.ping(func() { p.settlePinged(count) })
	}
	p.awaitAnswers(len(p.inFlight) > 0)
}

func (p *publisher) awaitAnswers(outstanding bool) {
	switch {
	case outstanding && p.answered == nil:
		p.answered = p.conn.socket.Await()
	case !outstanding && p.answered != nil:
		p.answered()
		p.answered = nil
	}
}

func (p *publisher) hasRoomFor(m *outgoing) bool {
	switch {
	case len(p.inFlight)+len(p.unpinged) == 0:
		return true
	case p.alone || p.goesAlone(m):
		return false
	default:
		return m.qos == 0 || len(p.inFlight) < min(p.conn.maxInFlight, maxInFlight)
	}
}

// goesAlone is for a message that may make the broker close the connection, which then shows that it did.
func (p *publisher) goesAlone(m *outgoing) bool { return m.resent || p.suspects.has(m.Address) }

// check refuses what has expired while it waited here, and what the broker would answer by closing the connection.
func (p *publisher) check(m *outgoing) error {
	size := len(m.Address) + len(m.Body) + publishOverhead
	switch {
	case m.released:
		return nil
	case !m.Expires.IsZero() && time.Now().After(m.Expires) && !m.begun():
		return errors.New("it has expired while the broker was away")
	case m.retain && !p.conn.retains:
		return errors.New("the broker does not retain messages; set retain to false")
	case size > p.conn.maxPacket:
		return fmt.Errorf("%d bytes are over the broker's limit of %d", size, p.conn.maxPacket)
	default:
		return p.suspects.ban(m.Address)
	}
}

func (p *publisher) launch(m *outgoing) {
	p.alone = p.goesAlone(m)
	m.qos = min(m.qos, p.conn.maxQoS)
	if m.qos == 0 {
		m.resent = false
		p.unpinged = append(p.unpinged, m)
	} else {
		if !m.resent {
			m.packetID = p.freeID()
		}
		p.inFlight[m.packetID] = m
	}
	if m.qos == 2 && !p.released { // The broker would take a message with such an id for a repeat.
		for id := range uint16(maxPacketID) {
			p.packed = appendAck(p.packed, packets.PUBREL, id+1)
		}
		p.released = true
	}
	if m.released {
		p.packed = appendAck(p.packed, packets.PUBREL, m.packetID)
	} else {
		p.packed = appendPublish(p.packed, m, p.conn.version)
	}
}

func (p *publisher) freeID() uint16 {
	for {
		p.lastID = p.lastID%maxPacketID + 1
		if p.inFlight[p.lastID] == nil {
			return p.lastID
		}
	}
}

// settlePinged settles the oldest messages of QoS 0. It takes the lock.
func (p *publisher) settlePinged(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.unpinged[:count] {
		p.suspects.clear(m.Address)
		m.settle(nil)
	}
	p.unpinged = slices.Delete(p.unpinged, 0, count)
	p.pump()
}

func (p *publisher) handle(_ *connection, answer packet) error {
	if answer.kind != packets.PUBACK && answer.kind != packets.PUBREC && answer.kind != packets.PUBCOMP {
		return errMalformed
	}
	packetID, code, err := parseAck(answer)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.inFlight[packetID]
	switch {
	case m == nil: // A broker may repeat an answer on a new connection.
	case m.released != (answer.kind == packets.PUBCOMP): // It is about an earlier message of that id.
	case answer.kind == packets.PUBREC && code < firstFailure:
		m.released = true
		p.packed = appendAck(p.packed, packets.PUBREL, packetID)
	default:
		delete(p.inFlight, packetID)
		p.suspects.clear(m.Address)
		m.settle(outcomeOf(answer.kind, code))
	}
	return nil
}

func (p *publisher) idle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pump()
}

func outcomeOf(kind, code byte) error {
	switch {
	case kind == packets.PUBCOMP || code < firstFailure:
		return nil
	case code == packets.PubackQuotaExceeded || code == packets.PubackPacketIdentifierInUse:
		return sink.ErrRetry
	default:
		return fmt.Errorf("the broker refused the message with code %#x: %s", code, (&packets.Puback{ReasonCode: code}).Reason())
	}
}

func (p *publisher) greeting() greeting {
	return greeting{clientID: p.client.ids.ofPublisher(), keep: true, onStall: p.client.link.SetStalled}
}

func (*publisher) farewell(*connection) {}

func (p *publisher) down(cause error) {
	p.stoodBy = p.stoodBy || errors.Is(cause, module.ErrNotActive)
	p.client.link.Down(cause)
}

func (p *publisher) serve(ctx context.Context, conn *connection) (provoked bool, cause error) {
	if !conn.resumed || p.stoodBy {
		p.stoodBy = false
		p.session.Store(conn.began.UnixNano())
		err := p.client.records.savePublisherSession(conn.began.UnixNano())
		if err != nil {
			p.client.log.Warn("cannot record the session; retained messages may be published again at the next start", "error", err)
		}
	}
	p.beforeUp(ctx)
	p.begin(conn)
	p.client.link.Up(conn.address)
	cause = conn.run(ctx, p)
	return p.end(cause), cause
}

func (p *publisher) begin(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !conn.resumed {
		p.released = true
		for _, m := range p.waiting {
			m.resent, m.released = false, false
		}
		p.waiting = slices.DeleteFunc(p.waiting, (*outgoing).obsolete)
	}
	p.conn = conn
	p.pump()
}

// end puts back what is to be sent again, and reports whether a message may have caused the end.
func (p *publisher) end(cause error) (provoked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unsettled := slices.AppendSeq(p.unpinged, maps.Values(p.inFlight))
	slices.SortFunc(unsettled, func(a, b *outgoing) int { return cmp.Compare(a.serial, b.serial) })
	p.awaitAnswers(false)
	p.conn, p.unpinged, p.packed = nil, nil, nil
	clear(p.inFlight)

	provoked = len(unsettled) > 0 && mayBeRefusal(cause)
	var again []*outgoing
	for _, m := range unsettled {
		var verdict error
		if provoked {
			verdict = p.suspects.blame(m.Address, cause, len(unsettled) == 1)
		}
		m.resent = true
		switch {
		case verdict != nil:
			m.settle(verdict)
		case m.qos == 0:
			m.settle(sink.ErrUnconfirmed)
		case !m.obsolete():
			again = append(again, m)
		}
	}
	p.waiting = append(again, p.waiting...)
	return provoked
}
