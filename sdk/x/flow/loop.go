package flow

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
)

// ErrPanic is in the failure of a graph in which a capsule has panicked.
var ErrPanic = errors.New("panic")

// run is the graph's goroutine.
func (g *Graph) run(built chan<- struct{}) {
	g.alarm = time.NewTimer(never)
	defer g.alarm.Stop()
	defer g.finish()
	defer g.release() // Deferred, because a capsule may end the goroutine.
	g.guard(&g.queue.current, func() {
		connecting := g.build(g.instances, g.restored, g.spec.Outage.Since)
		g.awaitAll(connecting)
		if g.aborted() {
			return
		}
		g.restoreQueue()
		g.reportOutage()
		close(built)
		g.serve()
	})
}

// build makes the instances' capsules, and returns what is closed once those in other processes exist too.
func (g *Graph) build(instances []*instance, stateOf func(Node) []capsule.Part, since time.Time) (connecting []<-chan struct{}) {
	for _, in := range instances {
		if g.aborted() {
			break
		}
		err := in.build(stateOf(in.node))
		if err != nil {
			in.Fail(err)
			break
		}
		in.catchUp(since)
		if in.proxy != nil {
			connecting = append(connecting, in.proxy.Connect())
		}
	}
	g.markDirty() // The first cut counts the keys.
	return connecting
}

func (g *Graph) awaitAll(connecting []<-chan struct{}) {
	for len(connecting) > 0 && !g.aborted() {
		select {
		case <-connecting[0]:
			connecting = connecting[1:]
		case <-g.wake:
		}
	}
}

// serve works, and carries out applies, until the graph stops or fails.
func (g *Graph) serve() {
	for !g.reached(stopping) {
		g.workUntil(time.Time{}, func() bool { return g.reached(stopping) || g.change.Load() != nil })
		c := g.change.Swap(nil)
		if c != nil {
			g.apply(c)
		}
	}
	g.windDown()
}

// workUntil gives each source its turn, and delivers what the source emitted before the next one
// runs. That is how sources wait for room. It returns once done says so, the graph is aborted, or
// the deadline, unless that is zero, has passed.
func (g *Graph) workUntil(deadline time.Time, done func() bool) {
	for {
		g.deliver()
		if g.aborted() || done() {
			return
		}
		wait, timed := g.fireTimers()
		if !timed || (g.clock.virtual && wait > 0) {
			wait = never
		}
		ranTask := g.runTasks()
		busy := ranTask || !g.queue.empty() || wait <= 0
		wait = min(wait, g.cutIfDue(busy))
		if !deadline.IsZero() {
			left := time.Until(deadline)
			if left <= 0 {
				return
			}
			wait = min(wait, left)
		}
		if !busy {
			g.sleep(wait)
		}
	}
}

func (g *Graph) sleep(wait time.Duration) {
	if wait < never {
		g.alarm.Reset(wait)
	} else {
		g.alarm.Stop()
	}
	g.idle.Store(true)
	select {
	case <-g.wake:
	case <-g.alarm.C:
	}
	g.idle.Store(false)
}

// call runs one source and delivers what it emitted.
func (g *Graph) call(owner *instance, source func()) {
	g.queue.turn = turn{source: owner}
	g.queue.enter(owner)
	g.cuts.dirty.Store(true)
	source()
	g.deliver()
}

// guard turns a panic in fn into the graph's failure, blamed on the instance that running then points to.
func (g *Graph) guard(running **instance, fn func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if cause == nil {
			cause = "it ended its goroutine"
		}
		(*running).Log().Error("capsule panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		(*running).Fail(fmt.Errorf("%w: %v", ErrPanic, cause))
	}()
	fn()
	returned = true
}
