package remote

import (
	"context"
	"errors"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// retryPause follows a stream that broke although the module seems to be up.
	retryPause = 100 * time.Millisecond
	// After a panic the next instance is built at once, and then with pauses that grow like those of a module.
	maxPanicPause = 5 * time.Second
	healthyTime   = 10 * time.Second
)

// errPanicked ends a conversation whose capsule has panicked.
var errPanicked = errors.New("the capsule panicked")

// run keeps an instance in the module whenever the module serves, until life ends.
func (p *proxy) run(life context.Context) {
	defer p.built()
	panics := 0
	for life.Err() == nil {
		module := p.provider.Availability()
		if module.Process == nil {
			p.waitForModule(life, module)
			continue
		}
		began := time.Now()
		err := p.converse(life, module)
		if life.Err() != nil {
			return
		}
		p.built()
		p.reportInterruption()
		if time.Since(began) > healthyTime {
			panics = 0
		}
		switch {
		case !errors.Is(err, errPanicked):
			wake.Sleep(life, retryPause, module.Changed)
		case panics > 0:
			p.rest(life, module, backoff.Wait(retryPause, maxPanicPause, panics-1))
			panics++
		default:
			panics++
		}
	}
}

func (p *proxy) waitForModule(life context.Context, module *Availability) {
	if !module.Soon {
		p.update(p.discardUnsent)
	}
	p.built()
	p.service.Do(func() { p.reportConnected(false) })
	select {
	case <-module.Changed:
	case <-life.Done():
	}
}

// reportInterruption marks the end of an instance at its outputs. For most, nobody knows what it would have emitted.
func (p *proxy) reportInterruption() {
	p.update(func() {
		p.noteOutage(time.Now())
		if !p.losesNothing() {
			p.missed.Count = max(p.missed.Count, 1)
		}
	})
	p.service.Do(func() {
		p.service.SetBehind(p.declared.Resumes)
		p.reportMissed()
		p.reportConnected(false)
	})
}

// rest discards what arrives for a while, so that a capsule which keeps panicking holds nothing up.
func (p *proxy) rest(life context.Context, module *Availability, wait time.Duration) {
	p.update(func() {
		p.resting = true
		p.discardUnsent()
	})
	wake.Sleep(life, wait, module.Changed)
	p.update(func() { p.resting = false })
}
