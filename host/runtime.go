package host

import (
	"context"
	"net"
	goruntime "runtime"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/control"
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/logqueue"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/replay"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/host/internal/tap"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/version"
)

// process is a host from one start to its stop.
type process struct {
	first Config // as at the start
	log   hclog.Logger
	began time.Time
	port  *net.TCPListener
	// These are set by the first runtime's start.
	cluster   supervisor.Cluster
	projectID string

	life     context.Context
	shutdown context.CancelFunc
	stopped  chan struct{}
	// settle says that a host of a cluster knows its role.
	settle func()
}

// runtime is all that runs in a process. A single host has one, and a host of a cluster one after another.
type runtime struct {
	*process
	state    *state.Folder
	modules  *supervisor.Set
	services *engine.Engine
	taps     *tap.Hub
	alarms   *alarms.List
	replays  *replay.Jobs
	manage   manage.Transport
	member   *member // nil on a single host

	// turn holds a token while the start, a change or the stop is under way.
	turn chan struct{}

	// typesMu keeps an older list of capsule types from overtaking a newer one.
	typesMu sync.Mutex
}

// startProcess tells use of the runtime, and later of each that follows it.
func startProcess(ctx context.Context, config Config, use func(*runtime)) (err error) {
	if err := config.check(); err != nil {
		return err
	}
	p := &process{first: config, log: config.Log, began: time.Now(), stopped: make(chan struct{})}
	// The port comes first, since a sandbox has to know its number.
	p.port, err = listen(config.Listen)
	if err != nil {
		return err
	}
	p.life, p.shutdown = context.WithCancel(context.Background())
	settled, settle := context.WithCancel(ctx)
	defer settle()
	p.settle = settle

	r := newRuntime(p)
	if err := r.start(ctx, config); err != nil {
		p.end()
		return err
	}
	use(r)
	go r.keep(use)
	if r.member != nil {
		wake.Sleep(settled, settleLimit, nil)
	}
	return nil
}

// keep stops the runtime when its time has come, and then the process.
func (r *runtime) keep(use func(*runtime)) {
	defer r.end()
	for {
		startOver := r.awaitEnd()
		r.turn <- struct{}{}
		r.stop()
		if !startOver {
			return
		}
		r = r.successor()
		if r == nil {
			return
		}
		use(r)
	}
}

func (p *process) end() {
	p.shutdown()
	if p.port != nil {
		p.port.Close()
	}
	close(p.stopped)
}

func newRuntime(p *process) *runtime {
	return &runtime{process: p, modules: supervisor.New(p.log), turn: make(chan struct{}, 1)}
}

// start leaves nothing behind after an error.
func (r *runtime) start(ctx context.Context, config Config) error {
	r.turn <- struct{}{}
	if err := r.startParts(ctx, config); err != nil {
		r.stop()
		return err
	}
	r.endTurn()
	return nil
}

func (r *runtime) startParts(ctx context.Context, config Config) (err error) {
	r.state, err = config.openState()
	if err != nil {
		return err
	}
	plan, err := r.prepareModules(ctx, config, supervisor.Changed)
	if err != nil {
		return err
	}
	defer plan.Close()
	if r.projectID == "" {
		r.cluster, _ = plan.Cluster() // The check reports it.
	}
	if err := r.checkCluster(plan); err != nil {
		return err
	}
	r.member = newMember(r.cluster)
	if err := r.openProject(ctx, config.projectOptions(plan.Types())); err != nil {
		return err
	}
	if err := plan.Start(ctx); err != nil {
		return err
	}
	r.open(config)
	if r.member != nil {
		r.join()
	}
	return nil
}

// openProject loads the project, and connects its services with the modules.
func (r *runtime) openProject(ctx context.Context, options project.Options) error {
	files, err := project.Open(r.first.Project, options)
	if err != nil {
		return err
	}
	r.services = engine.New(files, r.log)
	if err := r.settleProjectID(); err != nil {
		return err
	}
	if r.member == nil {
		err = r.services.KeepState(r.state)
	} else {
		err = r.services.ShareState(r.state)
	}
	if err != nil && r.first.StateDir != "" {
		return err
	}
	r.taps = tap.NewHub(r.services)
	r.services.OnGone(r.taps.Gone)
	r.services.Join(r.taps)
	r.taps.ResumeFollowers()
	r.alarms, err = alarms.Join(ctx, r.services, r.taps.Journal, r.first.PublicURL)
	if err != nil {
		return err
	}
	r.replays = r.newReplays()
	r.manage = logChanges(control.New(r.services, r), r.log)
	forModules := supervisor.Host{
		Manage: r.manage, Watch: r.taps.Serve, Follow: r.taps.Follow, CheckTypes: r.services.CheckTypes, TypesChanged: r.updateTypes,
		Port: r.port, ProjectID: r.projectID, Instances: r.services.Instances,
	}
	if r.member != nil {
		r.prepareNode()
		r.manage = r.onlyWhileActive(r.manage)
		forModules.Manage, forModules.Lease = r.manage, r.member.lease
	}
	r.modules.Connect(forModules)
	return nil
}

