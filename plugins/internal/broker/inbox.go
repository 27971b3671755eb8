package broker

import (
	"context"
	"sync"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// BufferLimit bounds what waits for one capsule, or for the broker, in bytes.
	BufferLimit = 16 << 20
	// MessageOverhead is added to the size of each message, so that BufferLimit bounds their count too.
	MessageOverhead = 64
	// maxSpare is the largest buffer that an inbox keeps for reuse.
	maxSpare = 1 << 20
)

// ConnectedOutput says whether a source gets its broker's messages.
const ConnectedOutput = "connected"

// Message is one message of a broker. Whoever is given one must not keep its bytes.
type Message struct {
	Topic, Payload []byte
	// Cut counts the bytes at the end of a huge payload that were not read.
	Cut int
	// Retained marks a message that the broker had stored before the subscription began.
	Retained bool
}

// Size is what the message counts as in a buffer.
func (m *Message) Size() int { return len(m.Topic) + len(m.Payload) + MessageOverhead }

// Reader turns an inbox's messages into signals, on the service's goroutine.
type Reader interface {
	Read(m *Message)
	// Miss is called in the place of messages that did not get here.
	Miss(gap value.Gap)
	// Flush emits what has been read.
	Flush()
}

// Inbox carries a subscription's messages to the service's goroutine, so that a slow service holds
// up neither the connection nor other capsules. Any goroutine may put things in, and never waits.
type Inbox struct {
	// OnDelivery, if set before the first Put, is told on the service's goroutine how many more of the
	// messages that are owed the service has.
	OnDelivery func(count int)

	link   *Link
	ctx    capsule.Context
	reader Reader
	ready  wake.Bell

	mu        sync.Mutex
	filling   load
	connected bool
	reported  bool // connected has been set

	spare load // the service's
}

// load is a run of events, whose topics and payloads lie in one buffer.
type load struct {
	events []event
	bytes  []byte
	owed   int
}

type eventKind uint8

const (
	messageEvent eventKind = iota
	gapEvent
	connectedEvent
	disconnectedEvent
)

type event struct {
	kind                   eventKind
	retained               bool
	topicSize, payloadSize int32
	cut                    int32
	gap                    value.Gap
}

// NewInbox returns the inbox of an instance. Its type must have the output [ConnectedOutput].
func (l *Link) NewInbox(ctx capsule.Context, reader Reader) *Inbox {
	in := &Inbox{link: l, ctx: ctx, reader: reader, ready: wake.New()}
	ctx.Go(in.pump)
	ctx.After(StartWait, func() { // A broker that does not even refuse is not connected either.
		in.mu.Lock()
		defer in.mu.Unlock()
		in.setConnected(in.connected)
	})
	return in
}

// Put adds a copy of a message. If there is no room, a gap takes its place.
func (in *Inbox) Put(m *Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.filling.bytes)+len(in.filling.events)*MessageOverhead >= BufferLimit {
		in.addGap(value.Gap{Count: 1})
	} else {
		in.addMessage(m)
	}
}

// PutOwed adds a copy of a message for which the broker awaits an acknowledgement. It is never
// dropped, so the caller bounds how many it has put that OnDelivery has not yet counted.
func (in *Inbox) PutOwed(m *Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.addMessage(m)
	in.filling.owed++
}

// Miss records that messages are missing here.
func (in *Inbox) Miss(gap value.Gap) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.addGap(gap)
}

// MissSome records that messages may be missing here, and nobody can count them.
func (in *Inbox) MissSome() { in.Miss(value.Gap{Count: 1, Inexact: true}) }

// SetConnected has the state emitted, if it is the first or a change.
func (in *Inbox) SetConnected(connected bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.setConnected(connected)
}

func (in *Inbox) setConnected(connected bool) {
	if in.reported && connected == in.connected {
		return
	}
	in.connected, in.reported = connected, true
	if connected {
		in.add(event{kind: connectedEvent})
	} else {
		in.add(event{kind: disconnectedEvent})
	}
}

func (in *Inbox) addMessage(m *Message) {
	in.filling.bytes = append(append(in.filling.bytes, m.Topic...), m.Payload...)
	in.add(event{retained: m.Retained, topicSize: int32(len(m.Topic)), payloadSize: int32(len(m.Payload)), cut: int32(m.Cut)})
}

func (in *Inbox) addGap(gap value.Gap) {
	last := len(in.filling.events) - 1
	if last >= 0 && in.filling.events[last].kind == gapEvent && in.filling.events[last].gap.Inexact == gap.Inexact {
		in.filling.events[last].gap = in.filling.events[last].gap.Plus(gap)
		return
	}
	in.add(event{kind: gapEvent, gap: gap})
}

func (in *Inbox) add(e event) {
	in.filling.events = append(in.filling.events, e)
	if len(in.filling.events) == 1 {
		in.ready.Ring()
	}
}

func (in *Inbox) pump(running context.Context) {
	var flood Flood
	empty := func() { flood.Count += in.Empty() }
	for {
		select {
		case <-in.ready:
			in.ctx.Do(empty)
			flood.Gather()
		case <-running.Done():
			return
		}
	}
}

// Empty emits all that has been put in, and returns how many of those messages nobody waits for.
// It is for the service's goroutine.
func (in *Inbox) Empty() (unawaited int) {
	in.mu.Lock()
	taken := in.filling
	in.filling = in.spare
	in.mu.Unlock()

	messages := in.emit(taken)
	in.link.Received.Add(uint64(messages))
	in.spare = load{}
	if cap(taken.bytes)+cap(taken.events)*MessageOverhead <= maxSpare {
		in.spare = load{events: taken.events[:0], bytes: taken.bytes[:0]}
	}
	if taken.owed == 0 {
		return messages
	}
	owed := taken.owed
	in.ctx.AfterDelivery(func() { in.OnDelivery(owed) })
	return 0
}

func (in *Inbox) emit(l load) (messages int) {
	var m Message
	for _, e := range l.events {
		switch e.kind {
		case messageEvent:
			end := e.topicSize + e.payloadSize
			m = Message{Topic: l.bytes[:e.topicSize], Payload: l.bytes[e.topicSize:end], Cut: int(e.cut), Retained: e.retained}
			l.bytes = l.bytes[end:]
			in.reader.Read(&m)
			messages++
		case gapEvent:
			in.reader.Miss(e.gap)
		case connectedEvent, disconnectedEvent:
			in.reader.Flush()
			in.ctx.Output(ConnectedOutput).Emit(value.Bool(e.kind == connectedEvent))
		}
	}
	in.reader.Flush()
	return messages
}
