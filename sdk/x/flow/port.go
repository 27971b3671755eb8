package flow

import (
	"cmp"
	"sync/atomic"
	"time"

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

func (p *port) observe(v value.Value, stamp stamp) {
	if observers := p.observers.Load(); observers != nil {
		p.show(*observers, v, stamp)
	}
}

func (p *port) show(observers []Observer, v value.Value, stamp stamp) {
	if stamp == 0 {
		for _, o := range observers {
			o.Observe(v)
		}
		return
	}
	stamped := &p.owner.graph.queue.stamped
	stamped.Reset()
	stamped.AppendSignal(stamp.signal(v))
	p.observeBatch(*stamped)
}

func (p *port) Emit(v value.Value) { p.emit(v, p.owner.graph.queue.stamp) }

func (p *port) EmitAt(v value.Value, at time.Time) { p.emit(v, stampAt(at)) }

func (p *port) emit(v value.Value, stamp stamp) {
	g := p.owner.graph
	g.queue.emitted++
	p.observe(v, stamp)
	if len(p.peers) > 0 {
		g.enqueue(p, v, stamp)
	}
}

func (p *port) EmitBatch(b value.Batch) {
	g := p.owner.graph
	if cause := g.queue.stamp; cause != 0 {
		for s := range b.All() {
			if s.Lost > 0 {
				p.EmitGap(s.Gap())
			} else {
				p.emit(s.Value, cmp.Or(stampOf(s), cause))
			}
		}
		return
	}
	g.queue.emitted += uint64(b.Len())
	p.observeBatch(b)
	if len(p.peers) == 0 {
		return
	}
	g.enqueueBatch(p, b.Clone())
}
