package flow

import (
	"context"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// CatchUpLimit is how long deadlines wait for a source that is behind.
	CatchUpLimit = 10 * time.Second
	// settleTime is how long they wait after a pause for sources that cannot say when they have caught up.
	settleTime = 300 * time.Millisecond
	// pulseInterval is how often a graph that is at work looks for pauses.
	pulseInterval = 50 * time.Millisecond
)

// Outage is what came before a graph's start.
type Outage struct {
	// Since is when the service last ran; zero if it never has.
	Since time.Time
	// Crashed says that what was not committed then is lost.
	Crashed bool
	// Stale says that the state may be older than what was last emitted.
	Stale bool
}

// pauses belongs to the graph's goroutine.
type pauses struct {
	host      pulseWatch
	checked   time.Time
	total     time.Duration
	holdUntil time.Duration // deadlines wait until the clock has got here
	settledAt time.Duration
	// sourcesUntil is until when deadlines wait, or last waited, for the sources.
	sourcesUntil time.Duration
}

// pulseWatch follows one pulse.
type pulseWatch struct {
	pulse *Pulse // nil for none
	stood time.Duration
	began time.Time
}

func watchPulse(p *Pulse) pulseWatch {
	w := pulseWatch{pulse: p}
	w.update()
	return w
}

// update returns how much longer the process has stood still, and since when if that is a new pause.
func (w *pulseWatch) update() (more time.Duration, newSince time.Time) {
	if w.pulse == nil {
		return 0, time.Time{}
	}
	stood, began := w.pulse.read()
	if !began.Equal(w.began) {
		newSince = began
	}
	more = stood - w.stood
	w.stood, w.began = stood, began
	return more, newSince
}

// reportOutage marks what the outage has cost, before the first signal.
func (g *Graph) reportOutage() {
	outage, unknown := g.spec.Outage, value.Gap{Count: 1, Inexact: true}
	for _, in := range g.instances {
		t := in.node.Type
		mayHaveLost := !t.Resumes && !t.Sink && (len(t.Inputs) == 0 || in.proxy != nil)
		switch {
		case outage.Stale:
			for i := range in.outputs {
				in.outputs[i].observeGap(unknown)
			}
		case outage.Crashed && mayHaveLost:
			g.call(in, func() { in.PassGap(unknown) })
		}
	}
	if outage.Stale {
		g.announce()
	}
}

func (g *Graph) announce() {
	for _, in := range inFlowOrder(g.instances) {
		if announcer, ok := in.capsule.(capsule.Announcer); ok {
			g.call(in, announcer.Announce)
		}
	}
}

// Announce calls the [capsule.Announcer]s.
func (g *Graph) Announce(ctx context.Context) error { return g.Visit(ctx, g.announce) }

// CatchUp tells the sources that resume of a pause which began at since.
func (g *Graph) CatchUp(ctx context.Context, since time.Time) error {
	return g.Visit(ctx, func() {
		for _, in := range g.instances {
			in.catchUp(since)
		}
	})
}

func (in *instance) catchUp(since time.Time) {
	if in.resumer != nil {
		in.fallBehind()
		in.graph.queue.enter(in)
		in.resumer.CatchUp(since)
	}
}

// notePauses may run in the middle of a capsule's call, since a pause can begin anywhere.
func (g *Graph) notePauses(now time.Time) {
	p := &g.pauses
	if p.host.pulse == nil || now.Sub(p.checked) < pulseInterval {
		return
	}
	p.checked = now
	longest, hostSince := p.host.update()
	for _, in := range g.instances {
		more, since := in.pulse.update()
		longest = max(longest, more)
		if !hostSince.IsZero() {
			since = hostSince
		}
		if in.resumer != nil && !since.IsZero() {
			in.fallBehind()
			in.After(0, func() { in.catchUp(since) })
		}
	}
	if longest > 0 {
		p.total += longest
		p.settledAt = g.clock.elapsed() + settleTime
		g.holdDeadlines()
	}
}

func (in *instance) SetBehind(behind bool) {
	if behind {
		in.fallBehind()
	} else {
		in.behindUntil = 0
		in.graph.holdDeadlines()
	}
	in.setStatus(true, func(s *Status) { s.Behind = behind })
}

// fallBehind does not lengthen a wait that is under way, so that no source can hold deadlines for ever.
func (in *instance) fallBehind() {
	now := in.graph.clock.elapsed()
	switch {
	case !in.isSource():
		in.behindUntil = never
	case in.behindUntil <= now:
		in.behindUntil = now + CatchUpLimit
	}
	in.graph.holdDeadlines()
}

func (in *instance) isSource() bool { return in.node.Type.Resumes || len(in.node.Type.Inputs) == 0 }

// holdDeadlines gives a capsule that still holds a part of the sources' backlog a limit that counts from
// the end of theirs. With one of their own, two such capsules could take turns for ever.
func (g *Graph) holdDeadlines() {
	p := &g.pauses
	sources, others := p.settledAt, time.Duration(0)
	for _, in := range g.instances {
		if in.isSource() {
			sources = max(sources, in.behindUntil)
		} else {
			others = max(others, in.behindUntil)
		}
	}
	p.sourcesUntil = max(sources, min(p.sourcesUntil, g.clock.elapsed()))
	p.holdUntil = max(sources, min(others, p.sourcesUntil+CatchUpLimit))
}

// held returns for how much longer deadlines wait.
func (g *Graph) held() time.Duration {
	p := &g.pauses
	if p.holdUntil == 0 {
		return 0
	}
	left := p.holdUntil - g.clock.elapsed()
	if left <= 0 {
		p.holdUntil, p.settledAt = 0, 0
	}
	return max(left, 0)
}

func (in *instance) CatchingUp() bool {
	in.graph.notePauses(in.Now())
	return in.graph.held() > 0
}

func (in *instance) Paused() time.Duration {
	in.graph.notePauses(in.Now())
	return in.graph.pauses.total
}
