package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/backoff"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// provenAfter is how long a process must stay healthy for its next crash to count as the first.
	provenAfter = 10 * time.Second
)

// upgrade asks a module's supervisor to swap in a process that has been checked.
type upgrade struct {
	process *process
	done    chan error
}

// supervise keeps the module up until halt. p is its running process, or nil if that is yet to be launched.
func (m *module) supervise(p *process) {
	ctx, cancel := context.WithCancel(context.Background())
	m.stopSupervising, m.supervised = cancel, make(chan struct{})
	go func() {
		defer close(m.supervised)
		for failures := 0; ctx.Err() == nil; {
			var wanted *upgrade
			if p == nil {
				wanted = m.backOff(ctx, failures)
			} else {
				began := time.Now()
				wanted = m.keep(ctx, p)
				if time.Since(began) >= provenAfter {
					failures = 0
				}
			}
			switch {
			case wanted != nil:
				p, failures = m.swapIn(ctx, wanted), 0
			case p != nil:
				p = nil
			case ctx.Err() == nil:
				p = m.relaunch(ctx, true)
				failures++
			}
		}
		if p != nil {
			m.takeDown(p, manage.Stopped, true, false)
		}
		m.announce(nil, false)
		m.change(func() { m.report.State = manage.Stopped })
	}()
}

// halt stops the module, within the limit of a stop.
func (m *module) halt() {
	if m.stopSupervising != nil {
		m.stopSupervising()
		<-m.supervised
		m.stopSupervising = nil
	}
}

func (m *module) backOff(ctx context.Context, failures int) *upgrade {
	if failures == 0 {
		return nil
	}
	select {
	case wanted := <-m.upgrades:
		return &wanted
	case <-time.After(backoff.Wait(firstBackoff, maxBackoff, failures-1)):
	case <-ctx.Done():
	}
	return nil
}

// keep watches a process until it fails, is to be upgraded or is to stop, and takes it down.
func (m *module) keep(ctx context.Context, p *process) *upgrade {
	// A fifth of the time-out passes between checks, and the rest is the time to answer.
	interval := m.set.options.HealthTimeout / 5
	for {
		err := m.checkHealth(ctx, p, m.set.options.HealthTimeout-interval)
		if err == nil || ctx.Err() != nil {
			select {
			case <-time.After(interval - time.Duration(time.Now().UnixNano())%interval): // All modules at once wake the host less.
				continue
			case <-p.Exited():
				err = p.exitError()
			case wanted := <-m.upgrades:
				m.takeDown(p, manage.Restarting, true, true)
				return &wanted
			case <-ctx.Done():
				m.takeDown(p, manage.Stopped, true, false)
				return nil
			}
		}
		m.fail("module went down; starting it again", err)
		unharmed := errors.Is(err, errSocketGone)
		m.takeDown(p, manage.Restarting, unharmed, unharmed)
		return nil
	}
}

func (m *module) checkHealth(ctx context.Context, p *process, limit time.Duration) error {
	reply, err := call(ctx, p, limit, p.Client.Health, &pb.Empty{})
	if err != nil {
		return fmt.Errorf("health check: %w", err)
	}
	const longestStatus = 500
	status := []rune(p.Output.Clean(reply.GetStatus()))
	m.change(func() { m.report.Status = string(status[:min(len(status), longestStatus)]) })
	return p.checkSockets()
}

func (m *module) fail(message string, err error) {
	m.set.options.Log.Error(message, "module", m.spec.Name, "error", err)
	m.change(func() { m.report.State, m.report.LastError = manage.Restarting, err.Error() })
}

// relaunch returns the module's new process, or nil if it could not be started.
func (m *module) relaunch(ctx context.Context, afterFailure bool) *process {
	p, err := m.set.candidate(ctx, m, false)
	if err == nil {
		err = m.bringUp(ctx, p, afterFailure)
	}
	if err != nil {
		m.announce(nil, false)
		if ctx.Err() == nil {
			m.fail("module did not start; trying again", err)
		}
		return nil
	}
	if afterFailure {
		m.set.options.Log.Info("module is back", "module", m.spec.Name, "pid", p.PID())
	}
	return p
}

func (m *module) swapIn(ctx context.Context, wanted *upgrade) *process {
	err := m.bringUp(ctx, wanted.process, true)
	defer func() { wanted.done <- err }()
	if err != nil {
		m.announce(nil, false)
		m.fail("module did not start; trying again", err)
		return nil
	}
	m.set.options.Log.Info("module restarted", "module", m.spec.Name, "version", wanted.process.GetVersion(), "pid", wanted.process.PID())
	return wanted.process
}
