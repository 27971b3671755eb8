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

var clockStart = time.Now()

func now() time.Duration { return time.Since(clockStart) }

type timer struct {
	owner     *instance
	fn        func()
	due       time.Duration
	period    time.Duration // 0 fires once
	serial    uint64        // orders timers that are due together
	index     int           // in the heap; -1 outside it
	cancelled bool
}

// timers belongs to the graph's goroutine.
type timers struct {
	heap   timerHeap
	parked []*timer // due, but their owner is held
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

func (ts *timers) add(t *timer, delay time.Duration) (cancel func()) {
	ts.added++
	t.serial, t.due = ts.added, now()+min(max(delay, 0), never)
	heap.Push(&ts.heap, t)
	return func() {
		t.cancelled = true
		if t.index >= 0 {
			heap.Remove(&ts.heap, t.index)
		}
	}
}

// fireTimers fires the timers that were due when it was called, and returns the wait for the next.
func (g *Graph) fireTimers() (wait time.Duration, timed bool) {
	ts := &g.timers
	ts.parked = slices.DeleteFunc(ts.parked, func(t *timer) bool {
		if t.cancelled || t.owner.held() {
			return t.cancelled
		}
		heap.Push(&ts.heap, t)
		return true
	})
	for start, known := now(), ts.added; len(ts.heap) > 0 && !g.quiet.Load() && !g.aborted.Load(); {
		t := ts.heap[0]
		if t.due > start || t.serial > known {
			return t.due - now(), true
		}
		if heap.Pop(&ts.heap); t.owner.held() {
			ts.parked = append(ts.parked, t)
			continue
		}
		if t.period > 0 {
			if t.due += t.period; start-t.due > lateness {
				t.due += (start - t.due).Truncate(t.period) + t.period
			}
			heap.Push(&ts.heap, t)
		}
		g.call(t.owner, t.fn)
	}
	return 0, false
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
	(*h)[last], *h, t.index = nil, (*h)[:last], -1
	return t
}
