package flow

import (
	"context"
	"fmt"
	"time"
)

// Stop delivers what is queued, has Flushers emit what they hold, and stops the instances, within
// limit. What is still queued after most of that time is discarded, and a capsule that does not
// return is left behind. After [Graph.KeepState] nothing is flushed. The last cut has been
// made when it returns, unless the graph has failed or was cut short.
func (g *Graph) Stop(limit time.Duration) {
	g.stopLimit.Store(int64(limit))
	before := g.advance(stopping)
	if before == created {
		g.finish()
	}
	giveUp := time.AfterFunc(limit*4/5, g.abort)
	defer giveUp.Stop()
	select {
	case <-g.done:
	case <-time.After(limit * 19 / 20):
		g.fail(fmt.Errorf("a capsule did not return within %v of the stop, and was left behind", limit))
		g.finish()
	}
}

// KeepState says, before a stop, that the instances' state goes on to successors.
func (g *Graph) KeepState() { g.keepState.Store(true) }

// Quiesce turns off the graph's own sources, and waits until its queue and Drainers are empty.
// Injection goes on.
func (g *Graph) Quiesce(ctx context.Context) error {
	g.advance(quiet)
	return g.await(ctx, &task{kind: barrier, run: func() {}})
}

// Flush has the Flushers emit what they hold, as a stop would.
func (g *Graph) Flush(ctx context.Context) error {
	return g.Visit(ctx, func() { g.flush(g.instances, func() {}) })
}

// windDown is the graph's part in a stop.
func (g *Graph) windDown() {
	// What goes round a cycle is part of the state, where that is kept.
	empty := func() bool { return g.drained(g.instances) && (g.queue.empty() || g.keepState.Load()) }
	began, limit := time.Now(), time.Duration(g.stopLimit.Load())
	g.workUntil(began.Add(limit*2/5), empty)
	// An instance that stays busy, or never drains, must not cost the others their last signals and their flush.
	g.outOfTime = true
	flushBy := began.Add(limit / 2)
	g.workUntil(flushBy, empty)
	g.flush(g.instances, func() { g.workUntil(flushBy, empty) })
	g.workUntil(time.Time{}, empty)
}

// drained asks each of the instances that is a Drainer to drain, and reports whether none waits for anything.
func (g *Graph) drained(instances []*instance) bool {
	all := true
	for _, in := range instances {
		g.queue.current = in
		if in.drainer != nil {
			empty := in.drainer.Drain()
			all = all && empty
		}
		all = all && in.unacked == 0
	}
	return all
}

// flush goes downstream, and lets what each instance emits arrive before it flushes the next.
func (g *Graph) flush(instances []*instance, settle func()) {
	for _, in := range inFlowOrder(instances) {
		if in.flusher == nil || in.StateKept() || g.aborted() {
			continue
		}
		flusher := in.flusher
		in.flusher = nil
		g.call(in, flusher.Flush)
		settle()
	}
}

// release ends the instances, however the graph has ended.
func (g *Graph) release() {
	g.abort()
	g.queue.turn, g.queue.stamp = turn{}, 0
	g.queue.publish()
	g.end()
	for _, in := range g.instances {
		in.workers.Wait()
	}
	defer func() {
		g.publish()
		g.queue.waiting, g.queue.spare = nil, nil
	}()
	for _, in := range g.instances {
		defer g.guard(&in, in.stop) // In reverse, and also after one has ended the goroutine.
	}
	// After a failure a capsule may be halfway through a change, so the last cut stands.
	if g.Err() == nil && !g.queue.torn {
		g.guard(&g.queue.current, g.lastCut)
	}
}

func (g *Graph) lastCut() {
	g.cuts.hurry.Store(!g.spec.Eager) // The other process has stopped answering.
	g.cut()
	g.cutAtEnd.Store(true)
	if g.cuts.queued > 0 { // They are kept, not discarded.
		g.queue.depth = 0
	}
}

// Abandoned reports, once the graph is done, that what it has done since its last cut was not committed.
func (g *Graph) Abandoned() bool { return !g.cutAtEnd.Load() }
