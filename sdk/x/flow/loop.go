package flow

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
)

// run is the graph's goroutine.
func (g *Graph) run(built chan<- struct{}) {
	defer g.finish()
	defer g.release() // Deferred, because a capsule may end the goroutine.
	g.guard(&g.queue.current, func() {
		for _, in := range g.instances {
			if g.queue.current = in; !g.build(in) {
				return
			}
		}
		close(built)
		g.loop()
	})
}

func (g *Graph) build(in *instance) bool {
	built, err := in.node.Type.New(in, in.node.Properties)
	if err == nil && built == nil && len(in.inputs) > 0 {
		err = errors.New("the type has inputs, but its New returned no capsule")
	}
	if err != nil {
		in.Fail(err)
		return false
	}
	in.capsule = built
	in.drainer, _ = built.(capsule.Drainer)
	return !g.aborted.Load()
}

// loop gives each source its turn, and delivers what the source emitted before the next one runs.
// That is how sources wait for room.
func (g *Graph) loop() {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for g.deliver(); !g.aborted.Load(); g.deliver() {
		if g.stopping.Load() && g.drained() {
			return
		}
		next, timed := g.fireTimers()
		if ranTask := g.runTasks(); ranTask || g.queue.depth > 0 || (timed && next <= 0) {
			continue
		}
		if timed {
			alarm.Reset(next)
		} else {
			alarm.Stop()
		}
		g.idle.Store(true)
		select {
		case <-g.wake:
		case <-alarm.C:
		}
		g.idle.Store(false)
	}
}

func (g *Graph) drained() bool {
	empty := true
	for _, in := range g.instances {
		if g.queue.current = in; in.drainer != nil && !in.drainer.Drain() {
			empty = false
		}
	}
	return empty && g.queue.depth == 0
}

// call runs one source and delivers what it emitted.
func (g *Graph) call(owner *instance, source func()) {
	g.queue.current, g.queue.turn = owner, turn{source: owner}
	source()
	g.deliver()
}

func (g *Graph) release() {
	g.aborted.Store(true)
	g.queue.turn = turn{}
	g.queue.publish()
	g.end()
	g.workers.Wait()
	defer func() {
		g.publish()
		g.queue.waiting, g.queue.spare = nil, nil
	}()
	for _, in := range g.instances {
		if stopper, ok := in.capsule.(capsule.Stopper); ok {
			defer g.guard(&in, stopper.Stop) // In reverse, and also after one has ended the goroutine.
		}
	}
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
		(*running).Fail(fmt.Errorf("panic: %v", cause))
	}()
	fn()
	returned = true
}
