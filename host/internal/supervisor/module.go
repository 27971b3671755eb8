package supervisor

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/host/internal/child"
	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// module is a registered module, across its processes.
type module struct {
	set          *Set
	availability atomic.Pointer[remote.Availability]
	pulse        *flow.Pulse

	// Used by whoever has the turn to change the set. Both are nil while the module is halted.
	endSupervision   context.CancelCauseFunc
	supervisionEnded chan struct{}

	mu      sync.Mutex
	current *setup   // of the process that last started
	process *process // nil unless one has started and still runs
	report  manage.Module
	problem string // what the process last said of itself
}

func newModule(set *Set, first *setup) *module {
	m := &module{set: set, current: first, pulse: flow.NewPulse(flow.CatchUpLimit)}
	m.setState(manage.Stopped, 0)
	m.availability.Store(&remote.Availability{Changed: make(chan struct{}), Pulse: m.pulse})
	return m
}

// announce tells the module's capsule instances where it stands.
func (m *module) announce(serving *remote.Process, soon bool) {
	previous := m.availability.Swap(&remote.Availability{Process: serving, Soon: soon, Changed: make(chan struct{}), Pulse: m.pulse})
	close(previous.Changed)
}

// view returns the module's setup, and its process or nil.
func (m *module) view() (*setup, *process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current, m.process
}

func (m *module) setup() *setup {
	current, _ := m.view()
	return current
}

func (m *module) name() string { return m.setup().GetName() }

func (m *module) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// setState needs mu.
func (m *module) setState(state manage.State, pid int) {
	if state != m.report.State || pid != m.report.PID {
		m.report.State, m.report.PID, m.report.Since = state, pid, time.Now().UnixMilli()
	}
}

func (m *module) setSetup(next *setup) {
	m.update(func() { m.current = next })
	m.claimTypes(next)
}

func (m *module) stateChange() manage.StateChange {
	m.mu.Lock()
	defer m.mu.Unlock()
	change := manage.StateChange{Name: m.current.GetName(), State: m.report.State}
	if change.State == manage.Restarting {
		change.Error = m.report.LastError
	}
	return change
}

// carries reports whether the answer to the request in ctx has to pass through the module.
func (m *module) carries(ctx context.Context) bool {
	caller, viaModule := ctx.Value(callingModule{}).(*module)
	return viaModule && (caller == m || m.setup().GetGateway())
}

// bringUp starts a configured process, and makes it and its setup the module's. After an error the
// process is gone, and the module is as it was.
func (m *module) bringUp(ctx context.Context, p *process, countRestart bool) error {
	if err := m.start(ctx, p); err != nil {
		m.set.port.forget(p)
		p.close()
		return err
	}
	m.claimTypes(p.setup)
	m.announce(p.remote(), false)
	if len(p.routes) > 0 {
		m.set.port.publish()
	}
	m.update(func() {
		m.setState(manage.Running, p.PID())
		if countRestart {
			m.report.Restarts++
		}
	})
	return nil
}

func (m *module) start(ctx context.Context, p *process) error {
	if err := m.set.port.prepare(ctx, p); err != nil {
		return err
	}
	host := hostService{set: m.set, module: m, setup: p.setup}
	if err := p.start(ctx, host); err != nil {
		return err
	}
	return m.set.credentials.admit(ctx, p, func() {
		m.update(func() { m.current, m.process = p.setup, p })
	})
}

// withdraw takes a process out of use. soon says that another is about to take its place.
func (m *module) withdraw(p *process, state manage.State, soon bool) {
	m.update(func() {
		m.process = nil
		m.report.Status, m.problem = "", ""
		m.setState(state, 0)
	})
	m.announce(nil, soon)
	m.set.port.forget(p)
}

// stop withdraws a process, and asks it to end.
func (m *module) stop(p *process, state manage.State, soon bool) {
	m.withdraw(p, state, soon)
	if len(p.routes) > 0 {
		m.set.port.publish() // First, so that the gateway hangs up, and the stop need not wait for that.
	}
	if err := p.stop(); err != nil {
		m.set.log.Warn("module did not stop cleanly, and was killed", "module", p.GetName(), "error", err)
	}
}

// kill withdraws a process that has failed, and ends it.
func (m *module) kill(p *process) {
	m.withdraw(p, manage.Restarting, false)
	p.Kill() // First, to end the calls that wait for it.
	if len(p.routes) > 0 {
		m.set.background.Go(m.set.port.publish)
	}
	p.close()
}

// copyBinary keeps the binary of a module that is not running from being written over.
func (m *module) copyBinary() {
	current := m.setup()
	if current.pending() {
		return
	}
	if err := current.binary.CopyPrivately(); err != nil {
		m.set.log.Warn("the module has no private copy", "module", current.GetName(), "error", err)
	}
}

// warnOfLimits logs where a setup gives less than the module or the operator has asked for.
func (s *Set) warnOfLimits(u *setup) {
	log := s.log.With("module", u.GetName())
	if asked := access.Role(u.GetRole()); asked.Valid() && u.role.Require(asked) != nil && u.spec.Role == "" {
		log.Warn(fmt.Sprintf(`the module asks for the role %s, and has read; if you trust it, add "role": %[1]q to its entry`, asked))
	}
	if u.spec.MaxMemory > 0 && !child.MeasuresUsage {
		log.Warn("max_memory is not enforced: it needs Linux")
	}
	if u.policy == nil {
		return
	}
	if gaps := u.policy.Gaps(); gaps != "" {
		log.Warn("the module's sandbox is incomplete", "reason", gaps)
	}
	for _, path := range u.policy.Paths {
		if _, err := os.Stat(path); err != nil {
			log.Warn("a sandbox can only open what exists; the module is restarted once this does", "path", path)
		}
	}
}
