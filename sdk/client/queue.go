package client

import (
	"cmp"
	"context"
	"sync"

	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	defaultQueueSignals = 1 << 18
	defaultQueueBytes   = 16 << 20
	// spareEvents is what each terminal of a pattern may add to a full queue, so that a rare signal
	// survives beside a flood.
	spareEvents = 16
	// unpackedAtOnce is about how many signals of frames the consumer gets in one call.
	unpackedAtOnce = 1024
)

// queue lies between a connection's reader, which never waits, and a subscription's consumer.
type queue struct {
	maxEntries, maxBytes int
	// keepsFrames lets a packed frame wait as one entry, unless the caller has bounded the signals.
	keepsFrames bool
	arrived     wake.Bell

	mu      sync.Mutex
	waiting contents
	// What came while the queue was full: the spare events that each terminal has used, and one gap of
	// each kind for the rest. Those gaps follow all that waits.
	spent    map[string]int
	overflow []Event
	places   map[gapKind]int // in overflow
	err      error

	// The consumer owns these.
	taken    contents
	served   int // of the taken events
	unpacked []Event
}

// contents is events and frames, in order.
type contents struct {
	events []Event
	frames []queuedFrame
	// signals counts the events, and the signals in the frames.
	signals, bytes int
}

type queuedFrame struct {
	packedFrame
	// at is the number of events before it.
	at int
}

// gapKind is what gaps must have in common to become one.
type gapKind struct {
	terminal string
	gap      Gap
}

func kindOf(gap *Event) gapKind { return gapKind{gap.Terminal, gap.Gap} }

// newQueue takes 0 for a default.
func newQueue(maxSignals, maxBytes int) *queue {
	return &queue{
		maxEntries: cmp.Or(maxSignals, defaultQueueSignals), maxBytes: cmp.Or(maxBytes, defaultQueueBytes), keepsFrames: maxSignals == 0,
		arrived: wake.New(), spent: map[string]int{}, places: map[gapKind]int{},
	}
}

// fill returns the share of the limits that is used. The caller holds the lock.
func (q *queue) fill() float64 {
	entries := len(q.waiting.events) + len(q.waiting.frames)
	return max(float64(entries)/float64(q.maxEntries), float64(q.waiting.bytes)/float64(q.maxBytes))
}

func (q *queue) full() bool {
	return len(q.waiting.events)+len(q.waiting.frames) >= q.maxEntries || q.waiting.bytes >= q.maxBytes
}

// push copies events to the end, and counts the signals that find no room.
func (q *queue) push(events []Event) {
	q.mu.Lock()
	for i := range events {
		event := &events[i]
		switch {
		case !q.full():
			q.waiting.add(event)
		case q.hasSpare(event.Terminal):
			q.spent[event.Terminal]++
			q.waiting.add(event)
		case event.Gap == NoGap:
			q.addOverflow(&Event{Gap: Overflow, Count: 1, Terminal: event.Terminal})
		default:
			q.addOverflow(event)
		}
	}
	q.mu.Unlock()
	q.arrived.Ring()
}

func (q *queue) hasSpare(terminal string) bool {
	const maxFill = 2
	return terminal != "" && q.spent[terminal] < spareEvents && q.fill() < maxFill
}

// pushFrame takes a frame without unpacking it, and reports whether it could. If not, the caller pushes its events.
func (q *queue) pushFrame(f *packedFrame) bool {
	if !q.keepsFrames || !f.dense() {
		return false
	}
	defer q.arrived.Ring()
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case !q.full():
		w := &q.waiting
		w.frames = append(w.frames, queuedFrame{f.clone(), len(w.events)})
		w.signals += f.signals.Len()
		w.bytes += len(f.signals.Packed()) + len(f.indices)
	case q.hasSpare(f.terminal):
		return false
	default:
		q.addOverflow(&Event{Gap: Overflow, Count: uint64(f.signals.Len()), Terminal: f.terminal})
	}
	return true
}

func (q *queue) addOverflow(gap *Event) {
	place, found := q.places[kindOf(gap)]
	if found {
		q.overflow[place].extend(gap)
		return
	}
	q.places[kindOf(gap)] = len(q.overflow)
	q.overflow = append(q.overflow, *gap)
}

// add makes one of two like gaps in a row.
func (c *contents) add(event *Event) {
	if event.Gap != NoGap && c.endsInEvent() {
		last := &c.events[len(c.events)-1]
		if kindOf(last) == kindOf(event) {
			last.extend(event)
			return
		}
	}
	c.events = append(c.events, *event)
	c.signals++
	c.bytes += event.Value.Size()
}

func (c *contents) endsInEvent() bool {
	if len(c.frames) == 0 {
		return len(c.events) > 0
	}
	return c.frames[len(c.frames)-1].at < len(c.events)
}

// fail makes err follow the events that are waiting.
func (q *queue) fail(err error) {
	q.mu.Lock()
	q.err = err
	q.mu.Unlock()
	q.arrived.Ring()
}

func (q *queue) read() Reading {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Reading{Backlog: q.waiting.signals, Fill: q.fill()}
}

func (q *queue) next(ctx context.Context) ([]Event, error) {
	for ctx.Err() == nil {
		events := q.serve()
		if len(events) > 0 {
			return events, nil
		}
		found, err := q.take()
		if found {
			continue
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-q.arrived:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// take gives the consumer all that waits, and reports whether there was anything.
func (q *queue) take() (found bool, err error) {
	clear(q.taken.events)
	empty := contents{events: q.taken.events[:0]}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken, q.waiting = q.waiting, empty
	q.taken.events = append(q.taken.events, q.overflow...)
	q.served = 0
	q.overflow = nil
	clear(q.spent)
	clear(q.places)
	return len(q.taken.events)+len(q.taken.frames) > 0, q.err
}

// serve returns the next of what was taken: the events up to a frame, or the signals of a few frames.
func (q *queue) serve() []Event {
	t := &q.taken
	clear(q.unpacked)
	q.unpacked = q.unpacked[:0]
	for len(t.frames) > 0 && t.frames[0].at == q.served && len(q.unpacked) < unpackedAtOnce {
		q.unpacked = t.frames[0].appendEvents(q.unpacked)
		t.frames[0] = queuedFrame{}
		t.frames = t.frames[1:]
	}
	if len(q.unpacked) > 0 {
		return q.unpacked
	}
	start := q.served
	q.served = len(t.events)
	if len(t.frames) > 0 {
		q.served = t.frames[0].at
	}
	return t.events[start:q.served]
}