func (r *runtime) supervisorOptions(config Config) (supervisor.Options, error) {
	var address *net.TCPAddr
	if r.port != nil {
		address = r.port.Addr().(*net.TCPAddr)
	}
	options, err := config.supervisorOptions(address)
	options.StateDir = r.moduleDir
	return options, err
}

func (r *runtime) prepareModules(ctx context.Context, config Config, scope supervisor.Scope) (*supervisor.Plan, error) {
	options, err := r.supervisorOptions(config)
	if err != nil {
		return nil, err
	}
	if scope == supervisor.DryRun {
		options.StateDir = nil
	}
	return r.modules.Prepare(ctx, options, scope)
}

// open starts the services, and lets requests in.
func (r *runtime) open(config Config) {
	r.updateTypes()
	standsBy := r.member != nil && !r.member.active
	if standsBy {
		r.member.noAutoStart = config.NoAutoStart
	} else {
		r.services.Begin(!config.NoAutoStart)
	}
	r.modules.SetRunning(true)
}

// shut turns requests away, and stops the services. The modules are still there, and get their last signals.
func (r *runtime) shut() {
	r.modules.SetRunning(false)
	r.services.StopAll()
}

// stop undoes as much of start as was done. The caller has the turn.
func (r *runtime) stop() {
	if r.replays != nil {
		r.replays.Close()
	}
	if r.taps != nil {
		r.shut()
	}
	if r.taps != nil && r.member != nil {
		r.handOver()
	}
	r.modules.Close()
	if r.alarms != nil {
		r.alarms.Close()
	}
	if r.services != nil {
		r.services.Close()
	}
	if r.state != nil {
		r.state.Close()
	}
}

// The methods below are the host's part in the management operations.

func (r *runtime) System() manage.System {
	return manage.System{
		Version: version.Version, UptimeSeconds: int64(time.Since(r.began).Seconds()), Modules: r.modules.Names(), Cluster: r.member.report(),
	}
}

func (r *runtime) Alarms() *alarms.List { return r.alarms }

func (r *runtime) Shutdown() { r.shutdown() }

func (r *runtime) Modules(caller access.Caller) []manage.Module { return r.modules.Report(caller) }

func (r *runtime) ModuleProblems(caller access.Caller) []manage.HealthProblem {
	return append(r.modules.Problems(caller), r.taps.Problems()...)
}

func (r *runtime) Metrics(ctx context.Context) []manage.Metric {
	metrics := append(r.modules.Metrics(ctx),
		manage.Metric{Name: "sighost_taps", Help: "Terminals that are tapped now.", Value: float64(r.taps.Tapped())},
		manage.Metric{Name: "sighost_tap_dropped_total", Help: "Signals that a module was too slow to take, or that were too large.", Counter: true, Value: float64(r.taps.Dropped())},
		manage.Metric{Name: "sighost_goroutines", Help: "Goroutines in the host's process.", Value: float64(goruntime.NumGoroutine())})
	if log, queued := r.log.(*logqueue.Logger); queued {
		metrics = append(metrics, manage.Metric{
			Name: "sighost_log_dropped_total", Help: "Log lines that were dropped because the log was not read.", Counter: true, Value: float64(log.Dropped()),
		})
	}
	return append(metrics, r.member.metrics()...)
}

// updateTypes gives the project the modules' capsule types as they are now, and starts the services
// whose start had failed for want of an optional module that is now there.
func (r *runtime) updateTypes() {
	r.taps.KeepFollowers(r.modules.Names())
	r.typesMu.Lock()
	defer r.typesMu.Unlock()
	files := r.services.Project()
	before := files.Services()
	files.SetTypes(r.modules.Types())
	for _, plan := range before {
		if !plan.Waiting {
			continue
		}
		status, err := r.services.Status(plan.Name)
		if err == nil && status.State == manage.Failed && !status.Stored.Waiting {
			_, _ = r.services.Start(r.life, plan.Name) // A failure is logged, and shown as the service's state.
		}
	}
}
