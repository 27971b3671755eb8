package flow

import (
	"sync/atomic"

	"github.com/sighost/sighost/sdk/value"
)

// port is a terminal of a running instance. An output's port is its [capsule.Output].
type port struct {
	owner     *instance
	name      string
	peers     []*port // an output's receivers, an input's senders
	observers atomic.Pointer[[]Observer]

	// The last value at an input. Owned by the graph's goroutine.
	latest    value.Value
	hasLatest bool
}

func (p *port) setObservers(observers []Observer) {
	if len(observers) == 0 {
		p.observers.Store(nil)
	} else {
		p.observers.Store(&observers)
	}
}

func (p *port) observeBatch(b value.Batch) {
	if observers := p.observers.Load(); observers != nil {
		for _, o := range *observers {
			o.ObserveBatch(b)
		}
	}
}

func (p *port) observe(v value.Value) {
	if observers := p.observers.Load(); observers != nil {
		for _, o := range *observers {
			o.Observe(v)
		}
	}
}

func (p *port) Emit(v value.Value) {
	g := p.owner.graph
	g.queue.emitted++
	p.observe(v)
	if len(p.peers) > 0 {
		g.enqueue(p, v)
	}
}

func (p *port) EmitBatch(b value.Batch) {
	g := p.owner.graph
	g.queue.emitted += uint64(b.Len())
	p.observeBatch(b)
	if len(p.peers) == 0 {
		return
	}
	for s := range b.All() {
		if s.Lost == 0 {
			g.enqueue(p, s.Value)
		} else {
			g.enqueueGap(p, s.Gap())
		}
	}
}
