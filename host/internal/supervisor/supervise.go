package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/manage"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// provenAfter is how long a process must stay healthy for its next crash to count as the first.
	provenAfter = 10 * time.Second
	// maxStatus is in characters.
	maxStatus = 500
)

// Why a module is halted.
var (
	errStopped  = errors.New("the module is stopped")
	errReplaced = errors.New("another process is about to take its place")
)

func (m *module) supervised() bool { return m.endSupervision != nil }

// supervise has a goroutine keep the module up until halt. p is its running process, or nil if the
// last try to start one has failed.
func (m *module) supervise(p *process) {
	ctx, cancel := context.WithCancelCause(context.Background())
	ended := make(chan struct{})
	m.endSupervision, m.supervisionEnded = cancel, ended
	go func() {
		defer close(ended)
		m.keepUp(ctx, p)
	}()
}

func (m *module) startIfHalted(ctx context.Context) {
	if !m.supervised() {
		m.supervise(m.relaunch(ctx, false))
	}
}

// halt stops the module, within the limit of a stop. It does nothing to one that is halted.
func (m *module) halt(reason error) {
	if !m.supervised() {
		return
	}
	m.endSupervision(reason)
	<-m.supervisionEnded
	m.endSupervision, m.supervisionEnded = nil, nil
}

func (m *module) keepUp(ctx context.Context, p *process) {
	launches := 0 // since a process last proved itself
	if p == nil {
		launches = 1
	}
	for ctx.Err() == nil {
		if p == nil {
			p = m.retry(ctx, launches)
			launches++
			continue
		}
		began := time.Now()
		err := m.watch(ctx, p)
		if ctx.Err() != nil {
			break
		}
		if time.Since(began) >= provenAfter {
			launches = 0
		}
		m.takeDown(p, err)
		p = nil
	}

	soon := p != nil && errors.Is(context.Cause(ctx), errReplaced)
	if soon {
		m.stop(p, manage.Restarting, true)
		return
	}
	if p != nil {
		m.stop(p, manage.Stopped, false)
	}
	m.announce(nil, false)
	m.update(func() { m.setState(manage.Stopped, 0) })
}

// retry launches the module again: at once the first time, and then after pauses that grow.
func (m *module) retry(ctx context.Context, launches int) *process {
	if launches > 0 {
		m.copyBinary()
		wake.Sleep(ctx, backoff.Wait(firstBackoff, maxBackoff, launches-1), nil)
	}
	if ctx.Err() != nil {
		return nil
	}
	p := m.relaunch(ctx, true)
	if p != nil {
		m.set.log.Info("module is back", "module", p.GetName(), "pid", p.PID())
	}
	return p
}

// watch returns why a process has failed, or that ctx has ended.
func (m *module) watch(ctx context.Context, p *process) error {
	sandbox := sandboxWatch{set: m.set, process: p}
	for {
		// A fifth of the time-out passes between checks, and the rest is the time to answer.
		timeout := m.set.healthTimeout()
		interval := timeout / 5
		if err := m.checkHealth(ctx, p, timeout-interval); err != nil {
			return err
		}
		m.pulse.Beat(interval)
		if err := sandbox.check(ctx); err != nil {
			return err
		}
		// Checking all modules at the same moment wakes the host less.
		pause := interval - time.Duration(time.Now().UnixNano())%interval
		select {
		case <-time.After(pause):
		case <-p.Exited():
			return p.exitError()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *module) checkHealth(ctx context.Context, p *process, limit time.Duration) error {
	reply, err := call(ctx, p, limit, p.Client().Health, &pb.Empty{})
	if err != nil {
		return fmt.Errorf("health check: %w", err)
	}
	status, problem := p.statusLine(reply.GetStatus()), p.statusLine(reply.GetProblem())
	m.update(func() { m.report.Status, m.problem = status, problem })
	return p.checkSockets()
}

func (p *process) statusLine(said string) string {
	line := []rune(p.output.Clean(said))
	return string(line[:min(len(line), maxStatus)])
}

// takeDown ends a process that has failed: cleanly, if it is only outdated.
func (m *module) takeDown(p *process, failure error) {
	m.fail("module went down; starting it again", failure)
	if errors.Is(failure, errOutdated) {
		m.stop(p, manage.Restarting, true)
		return
	}
	m.kill(p)
}

// fail records why the module is down. An optional module, or a state folder, may be away for weeks,
// so that reason is logged only when it changes.
func (m *module) fail(message string, err error) {
	m.mu.Lock()
	current, repeated := m.current, m.report.LastError == err.Error()
	m.report.LastError = err.Error()
	m.setState(manage.Restarting, m.report.PID)
	m.mu.Unlock()
	lasting := current.pending() || errors.Is(err, errNoFolder)
	if !repeated || !lasting {
		m.set.log.Error(message, "module", current.GetName(), "error", err)
	}
}

// relaunch starts the module from its own setup. It returns the new process, or nil if that failed.
func (m *module) relaunch(ctx context.Context, afterFailure bool) *process {
	before := m.setup()
	countRestart := afterFailure && !before.pending()
	var p *process
	var err error
	if !before.pending() && before.binary.Intact() {
		p, err = m.relaunchIntact(ctx, before, countRestart)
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

func (m *module) relaunchIntact(ctx context.Context, before *setup, countRestart bool) (*process, error) {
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
