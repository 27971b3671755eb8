package flow

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
)

// CutInterval is how often a service that is at work makes a cut that nobody waits for.
const CutInterval = 500 * time.Millisecond

// workPerCut is how many times as long as a cut took a graph lets pass before it hurries the next. The log
// and the collector spend about as much again on each.
const workPerCut = 12

// beatEpoch aligns the cuts of all graphs in a process, so that one sync can cover them.
var beatEpoch = time.Now()

// UntilBeat returns the time until the next multiple of an interval, on a beat that all graphs share.
func UntilBeat(interval time.Duration) time.Duration {
	past := time.Since(beatEpoch) % interval
	return interval - (past+interval)%interval
}

// Cut is what has changed in a graph since the last one. It is made between two signals.
type Cut struct {
	// Kept is what [Spec.KeepsState] said. Only then are there changes. The first such cut after
	// others has the whole state.
	Kept    bool
	Changes []Change
	// Queue has the changes of what is still queued on a cycle, for [Spec.Queue].
	Queue []capsule.Part
	// Urgent says that somebody waits, and Awaited that Done has more to do than keep the books.
	Urgent, Awaited bool
	// Done must be called once the cut is committed, or never will be. Any goroutine may, in the cuts' order.
	Done func(committed bool)
}

// Change is the parts of an instance's state that have changed.
type Change struct {
	Instance string
	Parts    []capsule.Part
}

// cuts decides when the next cut is made.
type cuts struct {
	dirty    atomic.Bool  // a capsule has run since the last
	hurry    atomic.Bool  // somebody waits for the next
	overfull atomic.Bool  // what has gathered for it must not grow
	urgent   atomic.Int32 // those that somebody waits for, and that are not yet committed
	waiters  []func(bool) // guarded by the graph's mu

	// Owned by the graph's goroutine.
	due       time.Time // zero while nothing has changed
	notBefore time.Time
	kept      bool // the last had the state
	queued    int  // the parts that the queue was last saved in
}

// Hurry has the graph make a cut as soon as its last urgent one is committed. It never blocks, and
// the graph's own goroutine may call it too.
func (g *Graph) Hurry() {
	if !g.cuts.hurry.Load() {
		g.cuts.hurry.Store(true)
		g.wake.Ring()
	}
}

// Relieve is [Graph.Hurry] without the wait for the last cut, for an observer that can hold no more.
func (g *Graph) Relieve() {
	g.cuts.overfull.Store(true)
	g.wake.Ring()
}

// Commit returns once all that the graph has handled so far is committed.
func (g *Graph) Commit(ctx context.Context) error {
	answer := make(chan bool, 1)
	g.onCommit(func(committed bool) { answer <- committed })
	g.Hurry()
	select {
	case committed := <-answer:
		if !committed {
			return ErrStopped
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Cut makes one now, and does not wait for its commit.
func (g *Graph) Cut(ctx context.Context) error { return g.Visit(ctx, g.cut) }

// onCommit has fn told, on any goroutine, whether the next cut is committed.
func (g *Graph) onCommit(fn func(committed bool)) {
	if g.spec.Commit == nil {
		fn(true)
		return
	}
	g.mu.Lock()
	finished := g.finished
	if !finished {
		g.cuts.waiters = append(g.cuts.waiters, fn)
	}
	g.mu.Unlock()
	if finished {
		fn(false)
		return
	}
	g.markDirty()
	if g.spec.Eager || g.ending() || g.cuts.hurry.Load() { // A waiter may bring the next cut forward.
		g.wake.Ring()
	}
}

func (g *Graph) markDirty() {
	wasDirty := g.cuts.dirty.Swap(true)
	if !wasDirty {
		g.wake.Ring()
	}
}

func (g *Graph) takeWaiters() []func(bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	waiters := g.cuts.waiters
	g.cuts.waiters = nil
	return waiters
}

func (g *Graph) hasWaiters() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.cuts.waiters) > 0
}

// cutIfDue returns how long it is until it should be called again.
func (g *Graph) cutIfDue(busy bool) (wait time.Duration) {
	c := &g.cuts
	if g.spec.Commit == nil || g.aborted() {
		return never
	}
	if g.ending() && g.hasWaiters() {
		c.hurry.Store(true)
	}
	dirty, hurry := c.dirty.Load(), c.hurry.Load()
	if !dirty && !hurry {
		return never
	}
	now := time.Now()
	if c.due.IsZero() {
		c.due = now.Add(UntilBeat(cmp.Or(g.spec.CutInterval, CutInterval)))
	}
	eager := g.spec.Eager && (hurry || g.hasWaiters() || g.instances[0].node.Type.Resumes)
	next := c.due
	switch {
	case eager || c.overfull.Load():
		next = now
	case !hurry || c.urgent.Load() > 0:
	case !busy && g.hasWaiters(): // More may come only once they have their answer.
		next = now
	case c.notBefore.Before(next):
		next = c.notBefore
	}
	if now.Before(next) {
		return next.Sub(now)
	}
	g.cut()
	c.notBefore = time.Now().Add(workPerCut * time.Since(now))
	return never
}

// cut hands what has changed to [Spec.Commit], which may block.
func (g *Graph) cut() {
	if g.spec.Commit == nil {
		return
	}
	c := &g.cuts
	c.dirty.Store(false)
	c.due = time.Time{}
	hurry, overfull := c.hurry.Swap(false), c.overfull.Swap(false)
	waiters := g.takeWaiters()
	stranded := waiters // if a capsule panics while it is asked for its state
	defer func() { tellAll(stranded, false) }()
	cut := Cut{Kept: g.keepsState(), Urgent: hurry || overfull, Awaited: len(waiters) > 0}
	if cut.Kept {
		cut.Changes = g.takeChanges(!c.kept)
		cut.Queue = g.saveQueue()
	}
	c.kept = cut.Kept
	for _, in := range g.instances {
		in.countKeys()
	}

	urgent := cut.Urgent
	if urgent {
		c.urgent.Add(1)
	}
	cut.Done = func(committed bool) {
		tellAll(waiters, committed)
		if urgent {
			c.urgent.Add(-1)
			g.wake.Ring()
		}
	}
	stranded = nil
	g.spec.Commit(cut)
}

func tellAll(waiters []func(bool), committed bool) {
	for _, waiter := range waiters {
		waiter(committed)
	}
}

func (g *Graph) keepsState() bool { return g.spec.KeepsState == nil || g.spec.KeepsState() }

func (in *instance) Hurry() { in.graph.Hurry() }

func (in *instance) OnCommit(fn func(committed bool)) { in.graph.onCommit(fn) }

func (in *instance) AfterDelivery(fn func()) {
	in.AfterCommit(fn)
	in.Hurry()
}

func (in *instance) AfterCommit(fn func()) {
	g, life := in.graph, in.life
	in.unacked++
	g.onCommit(func(committed bool) {
		g.post(&task{kind: ack, owner: in, run: func() {
			in.unacked--
			if committed && life.Err() == nil {
				fn()
			}
		}})
	})
}
