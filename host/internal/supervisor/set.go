// Package supervisor runs the modules: it checks their order, starts, replaces and stops them, restarts
// those that crash or freeze, holds each to its role, and keeps the gateway's routes current.
//
// Every change, the first start included, is a [Plan]: new processes are launched and checked beside
// the running ones, and only then take their places.
package supervisor

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/child"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/lease"
)

// Options say which modules to run, and how.
type Options struct {
	Specs []Spec
	// Dirs are searched, in order, for the binaries of modules given by name.
	Dirs []string
	// BundledDirs hold the binaries that came with the host. They get the role that they declare.
	BundledDirs []string
	// Settings, by module and key, win over the specs' own.
	Settings map[string]map[string]string
	// Disabled names modules of Specs to leave out.
	Disabled []string
	// OwnTypes are the capsule types that the host has without any module.
	OwnTypes      []capsule.Type
	HealthTimeout time.Duration

	// Address is where the host listens, or nil.
	Address *net.TCPAddr
	// HasTokens says that the gateway asks for tokens. Otherwise every local caller is an admin.
	HasTokens bool
	// PrivatePaths are the files and folders that no sandbox may open.
	PrivatePaths []string
	// StateDir makes the folder of a module that keeps files. It is nil where no module will start.
	StateDir func(module string) (string, error)

	// portWasOpen says that the running gateway asks for no tokens. It may outlast the change.
	portWasOpen bool
}

// Host is what running modules need of the rest of the host.
type Host struct {
	Manage manage.Transport
	Watch  func(pb.Host_WatchServer) error
	// Follow serves a module that may see only what fits allowed, unless that is empty.
	Follow func(module string, allowed terminal.Patterns, to pb.Host_FollowServer) error
	// Instances visits those of all services, and returns a channel that is closed when they may have changed.
	Instances func(visit func(service, name, typeName string)) (changed <-chan struct{})
	// CheckTypes says whether the project would fit other capsule types.
	CheckTypes func([]capsule.Type) error
	// TypesChanged is told when a module has come back, outside any plan, with other capsule types.
	TypesChanged func()
	// ProjectID tells this project on this machine from all others.
	ProjectID string
	// Lease is held while this host is the active one of its cluster. It is nil on a single host.
	Lease *lease.Lease
	// Port is served by the gateway. It is nil if there is none.
	Port *net.TCPListener
}

// Set is the registered modules. Changes take turns: one goroutine at a time may use a [Plan] or call
// Suspend, StopModule, StartModule or Close. The rest may be called from any.
type Set struct {
	log  hclog.Logger
	host Host
	// run launches a process. Tests replace it.
	run func(context.Context, child.Command) (runner, error)

	options     atomic.Pointer[Options]
	modules     atomic.Pointer[[]*module] // in the order of their registration; replaced, never changed
	providers   sync.Map                  // of *provider, by the name of a capsule type
	port        port
	credentials credentials
	background  sync.WaitGroup
}

// New returns a set without modules.
func New(log hclog.Logger) *Set {
	s := &Set{log: log}
	s.run = func(ctx context.Context, command child.Command) (runner, error) { return child.Launch(ctx, command) }
	s.options.Store(new(Options))
	s.modules.Store(new([]*module))
	s.port.set, s.credentials.set = s, s
	return s
}

// Connect gives the set its host. Call it once, before any plan starts.
func (s *Set) Connect(host Host) { s.host = host }

func (s *Set) list() []*module { return *s.modules.Load() }

func (s *Set) healthTimeout() time.Duration { return s.options.Load().HealthTimeout }

// find returns the first module that fits, or nil.
func (s *Set) find(fits func(*setup) bool) *module {
	for _, m := range s.list() {
		if fits(m.setup()) {
			return m
		}
	}
	return nil
}

func (s *Set) named(name string) *module {
	return s.find(func(u *setup) bool { return u.GetName() == name })
}

func (s *Set) gateway() *module { return s.find((*setup).GetGateway) }

func (s *Set) require(name string) (*module, error) {
	m := s.named(name)
	if m == nil {
		return nil, fault.New(fault.NotFound, "no module %.80q; the modules are: %s", name, hint.List(s.Names()))
	}
	return m, nil
}

// Suspend stops all modules but the gateway, in reverse. [Plan.Resume] starts them again.
func (s *Set) Suspend() {
	for _, m := range slices.Backward(s.list()) {
		if !m.setup().GetGateway() {
			m.halt(errStopped)
		}
	}
}

// Close stops the modules in reverse.
func (s *Set) Close() {
	for _, m := range slices.Backward(s.list()) {
		m.halt(errStopped)
		m.setup().binary.Close()
	}
	s.background.Wait()
}

// StopModule stops a module until [Set.StartModule], or until it or the runtime is restarted.
func (s *Set) StopModule(ctx context.Context, name string) (manage.StateChange, error) {
	m, err := s.require(name)
	if err != nil {
		return manage.StateChange{}, err
	}
	if m.carries(ctx) {
		return manage.StateChange{}, fault.New(fault.BadRequest,
			"the module %s carries this request, and would have to carry the one that starts it again; disable it and apply instead", name)
	}
	m.halt(errStopped)
	m.copyBinary()
	return manage.StateChange{Name: name, State: manage.Stopped}, nil
}

// StartModule starts a stopped module as it last ran. One that refuses is retried like a crashed one.
func (s *Set) StartModule(ctx context.Context, name string) (manage.StateChange, error) {
	m, err := s.require(name)
	if err != nil {
		return manage.StateChange{}, err
	}
	m.startIfHalted(ctx)
	return m.stateChange(), nil
}

// Reload has the gateway read its token and certificate files again.
func (s *Set) Reload(ctx context.Context) error {
	p := s.port.gateway.Load()
	if p == nil {
		return nil // Its next process reads them anyway.
	}
	files := p.readFiles()
	_, err := call(ctx, p, startLimit, p.Client().Reload, &pb.Empty{})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	p.files.Store(&files)
	return nil
}
