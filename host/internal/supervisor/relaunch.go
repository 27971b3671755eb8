package supervisor

import (
	"context"

	"google.golang.org/protobuf/proto"
)

// relaunch starts the module from its own setup. It returns the new process, or nil if that failed.
func (m *module) relaunch(ctx context.Context, afterFailure bool) *process {
	before := m.setup()
	countRestart := afterFailure && !before.pending()
	var p *process
	var err error
	if !before.pending() && before.binary.Kept() {
		p, err = m.relaunchKept(ctx, before, countRestart)
	} else {
		p, err = m.relaunchFromDisk(ctx, before, countRestart)
	}
	if err == nil {
		return p
	}
	m.announce(nil, false)
	if ctx.Err() == nil {
		m.fail("module did not start; trying again", err)
	}
	return nil
}

func (m *module) relaunchKept(ctx context.Context, before *setup, countRestart bool) (*process, error) {
	if _, err := before.stateDir(); err != nil {
		return nil, err // Without a launch, since this may last.
	}
	p, err := m.set.launch(ctx, before, before.GetName())
	if err != nil {
		return nil, err
	}
	return m.resume(ctx, p, before, countRestart)
}

// relaunchFromDisk is for a module that has no copy: a script, or one that has never started.
func (m *module) relaunchFromDisk(ctx context.Context, before *setup, countRestart bool) (*process, error) {
	name := before.GetName()
	if before.pending() {
		name = before.spec.Name
	}
	launched, err := m.set.launchFromDisk(ctx, before.spec, before.options, name)
	if err != nil {
		return nil, err
	}
	launched.settings, launched.secrets, launched.role, launched.policy = before.settings, before.secrets, before.role, before.policy
	p, err := m.resume(ctx, launched, before, countRestart)
	if err != nil {
		launched.binary.Close()
		return nil, err
	}
	before.binary.Close()
	return p, nil
}

// resume configures and starts a process. It trusts one that describes itself as before.
// After an error the process is gone.
func (m *module) resume(ctx context.Context, p *process, before *setup, countRestart bool) (*process, error) {
	if before.pending() || !proto.Equal(before.Description, p.Description) {
		return m.resumeChanged(ctx, p, countRestart)
	}
	p, err := m.set.configure(ctx, p)
	if err != nil {
		return nil, err
	}
	return p, m.bringUp(ctx, p, countRestart)
}

func (m *module) resumeChanged(ctx context.Context, p *process, countRestart bool) (*process, error) {
	p, err := m.set.checkAlone(ctx, m, p)
	if err != nil {
		return nil, err
	}
	if err := m.bringUp(ctx, p, countRestart); err != nil {
		return nil, err
	}
	m.set.warnOfLimits(p.setup)
	m.set.host.TypesChanged()
	return p, nil
}
