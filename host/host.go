// Package host is the sighost runtime, for a Go program to embed.
//
// A start has these steps, and a failure undoes them in reverse:
//
//  1. The port and the state folder are opened.
//  2. The modules are launched and describe themselves; their order and settings are checked.
//  3. The project is loaded.
//  4. The modules start in order.
//  5. The auto_start services start. One that fails is logged and shown as failed.
//
// A host of a cluster takes step 5 only when it is elected.
//
// A stop ends the services, then the taps, then the modules in reverse.
// The methods of a Host may be called from any goroutine.
package host

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// Host runs one project. It can be started and stopped any number of times.
type Host struct {
	config  Config
	mu      sync.Mutex // one start or stop at a time
	current atomic.Pointer[runtime]
}

// New returns a host that has not started.
func New(config Config) *Host {
	if config.Log == nil {
		config.Log = hclog.NewNullLogger()
	}
	return &Host{config: config}
}

// launchModules runs the modules only to learn their capsule types. Close the plan.
func launchModules(ctx context.Context, config Config, scope supervisor.Scope) (*supervisor.Plan, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	address, err := resolveListen(config.Listen)
	if err != nil {
		return nil, err
	}
	options, err := config.supervisorOptions(address)
	if err != nil {
		return nil, err
	}
	return supervisor.New(config.Log).Prepare(ctx, options, scope)
}

// Start returns once all is running. ctx bounds the start alone. After an error nothing is left.
func (h *Host) Start(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running() != nil {
		return errors.New("the host is already running")
	}
	return inConfigWords(startProcess(ctx, h.config, h.current.Store))
}

// Stop returns once all has stopped. It does nothing to a host that is not running.
func (h *Host) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.running(); r != nil {
		r.Shutdown()
		<-r.stopped
	}
}

// Done is closed once the latest start has ended, by [Host.Stop] or through the management API.
// Before the first start it is nil.
func (h *Host) Done() <-chan struct{} {
	if r := h.current.Load(); r != nil {
		return r.stopped
	}
	return nil
}

// Addr returns where the running host listens, or nil.
func (h *Host) Addr() net.Addr {
	if r := h.running(); r != nil && r.port != nil {
		return r.port.Addr()
	}
	return nil
}

// Restart stops and starts the runtime with the configuration and the project as they are now, and
// keeps the port open meanwhile. If they are invalid, all runs on as it is, and the error says why.
func (h *Host) Restart(ctx context.Context) error {
	r := h.running()
	if r == nil {
		return errNotRunning
	}
	done, err := r.requestRestart(ctx)
	if err != nil {
		return inConfigWords(err)
	}
	select {
	case <-done:
		return nil
	case <-r.stopped:
		return errNotRunning
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Apply reads the configuration, the tokens, the certificate and the project again, and changes only
// what differs, while services run. If anything is invalid, the project and the modules stay as they
// are. For a dry run, use [Host.Manage].
func (h *Host) Apply(ctx context.Context) ([]manage.Change, error) {
	r := h.running()
	if r == nil {
		return nil, errNotRunning
	}
	changes, err := r.Apply(ctx, false)
	return changes, inConfigWords(err)
}

// Manage returns the management operations, which work whenever the host is running.
func (h *Host) Manage() manage.Client {
	return manage.Client{Call: func(ctx context.Context, request manage.Request) (manage.Reply, error) {
		if r := h.running(); r != nil {
			return r.manage(ctx, request)
		}
		return manage.Reply{}, errNotRunning
	}}
}

var errNotRunning = fault.New(fault.Unavailable, "the host is not running")

func (h *Host) running() *runtime {
	select {
	case <-h.Done():
		return nil
	default:
		return h.current.Load()
	}
}
