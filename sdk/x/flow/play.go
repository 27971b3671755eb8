package flow

import (
	"context"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Cue is a value or a gap that is to be emitted at its Time.
type Cue struct {
	// Output counts those of the instance from 0. With one that it does not have, the cue only moves the clock.
	Output int
	value.Signal
}

// Play moves a virtual clock to the time of each cue in turn, as [Graph.Advance] does and never back, and
// has an instance emit the cue. The graph keeps the values.
func (g *Graph) Play(ctx context.Context, instance string, cues []Cue) error {
	return g.Visit(ctx, func() {
		in, epoch := g.byName[instance], g.clock.epoch.UnixNano()
		for i := 0; i < len(cues) && ctx.Err() == nil && !g.aborted(); i++ {
			c := &cues[i]
			g.advanceTo(ctx, max(time.Duration(c.Time-epoch), g.clock.elapsed()))
			if c.Output < len(in.outputs) {
				g.call(in, func() { in.outputs[c.Output].play(&c.Signal) })
			}
		}
	})
}

func (p *port) play(s *value.Signal) {
	if s.Lost > 0 {
		p.EmitGap(s.Gap())
	} else {
		p.emit(s.Value, stampOf(*s))
	}
}

// advanceTo fires each timer on the way at its own time, and delivers what it emits before the next.
func (g *Graph) advanceTo(ctx context.Context, target time.Duration) {
	for !g.idleUntil(target) && ctx.Err() == nil && !g.aborted() {
		g.deliver()
		wait, timed := g.fireTimers()
		next := g.clock.elapsed() + max(wait, 0)
		if !timed || next > target {
			break
		}
		g.clock.moved.Store(int64(next))
	}
	g.clock.moved.Store(int64(target))
}

func (g *Graph) idleUntil(target time.Duration) bool {
	ts := &g.timers
	return g.queue.empty() && len(ts.parked) == 0 && ts.queue.Next() > target
}
