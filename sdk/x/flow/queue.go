package flow

import (
	"fmt"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/value"
)

// A queue grows past these only in a cycle, or when handlers multiply a slice that much.
const (
	maxQueuedSignals = 1 << 20
	maxQueuedBytes   = 64 << 20
)

// What a source emits in one turn is delivered in slices of this much, so that no amount overflows the queue.
const (
	sliceSignals = 1024
	sliceBytes   = 256 << 10
)

// keptEntries is the most queue memory that is kept for reuse after a burst.
const keptEntries = 1 << 14

var errOverflow = fmt.Errorf("the queue grew past its limit of %d signals or %d MiB; look for a cycle that multiplies signals",
	maxQueuedSignals, maxQueuedBytes>>20)

// entry stands for one delivery to each receiver of an output, so fan-out takes no room.
type entry struct {
	from  *port
	value value.Value
	stamp stamp
	gap   *queuedGap // nil for a value
	// borrowed says that the value may point into a batch, which only a [capsule.Borrower] may see.
	borrowed bool
}

func (e *entry) signal() value.Signal {
	if e.gap != nil {
		return value.Signal{Lost: e.gap.Count, Inexact: e.gap.Inexact}
	}
	return e.stamp.signal(e.value)
}

func (e *entry) own() {
	if e.borrowed {
		e.value, e.borrowed = e.value.Clone(), false
	}
}

// turn is a source's: a timer, a task or an injection.
type turn struct {
	source         *instance // nil while anything else runs
	injection      bool
	signals, bytes int // of the current slice
}

// queue belongs to the graph's goroutine; others read only its gauge.
type queue struct {
	waiting  []entry
	spare    []entry
	bytes    int
	depth    uint64 // deliveries of values not yet made
	promised uint64 // values of the current injection that are not yet queued
	steps    uint64
	emitted  uint64
	current  *instance // whose code is running
	turn     turn
	torn     bool // an abort has left signals halfway

	// Of the signal or the gap that is being handled.
	stamp    stamp
	delivery delivery
	wave     wave
	borrowed bool // and so may be what is queued meanwhile

	stamped value.Batch // shows observers a value with its stamp

	// gauge holds steps in its upper half and depth in its lower, so that one store publishes both.
	gauge atomic.Uint64
}

func (q *queue) publish() {
	q.steps++
	q.gauge.Store(q.steps<<32 | min(q.depth+q.promised, 1<<32-1))
}

// enter notes that an instance's code is about to run.
func (q *queue) enter(in *instance) {
	q.current = in
	q.publish()
}

func (q *queue) publishedDepth() uint64 { return q.gauge.Load() & (1<<32 - 1) }

func (g *Graph) publish() {
	g.queue.publish()
	g.emitted.Store(g.queue.emitted)
}

func (g *Graph) enqueueSignal(from *port, s value.Signal) {
	if s.Lost > 0 {
		g.enqueueGap(from, s.Gap())
	} else {
		g.enqueue(from, s.Value, stampOf(s))
	}
}

func (g *Graph) enqueue(from *port, v value.Value, stamp stamp) {
	q := &g.queue
	if q.turn.source != nil {
		g.makeRoom(v)
	}
	q.depth += uint64(len(from.peers))
	if q.full() {
		g.overflow(from)
		return
	}
	q.bytes += v.Size()
	q.waiting = append(q.waiting, entry{})
	e := &q.waiting[len(q.waiting)-1] // Filled in place: copying an entry that was just built in parts is slow.
	e.from, e.value, e.stamp, e.borrowed = from, v, stamp, q.borrowed
}

// enqueueBatch queues the signals of a batch whose memory nobody will write to. If they were promised,
// each takes the place of its promise.
func (g *Graph) enqueueBatch(from *port, b value.Batch) {
	q := &g.queue
	before := q.borrowed
	q.borrowed = true
	for s := range b.Borrowed() {
		if s.Lost > 0 {
			g.enqueueGap(from, s.Gap())
			continue
		}
		g.enqueue(from, s.Value, stampOf(s))
		if q.turn.injection {
			q.promised--
		}
	}
	q.borrowed = before
}

func (q *queue) full() bool { return len(q.waiting) >= maxQueuedSignals || q.bytes > maxQueuedBytes }

func (q *queue) empty() bool { return len(q.waiting) == 0 }

func (g *Graph) overflow(from *port) {
	if !g.aborted() {
		from.owner.Fail(errOverflow)
	}
}

// makeRoom delivers a source's full slice in the middle of its turn.
func (g *Graph) makeRoom(next value.Value) {
	t := &g.queue.turn
	if t.signals >= sliceSignals || t.bytes >= sliceBytes {
		g.deliverInTurn()
	}
	t.signals++
	t.bytes += next.Size()
}

// deliverInTurn leaves a capsule on a cycle alone, since its handler could be called while its own
// code is still running.
func (g *Graph) deliverInTurn() {
	q := &g.queue
	t := q.turn
	if t.injection || !t.source.onCycle() {
		borrowed := q.borrowed
		g.deliver()
		q.current, q.turn, q.borrowed = t.source, turn{source: t.source, injection: t.injection}, borrowed
	}
}

// deliver works through the queue a generation at a time: what was waiting, then what that caused.
// Without a cycle the queue is empty after one generation for each instance. With one, deliver
// returns all the same, so that timers fire and a stop is heard.
func (g *Graph) deliver() {
	q := &g.queue
	q.turn = turn{}
	g.clock.shareReadings(true)
	defer g.clock.shareReadings(false)
	defer g.publish()
	for range g.instances {
		generation := q.waiting
		if len(generation) == 0 {
			return
		}
		q.waiting, q.spare = q.spare, nil
		g.cuts.dirty.Store(true)
		for i := range generation {
			e := &generation[i]
			q.stamp = e.stamp
			if e.gap != nil {
				g.deliverGap(e.from, e.gap)
				continue
			}
			q.bytes -= e.value.Size()
			for _, input := range e.from.peers {
				if g.aborted() {
					q.torn = true
					return
				}
				q.depth--
				if input.owner.borrows { // It returns, so nobody needs to know how far it has got.
					q.current = input.owner
					q.steps++
				} else {
					q.enter(input.owner)
					e.own()
				}
				q.borrowed = e.borrowed
				input.observe(e.value, e.stamp)
				input.latest, input.hasLatest = e.value, true
				input.owner.capsule.Handle(input.name, e.value)
			}
		}
		q.stamp, q.borrowed = 0, false
		if cap(generation) <= keptEntries {
			clear(generation)
			q.spare = generation[:0]
		}
	}
	for i := range q.waiting { // On a cycle they may wait for long.
		q.waiting[i].own()
	}
}
