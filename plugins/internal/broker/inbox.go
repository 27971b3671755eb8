package broker

import (
	"context"
	"sync"
	"time"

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
	// turnBytes is about the most that is emitted in one turn of the service.
	turnBytes = 256 << 10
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
	// Waited is when the outage began that the message has waited through, if any. [Inbox.Put] does not keep it.
	Waited time.Time
	// At is its own time, if the broker gives it one. Put does not keep that either.
	At time.Time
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
	link   *Link
	ctx    capsule.Context
	reader Reader
	ready  wake.Bell

	mu        sync.Mutex
	filling   load
	connected bool
	reported  bool // connected has been set

	// These are the service's.
	taken  load
	unread load // the rest of taken
}

// load is a run of events, whose topics and payloads lie in one buffer.
type load struct {
	events []event
	bytes  []byte
	calls  []func()
}

type eventKind uint8

const (
	messageEvent eventKind = iota
	callEvent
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

// Call has fn run on the service's goroutine, in its place among the messages. It is never dropped, so
// the caller bounds these. size is about how many bytes it gives to the reader.
func (in *Inbox) Call(size int, fn func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.filling.calls = append(in.filling.calls, fn)
	in.add(event{kind: callEvent, payloadSize: int32(size)})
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
	more := false
	turn := func() { more = in.emitSome() }
	for {
		select {
		case <-in.ready:
			more = false
			in.ctx.Do(turn)
			if more {
				in.ready.Ring()
			}
		case <-running.Done():
			return
		}
	}
}

// Empty emits all that has been put in. It is for the service's goroutine.
func (in *Inbox) Empty() {
	for more := true; more; {
		more = in.emitSome()
	}
}

// emitSome reports whether there may be more.
func (in *Inbox) emitSome() (more bool) {
	isRest := len(in.unread.events) > 0
	if !isRest {
		in.take()
	}
	l := &in.unread
	var m Message
	var messages uint64
	for size := 0; len(l.events) > 0 && size < turnBytes; l.events = l.events[1:] {
		e := &l.events[0]
		end := e.topicSize + e.payloadSize
		size += int(end)
		switch e.kind {
		case messageEvent:
			m = Message{Topic: l.bytes[:e.topicSize], Payload: l.bytes[e.topicSize:end], Cut: int(e.cut), Retained: e.retained}
			l.bytes = l.bytes[end:]
			in.reader.Read(&m)
			messages++
		case callEvent:
			call := l.calls[0]
			l.calls[0], l.calls = nil, l.calls[1:]
			call()
		case gapEvent:
			in.reader.Miss(e.gap)
		case connectedEvent, disconnectedEvent:
			in.reader.Flush()
			in.ctx.Output(ConnectedOutput).Emit(value.Bool(e.kind == connectedEvent))
		}
	}
	in.reader.Flush()
	in.link.Received.Add(messages)
	if len(l.events) == 0 && cap(in.taken.bytes)+cap(in.taken.events)*MessageOverhead > maxSpare {
		in.taken, in.unread = load{}, load{}
	}
	return isRest || len(l.events) > 0
}

// take exchanges the load that has been read for the one that has filled.
func (in *Inbox) take() {
	spare := load{events: in.taken.events[:0], bytes: in.taken.bytes[:0], calls: in.taken.calls[:0]}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.taken, in.unread, in.filling = in.filling, in.filling, spare
}
