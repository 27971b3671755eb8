package broker

import (
	"context"
	"slices"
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
	// maxSpare is the largest load that is kept for reuse.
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
	waiting   []*load // oldest first
	held      int     // the cost of them all
	connected bool
	reported  bool // connected has been set
}

// load is the events of one turn, whose topics and payloads lie in one buffer.
type load struct {
	events []event
	bytes  []byte
	calls  []func()
	size   int // of what it gives to the reader
}

var loads = sync.Pool{New: func() any { return new(load) }}

// cost is what it counts as against [BufferLimit].
func (l *load) cost() int { return len(l.bytes) + len(l.events)*MessageOverhead }

func (l *load) recycle() {
	if cap(l.bytes)+cap(l.events)*MessageOverhead <= maxSpare {
		clear(l.calls)
		*l = load{events: l.events[:0], bytes: l.bytes[:0], calls: l.calls[:0]}
		loads.Put(l)
	}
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
	if in.held >= BufferLimit {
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
	l := in.add(event{kind: callEvent, payloadSize: int32(size)})
	l.calls = append(l.calls, fn)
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
	l := in.add(event{retained: m.Retained, topicSize: int32(len(m.Topic)), payloadSize: int32(len(m.Payload)), cut: int32(m.Cut)})
	l.bytes = append(append(l.bytes, m.Topic...), m.Payload...)
	in.held += len(m.Topic) + len(m.Payload)
}

func (in *Inbox) addGap(gap value.Gap) {
	if len(in.waiting) > 0 {
		events := in.waiting[len(in.waiting)-1].events
		last := &events[len(events)-1]
		if last.kind == gapEvent && last.gap.Inexact == gap.Inexact {
			last.gap = last.gap.Plus(gap)
			return
		}
	}
	in.add(event{kind: gapEvent, gap: gap})
}

// add returns the load that the event has gone into.
func (in *Inbox) add(e event) *load {
	if len(in.waiting) == 0 {
		in.ready.Ring()
	}
	if len(in.waiting) == 0 || in.waiting[len(in.waiting)-1].size >= turnBytes {
		in.waiting = append(in.waiting, loads.Get().(*load))
	}
	l := in.waiting[len(in.waiting)-1]
	l.events = append(l.events, e)
	l.size += int(e.topicSize + e.payloadSize)
	in.held += MessageOverhead
	return l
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
	for {
		more := in.emitSome()
		if !more {
			return
		}
	}
}

// emitSome emits one load, and reports whether more was waiting.
func (in *Inbox) emitSome() (more bool) {
	l, more := in.take()
	if l == nil {
		return false
	}
	bytes, calls := l.bytes, l.calls
	var m Message
	var messages uint64
	for i := range l.events {
		switch e := &l.events[i]; e.kind {
		case messageEvent:
			end := e.topicSize + e.payloadSize
			m = Message{Topic: bytes[:e.topicSize], Payload: bytes[e.topicSize:end], Cut: int(e.cut), Retained: e.retained}
			bytes = bytes[end:]
			in.reader.Read(&m)
			messages++
		case callEvent:
			calls[0]()
			calls = calls[1:]
		case gapEvent:
			in.reader.Miss(e.gap)
		case connectedEvent, disconnectedEvent:
			in.reader.Flush()
			in.ctx.Output(ConnectedOutput).Emit(value.Bool(e.kind == connectedEvent))
		}
	}
	in.reader.Flush()
	in.link.Received.Add(messages)
	l.recycle()
	return more
}

// take returns the oldest load, or nil if there is none.
func (in *Inbox) take() (l *load, more bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.waiting) == 0 {
		return nil, false
	}
	l = in.waiting[0]
	in.waiting = slices.Delete(in.waiting, 0, 1)
	in.held -= l.cost()
	return l, len(in.waiting) > 0
}
