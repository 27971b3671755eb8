package flow

import (
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/base/schedule"
)

// lateness is how overdue a tick may be and still fire. The system's timers are about a
// millisecond coarse, and a 1 ms period would lose ticks to that alone.
const lateness = 2 * time.Millisecond

// never is a wait that outlasts the program, and can still be added to the clock.
const never = 100 * 365 * 24 * time.Hour

type timer struct {
	owner     *instance
	fn        func()
	slot      schedule.Slot // its time counts from the epoch of the clock
	period    time.Duration // 0 fires once
	serial    uint64
	deadline  bool // it waits while the sources catch up
	cancelled bool
}

// timers belongs to the graph's goroutine.
type timers struct {
	queue  schedule.Queue[*timer]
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
	t.serial, t.slot.Order = ts.added, uint32(ts.added)
	ts.queue.Set(t, &t.slot, t.owner.graph.clock.elapsed()+min(max(delay, 0), never))
	return func() { ts.cancel(t) }
}

func (ts *timers) cancel(t *timer) {
	t.cancelled = true
	ts.queue.Remove(&t.slot)
}

// removeAll cancels an instance's timers.
func (ts *timers) removeAll(owner *instance) {
	all := slices.Clone(ts.parked)
	for t := range ts.queue.All() {
		all = append(all, t)
	}
	for _, t := range all {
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
			ts.queue.Set(t, &t.slot, t.slot.Due())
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
	if ts.queue.Len() == 0 {
		return 0, false
	}
	start, newest := g.clock.elapsed(), ts.added
	for ts.queue.Len() > 0 && !g.ending() {
		t, due := ts.queue.First(), ts.queue.Next()
		if due > start || t.serial > newest {
			return due - g.clock.elapsed(), true
		}
		ts.queue.Remove(&t.slot)
		if t.held() {
			ts.parked = append(ts.parked, t)
			continue
		}
		if t.period > 0 {
			ts.queue.Set(t, &t.slot, t.nextTick(start))
		}
		g.call(t.owner, t.fn)
	}
	return 0, false
}

// nextTick skips the ticks that have been missed by now, and keeps the beat.
func (t *timer) nextTick(now time.Duration) time.Duration {
	next := t.slot.Due() + t.period
	if now-next > lateness {
		next += (now - next).Truncate(t.period) + t.period
	}
	return next
}
