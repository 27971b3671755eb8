package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Sources wait while a window of signals, or busyBytes, is unacknowledged. Only a cycle reaches the other limits.
const (
	busyBytes  = 2 << 20
	maxSignals = 2 << 20
	maxBytes   = 128 << 20
)

// buildWait is how long a start or an apply waits to hear whether the instance could be built.
const buildWait = 2 * time.Second

var errOverflow = errors.New("too many signals wait for the module; look for a cycle that multiplies signals")

// load is an amount of signals.
type load struct{ signals, bytes int }

// ending is how far an instance has been asked to finish.
type ending uint8

const (
	running  ending = iota
	draining        // turn off sources, and send what is held
	flushing        // also emit what is partly gathered
)

// proxy stands in the service for an instance in a module. This file is the service's side of it.
type proxy struct {
	mirror

	service    flow.ProxyContext
	provider   Provider
	declared   capsule.Type // as the service was wired with it
	properties capsule.Properties
	inputs     []string
	outputs    map[string]capsule.Output
	wake       wake.Bell // the sender of the current conversation
	sink       *sink     // nil unless the type is one
	built      func()    // ends the wait for the instance to be built

	// The last signal at the type's ConnectedOutput. Owned by the service's goroutine.
	connected, connectedKnown bool

	mu      sync.Mutex
	spool   wire.Spool
	unsent  int // the values in the spool
	window  window
	wanted  ending
	resting bool          // it has panicked, and waits to be built again
	missed  value.Gap     // what its outputs have yet to report
	current *conversation // nil between two of them

	outage   time.Time // since when a source that resumes has missed messages; zero if it has not
	announce bool      // the instance is yet to be told to
	problem  error     // the instance's last word
}

func newProxy(service flow.ProxyContext, provider Provider, t capsule.Type, properties capsule.Properties) *proxy {
	p := &proxy{
		service: service, provider: provider, declared: t, properties: properties, inputs: service.Inputs(),
		outputs: map[string]capsule.Output{}, wake: wake.New(), window: firstWindow,
	}
	for _, name := range service.Outputs() {
		p.outputs[name] = service.Output(name)
	}
	return p
}

func (p *proxy) Connect() <-chan struct{} {
	building, built := context.WithTimeout(context.Background(), buildWait)
	p.built = built
	p.service.SetConnected(p.declared.ConnectedOutput == "")
	p.service.Go(p.run)
	return building.Done()
}

func (p *proxy) Handle(input string, v value.Value) {
	if v.Size() > value.MaxWireSize {
		p.service.Discard(1)
		p.HandleGap(input, value.Gap{Count: 1})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reachable() {
		p.lose(1)
		return
	}
	wasEmpty := p.spool.Empty()
	p.spool.AddSignal(input, 0, p.service.Signal(v))
	p.spool.CutAt(p.window.runLength())
	p.unsent++
	p.spooled(wasEmpty)
}

// HandleGap sends a gap through the module, so that it keeps its place among the outputs. On a cycle
// it would come back as a new one, for ever.
func (p *proxy) HandleGap(input string, gap value.Gap) {
	process := p.provider.Availability().Process
	if process == nil || !process.knows(wire.FeatureGaps) || p.service.OnCycle() {
		p.service.PassGap(gap)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resting {
		p.missed = p.missed.Plus(gap)
		return
	}
	wasEmpty := p.spool.Empty()
	p.spool.AddGap(input, gap)
	p.spooled(wasEmpty)
}

// spooled calls the sender, and holds the sources if too much waits. Like the methods down to Drain, it needs the lock.
func (p *proxy) spooled(wasEmpty bool) {
	if wasEmpty {
		p.wake.Ring()
	}
	waiting := p.waiting()
	if p.full(waiting) {
		p.service.SetBusy(true)
	}
	if waiting.signals > maxSignals || waiting.bytes > maxBytes {
		p.service.Fail(errOverflow)
	}
}

func (p *proxy) reachable() bool {
	module := p.provider.Availability()
	return !p.resting && (module.Process != nil || module.Soon)
}

func (p *proxy) waiting() load {
	waiting := load{p.unsent, p.spool.Size()}
	if c := p.current; c != nil {
		waiting.signals += c.inFlight.signals
		waiting.bytes += c.inFlight.bytes
	}
	return waiting
}

func (p *proxy) full(l load) bool { return l.signals >= int(p.window) || l.bytes >= busyBytes }

// lose counts signals that the instance will never handle.
func (p *proxy) lose(count int) {
	p.service.Discard(uint64(count))
	p.missed = p.missed.Plus(value.Gap{Count: uint64(count)})
}

func (p *proxy) discardUnsent() {
	for !p.spool.Empty() {
		p.missed = p.missed.Plus(p.spool.Take().Signals.Gap())
	}
	p.lose(p.unsent)
	p.spool, p.unsent = wire.Spool{}, 0
}

func (p *proxy) settled() bool {
	return p.spool.Empty() && (p.current == nil || len(p.current.unacked) == 0)
}

func (p *proxy) ask(step ending) {
	if p.wanted < step {
		p.wanted = step
		p.wake.Ring()
	}
}

func (p *proxy) Drain() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ask(draining)
	return p.settled() && (p.current == nil || p.current.asked >= p.wanted)
}

func (p *proxy) Flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ask(flushing)
}

func (p *proxy) Settled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.settled()
}

// Stop counts what the last handlers added after run had ended.
func (p *proxy) Stop() {
	p.update(p.discardUnsent)
	p.reportMissed()
}

// reportMissed puts a gap on the outputs for what has been lost since the last one.
func (p *proxy) reportMissed() {
	p.mu.Lock()
	missed := p.missed
	p.missed = value.Gap{}
	p.mu.Unlock()
	p.service.PassGap(missed)
}

// reportConnected leaves out a repeat, as when a new instance begins with the false that the host has said.
func (p *proxy) reportConnected(connected bool) {
	output := p.outputs[p.declared.ConnectedOutput]
	if output == nil || (p.connectedKnown && p.connected == connected) {
		return
	}
	p.connected, p.connectedKnown = connected, true
	p.service.SetConnected(connected)
	output.Emit(value.Bool(connected))
}

// update changes the books, and then lets the sources go on, or a stop or an apply that waits look again.
func (p *proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	switch {
	case p.sink != nil:
		p.sink.regulate()
	case !p.full(p.waiting()):
		p.service.SetBusy(false)
	}
	if p.current != nil && (p.sink != nil || !p.spool.Empty() || len(p.current.requests) > 0 || p.announce) {
		p.wake.Ring()
	}
	p.service.Recheck()
}
