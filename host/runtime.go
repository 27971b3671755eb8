package host

import (
	"context"
	"fmt"
	"net"
	goruntime "runtime"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/control"
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/host/internal/tap"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/version"
	"github.com/sighost/sighost/sdk/x/wake"
)

// runtime is a host from one start to its stop. After the start, one goroutine carries out the
// restarts and the stop.
type runtime struct {
	config   Config
	began    time.Time
	modules  *supervisor.Set
	services *engine.Engine
	state    *state.Folder
	taps     *tap.Hub
	port     *net.TCPListener
	manage   manage.Transport

	life     context.Context
	shutdown context.CancelFunc
	stopped  chan struct{}

	restartWanted wake.Bell
	mu            sync.Mutex
	nextRestart   chan struct{} // closed once the restart that is yet to begin has ended
}

func launchModules(ctx context.Context, config Config) (modules *supervisor.Set, address *net.TCPAddr, err error) {
	options, err := config.supervisorOptions()
	if err == nil && config.Listen != "" {
		address, err = resolveListen(config.Listen)
	}
	if err == nil {
		modules, err = supervisor.Launch(ctx, options)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case modules.Gateway() != "" && address == nil:
		err = fmt.Errorf("the module %s has no port to serve; add -m PORT", modules.Gateway())
	case modules.Gateway() == "" && address != nil:
		err = fmt.Errorf("%w: no module serves the port; register http_server, or leave out -m", ErrNotFound)
	default:
		return modules, address, nil
	}
	modules.Close()
	return nil, nil, err
}

func startRuntime(ctx context.Context, config Config) (*runtime, error) {
	r := &runtime{config: config, began: time.Now(), stopped: make(chan struct{}), restartWanted: wake.New(), nextRestart: make(chan struct{})}
	r.life, r.shutdown = context.WithCancel(context.Background())
	if err := r.start(ctx); err != nil {
		r.stop()
		return nil, err
	}
	go func() {
		defer r.stop()
		for {
			select {
			case <-r.restartWanted:
				r.restart()
			case <-r.life.Done():
				return
			}
		}
	}()
	return r, nil
}

func (r *runtime) start(ctx context.Context) (err error) {
	var address *net.TCPAddr
	if r.modules, address, err = launchModules(ctx, r.config); err != nil {
		return err
	}
	if address != nil {
		if r.port, err = listen(address); err != nil {
			return err
		}
	}
	r.state, err = r.config.openState()
	if err != nil {
		return err
	}
	if r.services, err = engine.Open(r.config.Project, r.modules.Types(), r.config.Log); err != nil {
		return err
	}
	err = r.services.KeepState(r.state)
	if err != nil && r.config.StateDir != "" {
		return err
	}
	id, err := projectID(r.config.Project)
	if err != nil {
		return err
	}
	r.taps, r.manage = tap.NewHub(r.services), control.New(r.services, r)
	r.services.OnGone(r.taps.Gone)
	err = r.modules.Start(ctx, supervisor.Host{
		Manage: r.manage, Watch: r.taps.Serve, CheckTypes: r.services.CheckTypes, SetTypes: r.services.SetTypes, Port: r.port,
		StateDir: r.state.ModuleDir, ProjectID: id,
	})
	if err == nil {
		r.open()
	}
	return err
}

// open starts the services, and lets requests in.
func (r *runtime) open() {
	if !r.config.NoAutoStart {
		r.services.StartAuto()
	}
	r.modules.SetRunning(true)
}

// stop undoes as much of start as was done.
func (r *runtime) stop() {
	defer close(r.stopped)
	r.shutdown()
	if r.state != nil {
		defer r.state.Close()
	}
	if r.services != nil {
		r.modules.SetRunning(false)
		r.services.StopAll()
		defer r.services.Close()
	}
	if r.modules != nil {
		r.modules.Close()
	}
	if r.port != nil {
		r.port.Close()
	}
}

// requestRestart returns what is closed when the restart is over.
func (r *runtime) requestRestart(ctx context.Context) (<-chan struct{}, error) {
	// First, so that a token can be revoked whatever the state of the project.
	if err := r.modules.Reload(ctx); err != nil {
		r.config.Log.Error("cannot read the token or certificate files again", "error", err)
	}
	if err := r.services.CheckDisk(); err != nil {
		r.config.Log.Error("the runtime was not restarted, because the project on disk is invalid", "error", err)
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restartWanted.Ring()
	return r.nextRestart, nil
}

func (r *runtime) restart() {
	r.mu.Lock()
	defer close(r.nextRestart)
	r.nextRestart = make(chan struct{})
	r.mu.Unlock()

	r.config.Log.Info("restarting the runtime")
	r.modules.SetRunning(false)
	r.services.StopAll()
	r.modules.Suspend()
	if err := r.services.Reload(); err != nil {
		r.config.Log.Error("the project on disk has become invalid; going on with the old one", "error", err)
	}
	if r.modules.Resume(r.life); r.life.Err() == nil {
		r.open()
		r.config.Log.Info("runtime restarted")
	}
}

// The methods below are the host's part in the management operations.

func (r *runtime) System() manage.System {
	return manage.System{Version: version.Version, UptimeSeconds: int64(time.Since(r.began).Seconds()), Modules: r.modules.Names()}
}

func (r *runtime) Shutdown() { r.shutdown() }

func (r *runtime) Restart(ctx context.Context) error {
	_, err := r.requestRestart(ctx)
	return err
}

func (r *runtime) Modules() []manage.Module { return r.modules.Report() }

func (r *runtime) RestartModule(ctx context.Context, name string) (manage.StateChange, error) {
	return r.modules.Restart(ctx, name)
}

func (r *runtime) Metrics(ctx context.Context) []manage.Metric {
	return append(r.modules.Metrics(ctx),
		manage.Metric{Name: "sighost_taps", Help: "Terminals that are tapped now.", Value: float64(r.taps.Tapped())},
		manage.Metric{Name: "sighost_tap_dropped_total", Help: "Signals that a module was too slow to take, or that were too large.", Counter: true, Value: float64(r.taps.Dropped())},
		manage.Metric{Name: "sighost_goroutines", Help: "Goroutines in the host's process.", Value: float64(goruntime.NumGoroutine())})
}
