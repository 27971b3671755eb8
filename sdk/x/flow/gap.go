package flow

import "github.com/sighost/sighost/sdk/value"

// wave is the set of inputs that one loss has reached. Without it a gap would go round a cycle for
// ever, and double at each filter whose two outputs meet again.
type wave map[*port]bool

type queuedGap struct {
	value.Gap
	wave wave
}

func (p *port) EmitGap(gap value.Gap) {
	if gap.Count == 0 {
		return
	}
	p.observeGap(gap)
	if len(p.peers) > 0 {
		p.owner.graph.enqueueGap(p, gap)
	}
}

func (p *port) observeGap(gap value.Gap) {
	if p.observers.Load() != nil {
		var b value.Batch
		b.AddGap(gap)
		p.observeBatch(b)
	}
}

func (g *Graph) enqueueGap(from *port, gap value.Gap) {
	q := &g.queue
	if q.turn.source != nil {
		g.makeRoom(value.Value{})
	}
	if q.full() {
		g.overflow(from)
		return
	}
	queued := &queuedGap{Gap: gap, wave: q.wave}
	if queued.wave == nil {
		queued.wave = wave{}
	}
	q.waiting = append(q.waiting, entry{from: from, gap: queued})
}

func (g *Graph) deliverGap(from *port, queued *queuedGap) {
	q := &g.queue
	q.wave = queued.wave
	for _, input := range from.peers {
		in, gap := input.owner, queued.Gap
		// Nobody knows how often the lost signals would have gone round.
		gap.Inexact = gap.Inexact || in.onCycle()
		if g.aborted() || (gap.Inexact && queued.wave[input]) {
			continue
		}
		if gap.Inexact {
			queued.wave[input] = true
		}
		q.enter(in)
		input.observeGap(gap)
		if in.gapHandler != nil {
			in.gapHandler.HandleGap(input.name, gap)
		} else {
			in.PassGap(gap)
		}
	}
	q.wave = nil
}

func (in *instance) PassGap(gap value.Gap) {
	gap.Inexact = true
	for i := range in.outputs {
		output := &in.outputs[i]
		if output.name != in.node.Type.FailureOutput && output.name != in.node.Type.ConnectedOutput {
			output.EmitGap(gap)
		}
	}
}
