package supervisor

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
)

// module is a registered module, across its processes.
type module struct {
	set          *Set
	spec         Spec
	upgrades     chan upgrade
	availability atomic.Pointer[remote.Availability]

	// Used by whoever starts and stops the set.
	stopSupervising context.CancelFunc
	supervised      chan struct{}

	mu          sync.Mutex
	description *description
	process     *process // launched and configured; nil while there is none
	routable    bool     // process has started
	report      manage.Module
}

func newModule(set *Set, spec Spec, p *process) *module {
	spec.Name = p.GetName()
	m := &module{set: set, spec: spec, upgrades: make(chan upgrade), description: p.description, process: p}
	m.report = manage.Module{Name: spec.Name, Version: p.GetVersion(), State: manage.Stopped}
	m.availability.Store(&remote.Availability{Changed: make(chan struct{})})
	return m
}

func (m *module) Availability() *remote.Availability { return m.availability.Load() }

func (m *module) Checker() *remote.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil {
		return nil
	}
	return m.process.remote()
}

// announce tells the module's capsule instances where it stands.
func (m *module) announce(serving *remote.Process, soon bool) {
	close(m.availability.Swap(&remote.Availability{Process: serving, Soon: soon, Changed: make(chan struct{})}).Changed)
}

// view returns what the module last said of itself, and its process if that has started.
func (m *module) view() (*description, *process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.routable {
		return m.description, nil
	}
	return m.description, m.process
}

func (m *module) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// bringUp starts a process that fits, and makes it the module's. After an error the process is gone.
func (m *module) bringUp(ctx context.Context, p *process, restarted bool) error {
	err := m.set.port.prepare(ctx, p)
	if err == nil {
		err = p.start(ctx, hostService{set: m.set, module: m})
	}
	if err == nil {
		err = m.set.credentials.admit(ctx, p, func() {
			m.change(func() { m.process, m.routable = p, true })
		})
	}
	if err != nil {
		m.change(func() { m.process = nil })
		m.set.port.forget(p)
		p.close()
		return err
	}
	m.set.adopt(m, p.description)
	m.announce(p.remote(), false)
	if len(p.routes) > 0 {
		m.set.port.publish()
	}
	m.change(func() {
		m.report.State, m.report.PID, m.report.Version = manage.Running, p.PID(), p.GetVersion()
		if restarted {
			m.report.Restarts++
		}
	})
	return nil
}

// takeDown withdraws a process, and then ends it: cleanly if it can still be asked to.
// soon says that another is about to take its place.
func (m *module) takeDown(p *process, state manage.State, cleanly, soon bool) {
	m.change(func() {
		m.process, m.routable = nil, false
		m.report.State, m.report.PID, m.report.Status = state, 0, ""
	})
	m.announce(nil, soon)
	if !cleanly {
		p.Kill() // First, to end the calls that wait for it.
	}
	m.set.port.forget(p)
	if !cleanly {
		if len(p.routes) > 0 {
			m.set.background.Go(m.set.port.publish)
		}
		p.close()
		return
	}
	if len(p.routes) > 0 {
		m.set.port.publish() // First, so that the gateway hangs up, and the stop need not wait for that.
	}
	if err := p.stop(); err != nil {
		m.set.options.Log.Warn("module did not stop cleanly, and was killed", "module", m.spec.Name, "error", err)
	}
}

func bind(d *description, provider remote.Provider) []capsule.Type {
	types := make([]capsule.Type, len(d.types))
	for i, t := range d.types {
		types[i] = remote.Bind(t, provider)
	}
	return types
}
