package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wake"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Sources wait while a window of signals, or busyBytes, is unconfirmed. Only a cycle reaches the other limits.
const (
	busyBytes  = 2 << 20
	maxSignals = 2 << 20
	maxBytes   = 128 << 20
)

const (
	// buildWait is how long a service's start waits to hear whether the instance could be built.
	buildWait = 2 * time.Second
	// retryPause follows a stream that broke although the module seems to be up.
	retryPause = 100 * time.Millisecond
)

var errOverflow = errors.New("too many signals wait for the module; look for a cycle that multiplies signals")

// load is an amount of signals.
type load struct{ signals, bytes int }

// message is an input that has been sent and not yet confirmed.
type message struct {
	load
	sent  time.Time
	ahead int // the signals that were unconfirmed then, its own included
}

// proxy stands in the service for an instance in a module.
type proxy struct {
	service    capsule.Context
	provider   Provider
	typeName   string
	properties capsule.Properties
	outputs    map[string]capsule.Output
	wake       wake.Bell
	built      func() // ends the wait of the service's start

	mu          sync.Mutex
	spool       wire.Spool
	unsent      int
	window      window
	unconfirmed []message
	inFlight    load // their sum
	connected   bool
	draining    bool
	drainAsked  bool // of this stream
}

func newProxy(service capsule.Context, provider Provider, t capsule.Type, properties capsule.Properties) *proxy {
	building, built := context.WithTimeout(context.Background(), buildWait)
	defer built()
	p := &proxy{
		service: service, provider: provider, typeName: t.Name, properties: properties,
		outputs: map[string]capsule.Output{}, wake: wake.New(), built: built, window: firstWindow,
	}
	for _, name := range t.Outputs {
		p.outputs[name] = service.Output(name)
	}
	service.Go(p.run)
	<-building.Done()
	return p
}

func (p *proxy) Handle(input string, v value.Value) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v.Size() > value.MaxWireSize || !p.reachable() {
		p.service.Discard(1)
		return
	}
	p.spool.Add(input, 0, v)
	p.spool.CutAt(p.window.runLength())
	if p.unsent++; p.unsent == 1 {
		p.wake.Ring()
	}
	if waiting := p.waiting(); p.full(waiting) {
		p.service.SetBusy(true)
		if waiting.signals > maxSignals || waiting.bytes > maxBytes {
			p.service.Fail(errOverflow)
		}
	}
}

func (p *proxy) reachable() bool {
	now := p.provider.Availability()
	return now.Process != nil || now.Soon
}

func (p *proxy) waiting() load {
	return load{p.unsent + p.inFlight.signals, p.spool.Size() + p.inFlight.bytes}
}

func (p *proxy) full(l load) bool { return l.signals >= int(p.window) || l.bytes >= busyBytes }

func (p *proxy) Drain() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.draining {
		p.draining = true
		p.wake.Ring()
	}
	return p.unsent == 0 && len(p.unconfirmed) == 0 && (p.drainAsked || !p.connected)
}

// Stop counts what the last handlers added after run had ended.
func (p *proxy) Stop() { p.discardUnsent() }

// run keeps an instance in the module whenever the module serves, until the service stops.
func (p *proxy) run(ctx context.Context) {
	for ctx.Err() == nil {
		now := p.provider.Availability()
		var retry <-chan time.Time
		if now.Process != nil {
			p.converse(ctx, now)
			retry = time.After(retryPause)
		} else if !now.Soon {
			p.discardUnsent()
		}
		p.built()
		p.update(func() {})
		select {
		case <-now.Changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// update changes the books, and then lets the sources go on, or a stop that waits look again.
// It blocks while the service has no room.
func (p *proxy) update(change func()) {
	p.mu.Lock()
	change()
	draining := p.draining
	if !p.full(p.waiting()) {
		p.service.SetBusy(false)
	}
	if p.unsent > 0 || p.draining != p.drainAsked {
		p.wake.Ring()
	}
	p.mu.Unlock()
	if draining {
		p.service.Do(func() {})
	}
}

func (p *proxy) discardUnsent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.service.Discard(uint64(p.unsent))
	p.spool, p.unsent = wire.Spool{}, 0
}
