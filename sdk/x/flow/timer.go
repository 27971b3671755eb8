package flow

import (
	"container/heap"
	"slices"
	"time"
)

// lateness is how overdue a tick may be and still fire. The system's timers are about a
// millisecond coarse, and a 1 ms period would lose ticks to that alone.
const lateness = 2 * time.Millisecond

// never is a wait that outlasts the program, and can still be added to the clock.
const never = 100 * 365 * 24 * time.Hour

type timer struct {
	owner     *instance
	fn        func()
	due       time.Duration // since the epoch of the clock
	period    time.Duration // 0 fires once
	serial    uint64        // orders timers that are due together
	index     int           // in the heap; -1 outside it
	deadline  bool          // it waits while the sources catch up
	cancelled bool
}

// timers belongs to the graph's goroutine.
type timers struct {
	heap   timerHeap
	parked []*timer // due, but held
	added  uint64
}

func (in *instance) Every(period time.Duration, fn func()) func() {
	if period <= 0 {
		panic("Every needs a period above 0")
	}
	return in.graph.timers.add(&timer{owner: in, fn: fn, period: min(period, never)}, period)
}

func (in *instance) After(delay time.Duration, fn func()) func() {
	return in.graph.timers.add(&timer{owner: in, fn: fn}, delay)
}

func (in *instance) Deadline(delay time.Duration, fn func()) func() {
	return in.graph.timers.add(&timer{owner: in, fn: fn, deadline: true}, delay)
}

func (t *timer) held() bool { return t.owner.held() || (t.deadline && t.owner.graph.held() > 0) }

func (ts *timers) add(t *timer, delay time.Duration) (cancel func()) {
	ts.added++
	t.serial = ts.added
	t.due = t.owner.graph.clock.elapsed() + min(max(delay, 0), never)
	heap.Push(&ts.heap, t)
	return func() { ts.cancel(t) }
}

func (ts *timers) cancel(t *timer) {
	t.cancelled = true
	if t.index >= 0 {
		heap.Remove(&ts.heap, t.index)
	}
}

// removeAll cancels an instance's timers.
func (ts *timers) removeAll(owner *instance) {
	for _, t := range slices.Concat(ts.heap, ts.parked) {
		if t.owner == owner {
			ts.cancel(t)
		}
	}
}

// unpark puts back the timers that are no longer held.
func (ts *timers) unpark() {
	parked := ts.parked
	ts.parked = parked[:0]
	for _, t := range parked {
		switch {
		case t.cancelled:
		case t.held():
			ts.parked = append(ts.parked, t)
		default:
			heap.Push(&ts.heap, t)
		}
	}
}

// fireTimers fires the timers that were due when it was called, and returns the wait for the next.
func (g *Graph) fireTimers() (wait time.Duration, timed bool) {
	g.notePauses(time.Now())
	held := g.held() // Before the timers are parked, so that its end cannot be missed.
	wait, timed = g.fireDue()
	held = max(held, g.held())
	if held > 0 && len(g.timers.parked) > 0 && (!timed || held < wait) {
		return held, true
	}
	return wait, timed
}

func (g *Graph) fireDue() (wait time.Duration, timed bool) {
	ts := &g.timers
	ts.unpark()
	if len(ts.heap) == 0 {
		return 0, false
	}
	start, newest := g.clock.elapsed(), ts.added
	for len(ts.heap) > 0 && !g.ending() {
		t := ts.heap[0]
		if t.due > start || t.serial > newest {
			return t.due - g.clock.elapsed(), true
		}
		heap.Pop(&ts.heap)
		if t.held() {
			ts.parked = append(ts.parked, t)
			continue
		}
		if t.period > 0 {
			t.due = t.nextTick(start)
			heap.Push(&ts.heap, t)
		}
		g.call(t.owner, t.fn)
	}
	return 0, false
}

// nextTick skips the ticks that have been missed by now, and keeps the beat.
func (t *timer) nextTick(now time.Duration) time.Duration {
	next := t.due + t.period
	if now-next > lateness {
		next += (now - next).Truncate(t.period) + t.period
	}
	return next
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || (h[i].due == h[j].due && h[i].serial < h[j].serial)
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(t any) {
	t.(*timer).index = len(*h)
	*h = append(*h, t.(*timer))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	t.index = -1
	return t
}
