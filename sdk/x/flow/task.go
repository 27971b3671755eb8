package flow

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/terminal"
)

// crowdedDepth is the queue depth, reached only in a cycle, from which other goroutines wait.
const crowdedDepth = 1 << 16

// taskKind says what a task waits for.
type taskKind uint8

const (
	emission   taskKind = iota // a capsule's Do: waits for room downstream
	injection                  // waits for room at its input too
	ack                        // the answer to an AfterCommit: waits for nothing
	inspection                 // the graph's own work: waits for nothing
	barrier                    // waits until the graph is drained
)

// task is work for the graph's goroutine. Another goroutine waits for each, or a capsule has asked
// for it, so their number is bounded.
type task struct {
	kind    taskKind
	owner   *instance    // of an emission or an ack
	input   terminal.End // of an injection, whose instance an apply may replace while it waits
	cancel  <-chan struct{}
	run     func()
	claimed atomic.Bool // by the graph to run it, or by the waiter to withdraw it
	done    chan struct{}
	taken   <-chan struct{} // if run closes it, the waiter does not wait for the rest
}

func (t *task) claim() bool { return t.claimed.CompareAndSwap(false, true) }

func (g *Graph) post(t *task) {
	t.done = make(chan struct{})
	g.mu.Lock()
	g.tasks = append(g.tasks, t)
	g.mu.Unlock()
	g.wake.Ring()
}

// await returns nil if t has begun to run, and an error only if it never will.
func (g *Graph) await(ctx context.Context, t *task) error {
	g.post(t)
	err := ErrStopped
	select {
	case <-t.done:
		return nil
	case <-t.taken:
		return nil
	case <-g.life.Done():
	case <-t.cancel:
	case <-ctx.Done():
		err = ctx.Err()
	}
	withdrawn := t.claim()
	if withdrawn {
		g.mu.Lock()
		g.tasks = slices.DeleteFunc(g.tasks, func(other *task) bool { return other == t })
		g.mu.Unlock()
		return err
	}
	select {
	case <-t.done:
	case <-g.life.Done():
	case <-ctx.Done():
	}
	return nil
}

// Visit runs fn on the graph's goroutine, between two signals. Only after nil may its results be read.
func (g *Graph) Visit(ctx context.Context, fn func()) error {
	t := &task{kind: inspection, run: fn}
	err := g.await(ctx, t)
	switch {
	case err != nil:
		return err
	case wake.Closed(t.done):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return ErrStopped
	}
}

// runTasks runs the tasks that were waiting and have room, oldest first.
func (g *Graph) runTasks() (ran bool) {
	g.mu.Lock()
	tasks := g.tasks
	g.tasks = nil
	g.mu.Unlock()

	waiting := tasks[:0]
	for _, t := range tasks {
		if t.claimed.Load() {
			continue
		}
		if !g.hasRoomFor(t) {
			waiting = append(waiting, t)
			continue
		}
		ours := t.claim()
		if ours {
			g.runTask(t)
			ran = true
		}
	}
	if len(waiting) > 0 {
		g.mu.Lock()
		g.tasks = append(waiting, g.tasks...)
		g.mu.Unlock()
	}
	return ran
}

func (g *Graph) runTask(t *task) {
	if t.owner == nil {
		t.run()
		g.deliver()
	} else {
		g.call(t.owner, t.run)
	}
	close(t.done)
}

func (g *Graph) hasRoomFor(t *task) bool {
	if g.aborted() {
		return false
	}
	switch t.kind {
	case barrier:
		return g.drained(g.instances) && g.queue.empty()
	case injection:
		return g.takesInjection(g.byName[t.input.Instance])
	case emission:
		return g.takesEmission(t.owner)
	default:
		return true
	}
}

func (g *Graph) takesInjection(at *instance) bool {
	if g.reached(stopping) || g.applying.Load() || g.queue.depth >= crowdedDepth {
		return false
	}
	return at == nil || (!at.held() && !at.busy.Load()) // One that is gone is answered with an error.
}

func (g *Graph) takesEmission(from *instance) bool {
	switch {
	case from.life.Err() != nil || g.queue.depth >= crowdedDepth:
		return false
	case g.applying.Load():
		// Only what is already on its way. That is bounded, so it need not wait for room.
		return (from.retiring && from.drainer != nil) || from.unsettled()
	case g.reached(quiet) && from.drainer == nil:
		return false
	default:
		return !from.held() || g.outOfTime
	}
}
