package moduletest

import (
	"context"
	"slices"
	"syscall"

	"github.com/sighost/sighost/sdk/manage"
)

// lastProcess is the process of a module that the test last acted on or waited for.
type lastProcess struct {
	pid    int
	signal syscall.Signal // what the test sent it, if anything
}

// Module returns what /modules says of a module. It waits while mgmt_http or http_server is down.
func (h *Host) Module(name string) manage.Module {
	h.t.Helper()
	var modules []manage.Module
	h.retry("cannot list the modules", func(ctx context.Context) (err error) {
		modules, err = h.Manage().Modules(ctx)
		return err
	})
	at := slices.IndexFunc(modules, func(m manage.Module) bool { return m.Name == name })
	if at < 0 {
		h.t.Fatalf("there is no module %q among %+v", name, modules)
	}
	return modules[at]
}

// Kill ends a module's process with SIGKILL, and does not wait for the next one.
func (h *Host) Kill(name string) {
	h.t.Helper()
	// A frozen process may be the one that /modules passes through.
	last := h.last[name]
	if last.signal == syscall.SIGSTOP {
		err := syscall.Kill(last.pid, syscall.SIGKILL)
		if err == nil {
			h.last[name] = lastProcess{last.pid, syscall.SIGKILL}
			return
		}
	}
	h.strike(name, syscall.SIGKILL)
}

// Freeze stops a module's process with SIGSTOP. The host replaces it after its health time-out, which
// is 5 s unless [Options.Args] has --health-timeout.
func (h *Host) Freeze(name string) {
	h.t.Helper()
	h.strike(name, syscall.SIGSTOP)
}

func (h *Host) strike(name string, signal syscall.Signal) {
	h.t.Helper()
	Eventually(h.t, "a process of "+name+" to signal", func() bool {
		h.last[name] = lastProcess{h.unharmed(name), signal}
		return syscall.Kill(h.last[name].pid, signal) == nil
	})
}

// Restart upgrades a module in place, from its binary on disk, and waits until the new process runs.
func (h *Host) Restart(name string) {
	h.t.Helper()
	old := h.unharmed(name)
	h.last[name] = lastProcess{pid: old}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if _, err := h.Manage().RestartModule(ctx, name); err != nil {
		h.t.Fatalf("cannot restart %s: %v", name, err)
	}
	h.awaitRunning(name, func(m manage.Module) bool { return m.PID != old })
}

// WaitForRecovery waits until a module runs in a new process: newer than the one that Kill, Freeze or
// Restart last met or that WaitForRecovery last returned, or else than its first. So it also follows
// a module that crashes by itself.
func (h *Host) WaitForRecovery(name string) manage.Module {
	h.t.Helper()
	last, known := h.last[name]
	m := h.awaitRunning(name, func(m manage.Module) bool { return m.PID != last.pid && (known || m.Restarts > 0) })
	h.last[name] = lastProcess{pid: m.PID}
	return m
}

// unharmed waits for a running process that the test has not signalled, and returns its id.
func (h *Host) unharmed(name string) int {
	h.t.Helper()
	last := h.last[name]
	return h.awaitRunning(name, func(m manage.Module) bool { return m.PID != last.pid || last.signal == 0 }).PID
}

func (h *Host) awaitRunning(name string, wanted func(manage.Module) bool) (m manage.Module) {
	h.t.Helper()
	running := poll(func() bool {
		m = h.Module(name)
		return m.State == manage.Running && m.PID > 0 && wanted(m)
	})
	if !running {
		h.t.Fatalf("gave up after %v waiting for a new process of %s: %+v", Patience, name, m)
	}
	return m
}
