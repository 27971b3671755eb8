// Package supervisor runs the modules: it checks their order, starts and stops them, restarts those
// that crash or freeze, and keeps the gateway's routes current.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/hint"
)

// Options say which modules to run, and how.
type Options struct {
	Specs []Spec
	// Dirs are searched, in order, for the binaries of modules given by name.
	Dirs []string
	// Settings, by module and key, win over the specs' own.
	Settings map[string]map[string]string
	// Disabled names modules of Specs to leave out.
	Disabled []string
	// OwnTypes are the capsule types that the host has without any module.
	OwnTypes      []capsule.Type
	HealthTimeout time.Duration
	Log           hclog.Logger
}

// Host is what running modules need of the rest of the host.
type Host struct {
	Manage manage.Transport
	Watch  func(pb.Host_WatchServer) error
	// CheckTypes says whether the project would fit a module's new binary; SetTypes takes it into use.
	CheckTypes func([]capsule.Type) error
	SetTypes   func([]capsule.Type)
	// StateDir makes the folder of a module that keeps files.
	StateDir func(module string) (string, error)
	// ProjectID tells this project on this machine from all others.
	ProjectID string
	// Port is served by the gateway. It is nil if there is none.
	Port *net.TCPListener
}

// Set is the registered modules. One goroutine at a time may call Start, Suspend, Resume and Close;
// the rest may be called from any.
type Set struct {
	options     Options
	host        Host
	modules     []*module
	port        port
	credentials credentials
	adopting    sync.Mutex
	background  sync.WaitGroup
}

// Launch runs the modules' binaries, has them describe themselves, and checks them and their
// settings. No module has started yet. After an error no process is left.
func Launch(ctx context.Context, options Options) (*Set, error) {
	s := &Set{options: options}
	s.port.set, s.credentials.set = s, s
	err := s.launchAll(ctx)
	if err == nil {
		err = s.check(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Set) launchAll(ctx context.Context) error {
	specs := s.options.Specs
	processes, errs := make([]*process, len(specs)), make([]error, len(specs))
	var launches sync.WaitGroup
	for i, spec := range specs {
		if !slices.Contains(s.options.Disabled, spec.label()) {
			launches.Go(func() { processes[i], errs[i] = s.launch(ctx, spec) })
		}
	}
	launches.Wait()

	known := make([]string, len(specs))
	for i, p := range processes {
		if known[i] = specs[i].label(); p == nil {
			continue
		}
		if known[i] = p.GetName(); slices.Contains(s.options.Disabled, known[i]) {
			p.close()
		} else {
			s.modules = append(s.modules, newModule(s, specs[i], p))
		}
	}
	if failed := slices.IndexFunc(errs, func(err error) bool { return err != nil }); failed >= 0 {
		return fmt.Errorf("module %s: %w", known[failed], errs[failed])
	}
	return s.checkNames(known)
}

func (s *Set) checkNames(known []string) error {
	for _, name := range s.options.Disabled {
		if !slices.Contains(known, name) {
			return fmt.Errorf("cannot disable %.80q, which is not registered; the modules are: %s", name, hint.List(known))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.options.Settings)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there are settings for %.80q, which is not registered; the modules are: %s", name, hint.List(known))
		}
	}
	return nil
}

func (s *Set) check(ctx context.Context) error {
	all := make([]*description, len(s.modules))
	for i, m := range s.modules {
		all[i] = m.description
	}
	if err := checkTogether(all, s.options.OwnTypes); err != nil {
		return err
	}
	for _, m := range s.modules {
		if err := s.configure(ctx, m.spec, m.process); err != nil {
			return fmt.Errorf("module %s: %w", m.spec.Name, err)
		}
	}
	for _, name := range s.options.Disabled {
		hasOwn := func(spec Spec) bool { return spec.label() == name && len(spec.Settings) > 0 }
		if len(s.options.Settings[name]) > 0 || slices.ContainsFunc(s.options.Specs, hasOwn) {
			s.options.Log.Info("the settings of a disabled module are ignored", "module", name)
		}
	}
	return nil
}

// Start starts the modules in order. Their routes answer 503 until [Set.SetRunning].
func (s *Set) Start(ctx context.Context, host Host) error {
	s.host = host
	for _, m := range s.modules {
		p := m.process
		if err := m.bringUp(ctx, p, false); err != nil {
			return fmt.Errorf("module %s: %w", m.spec.Name, err)
		}
		s.options.Log.Debug("module started", "module", m.spec.Name, "pid", p.PID())
		m.supervise(p)
	}
	return nil
}

// Suspend stops all modules but the gateway, in reverse.
func (s *Set) Suspend() {
	for _, m := range slices.Backward(s.modules) {
		if d, _ := m.view(); !d.GetGateway() {
			m.halt()
		}
	}
}

// Resume starts, in order, what Suspend stopped. A module that refuses is retried like a crashed one.
func (s *Set) Resume(ctx context.Context) {
	for _, m := range s.modules {
		if m.stopSupervising == nil && ctx.Err() == nil {
			m.supervise(m.relaunch(ctx, false))
		}
	}
}

// Close stops the modules in reverse, and ends those that never started.
func (s *Set) Close() {
	for _, m := range slices.Backward(s.modules) {
		if m.halt(); m.process != nil {
			m.process.close()
		}
	}
	s.background.Wait()
}

// Reload has the gateway read its token and certificate files again.
func (s *Set) Reload(ctx context.Context) error {
	p := s.port.gateway.Load()
	if p == nil {
		return nil // Its next process reads them anyway.
	}
	_, err := call(ctx, p, startLimit, p.Client.Reload, &pb.Empty{})
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
