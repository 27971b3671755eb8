// Package module turns a Go program into a sighost module.
//
// A module's life:
//
//  1. main calls [New], declares settings, routes, capsules, metrics and hooks, and calls [Module.Serve].
//  2. The host reads the declaration and sets the settings. It may end the process here, when it
//     only wanted to check the binary, so do no work before the next step.
//  3. The [Module.OnStart] hooks run. From now on taps and [Module.Manage] work; once the hooks have
//     returned, routes and capsules are served.
//  4. At a stop, capsule instances end and taps deliver what is left. Then [Module.Context] is
//     cancelled, the [Module.OnStop] hooks run, and requests get a moment to finish.
//
// A process lives once. After a crash, an upgrade or a runtime restart the host starts a new one.
// Declare from one goroutine, before Serve; every other method may be called from any.
package module

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/wire"
)

// HTTPServer is the module that serves the routes of all others.
const HTTPServer = "http_server"

// Info is a module's identity and its place among the others.
type Info struct {
	// Name has lower-case letters, digits and _. Call the binary "sig-" + Name, with _ as -.
	Name    string
	Version string
	// Needs are modules that must be registered before this one. A route adds [HTTPServer], unless After
	// names it: the module then also runs without a port, and its routes are not served.
	Needs []string
	// After are modules that must come first if they are registered at all.
	After []string
	// KeepsFiles asks for a [Module.StateDir]. Where the host has none to give, the module shows as down.
	KeepsFiles bool
	// MayKeepFiles asks for one too, but the module also starts without.
	MayKeepFiles bool
	// Role is what the module needs to do its work through the host: [access.Read], which is the
	// default, or [access.Admin]. The operator grants it, with "role" in the module's entry.
	Role access.Role
}

// Module is a module's declaration, and then its link to the host.
type Module struct {
	info     Info
	log      hclog.Logger
	hostPID  int
	mistakes []error // in the declaration; reported to the host, which refuses the module

	settings []setting
	routes   []route
	capsules []capsule.Type
	metrics  []metric
	gateway  Gateway

	sharedLog SharedLog

	onConfigure []func() error
	onStart     []func(context.Context) error
	onStop      []func(context.Context)
	onHealth    []func(context.Context) error
	status      func() string
	problem     func() error

	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	start     atomic.Pointer[pb.StartRequest] // nil until the host starts the module
	host      atomic.Pointer[hostLink]
	instances instances
	upgrades  *upgrades
}

// New begins a module's declaration.
func New(info Info) *Module {
	m := &Module{info: info, upgrades: newUpgrades(), status: func() string { return "" }, problem: func() error { return nil }}
	m.log = hclog.New(&hclog.LoggerOptions{
		Level:       hclog.LevelFromString(os.Getenv(wire.LogLevelVariable)),
		Output:      os.Stderr,
		JSONFormat:  true,
		DisableTime: true,
	})
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Log returns a logger whose lines appear in the host's log, under the module's name.
func (m *Module) Log() hclog.Logger { return m.log }

// Capsule provides a capsule type, which projects use like a built-in one. Each instance has a
// goroutine of its own.
func (m *Module) Capsule(t capsule.Type) {
	m.mistakes = append(m.mistakes, t.Validate())
	m.capsules = append(m.capsules, t.WithAlarmProperties())
}

// OnConfigure adds a check of the settings as a whole. It must not act on them.
func (m *Module) OnConfigure(check func() error) { m.onConfigure = append(m.onConfigure, check) }

// OnStart adds work to do at the start, within 10 s. An error refuses the start. Its ctx ends with
// the start: use [Module.Go] for work that goes on.
func (m *Module) OnStart(hook func(ctx context.Context) error) { m.onStart = append(m.onStart, hook) }

// OnStop adds work to do at a clean stop, before ctx ends. The last added runs first.
func (m *Module) OnStop(hook func(ctx context.Context)) { m.onStop = append(m.onStop, hook) }

// OnHealth adds a check that runs each second. Pass it through the loop that does the module's work:
// if it fails, or blocks for 5 s, the host restarts the module. Tap handlers and capsules are
// checked without it.
func (m *Module) OnHealth(check func(ctx context.Context) error) {
	m.onHealth = append(m.onHealth, check)
}

// Status names a function whose short answer /modules shows, such as the state of a broker.
func (m *Module) Status(status func() string) { m.status = status }

// Problem names a function that says why the module cannot do its job now, as when its disk is full.
// It is asked each second. While it returns an error the host is not ready, and the module runs on.
func (m *Module) Problem(problem func() error) { m.problem = problem }

// StateDir returns a folder of the module's own, which outlasts the host. It is empty before the
// [Module.OnStart] hooks, and unless [Info] has asked for one and the host has one to give.
func (m *Module) StateDir() string { return m.start.Load().GetStateDir() }

// ProjectID returns 16 hex digits that stay the same for one project folder on one machine, and
// differ for any other. The hosts of a cluster share theirs. It is empty before the [Module.OnStart] hooks.
func (m *Module) ProjectID() string { return m.start.Load().GetProjectId() }

// Context is cancelled when the module stops.
func (m *Module) Context() context.Context { return m.ctx }

// Go runs work in the background. A stop cancels ctx, and waits for work after the OnStop hooks.
func (m *Module) Go(work func(ctx context.Context)) { m.workers.Go(func() { work(m.ctx) }) }
