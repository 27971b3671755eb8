package flow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// clock is a graph's time, real or virtual.
type clock struct {
	epoch   time.Time
	virtual bool
	moved   atomic.Int64 // how far a virtual clock is past its epoch

	// The reading that a capsule has got, the step of the queue in which it was taken, and for how many
	// more it serves. Owned by the graph's goroutine.
	now         time.Time
	step, lasts uint64
}

// stepsPerReading is how many signals in a row share a reading of the clock, which costs as much as a
// simple capsule does.
const stepsPerReading = 16

// shareReadings lets signals share readings from now on, or ends that.
func (c *clock) shareReadings(share bool) {
	c.step, c.lasts = 0, 0
	if share {
		c.lasts = stepsPerReading - 1
	}
}

func (c *clock) start(virtual time.Time) {
	c.epoch, c.virtual = virtual, !virtual.IsZero()
	if !c.virtual {
		c.epoch = time.Now()
	}
}

// elapsed ignores steps of the system's clock.
func (c *clock) elapsed() time.Duration {
	if c.virtual {
		return time.Duration(c.moved.Load())
	}
	return time.Since(c.epoch)
}

func (c *clock) read() time.Time {
	if c.virtual {
		return c.epoch.Add(c.elapsed())
	}
	return time.Now()
}

func (in *instance) Now() time.Time {
	g := in.graph
	if g.clock.step == 0 || g.queue.steps-g.clock.step > g.clock.lasts {
		g.clock.now, g.clock.step = g.clock.read(), g.queue.steps
	}
	return g.clock.now
}

// Advance moves a virtual clock on. Each timer on the way fires at its own time, and what it emits is
// delivered before the next. Advancing by 0 fires the timers that are due now.
func (g *Graph) Advance(ctx context.Context, by time.Duration) error {
	if !g.clock.virtual {
		return errors.New("the clock is not virtual")
	}
	return g.Visit(ctx, func() { g.advanceTo(ctx, g.clock.elapsed()+max(by, 0)) })
}
