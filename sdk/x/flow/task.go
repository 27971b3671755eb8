package flow

import (
	"context"
	"slices"
	"sync/atomic"
)

// crowdedDepth is the queue depth, reached only in a cycle, from which other goroutines wait.
const crowdedDepth = 1 << 16

// task is work that another goroutine waits for, so there are never more tasks than goroutines.
type task struct {
	owner     *instance // nil for a task that only waits until the graph is drained
	injection bool
	run       func()
	claimed   atomic.Bool // by the graph to run it, or by the waiter to withdraw it
	done      chan struct{}
}

// await returns nil if t has begun to run, and an error only if it never will.
func (g *Graph) await(ctx context.Context, t *task) error {
	t.done = make(chan struct{})
	g.mu.Lock()
	g.tasks = append(g.tasks, t)
	g.mu.Unlock()
	g.wake.Ring()

	err := ErrStopped
	select {
	case <-t.done:
		return nil
	case <-g.ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if t.claimed.CompareAndSwap(false, true) {
		g.mu.Lock()
		g.tasks = slices.DeleteFunc(g.tasks, func(other *task) bool { return other == t })
		g.mu.Unlock()
		return err
	}
	select {
	case <-t.done:
	case <-g.ended:
	case <-ctx.Done():
	}
	return nil
}

// runTasks runs the tasks that were waiting and have room, oldest first.
func (g *Graph) runTasks() (ran bool) {
	g.mu.Lock()
	tasks := g.tasks
	g.tasks = nil
	g.mu.Unlock()

	tasks = slices.DeleteFunc(tasks, func(t *task) bool {
		if !g.hasRoomFor(t) {
			return t.claimed.Load()
		}
		if t.claimed.CompareAndSwap(false, true) {
			g.call(t.owner, t.run)
			close(t.done)
			ran = true
		}
		return true
	})
	if len(tasks) > 0 {
		g.mu.Lock()
		g.tasks = append(tasks, g.tasks...)
		g.mu.Unlock()
	}
	return ran
}

func (g *Graph) hasRoomFor(t *task) bool {
	switch {
	case t.owner == nil:
		return g.drained()
	case g.aborted.Load() || t.owner.held() || g.queue.depth >= crowdedDepth:
		return false
	case t.injection:
		return !g.stopping.Load() && !t.owner.busy.Load()
	default:
		return !g.quiet.Load() || t.owner.drainer != nil
	}
}
