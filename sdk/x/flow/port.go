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
	if observers := p.observers.Load(); observers != nil {
		for _, o := range *observers {
			o.ObserveBatch(b)
		}
	}
	if len(p.peers) == 0 {
		return
	}
	for s := range b.All() {
		if s.Lost == 0 {
			g.enqueue(p, s.Value)
		}
	}
}
