package engine

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// service is what the engine knows of a service beyond its file.
type service struct {
	name string
	// turn is full during a start, stop, apply or deletion. Only its holder changes run.
	turn chan struct{}
	run  *run // the current or last
	// earlier sums the runs before that.
	earlier flow.Stats
}

// inTurn runs change once no other start, stop, apply or deletion of the service is under way.
func (e *Engine) inTurn(ctx context.Context, name string, change func(*service) error) error {
	for {
		e.mu.Lock()
		s := e.services[name]
		if s == nil {
			s = &service{name: name, turn: make(chan struct{}, 1)}
			e.services[name] = s
		}
		e.mu.Unlock()
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		if e.knows(s) {
			defer e.endTurn(s)
			return change(s)
		}
		<-s.turn
	}
}

func (e *Engine) knows(s *service) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.services[s.name] == s
}

// endTurn forgets a service with nothing to remember, so names that do not exist take no memory.
func (e *Engine) endTurn(s *service) {
	e.instancesChanged.Announce()
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.run == nil && e.services[s.name] == s {
		delete(e.services, s.name)
	}
	<-s.turn
}

// Start starts a service that is not running, as its files are on disk. If it fails to start, that is
// its status and no error.
func (e *Engine) Start(ctx context.Context, name string) (Status, error) {
	return e.change(ctx, name, func(s *service) error {
		if e.running(name) == nil {
			if err := e.refresh(name); err != nil {
				return err
			}
		}
		return e.start(s, hclog.Info)
	})
}

// refresh loads a service's files, if they are new or have been changed by hand.
func (e *Engine) refresh(name string) error {
	if e.project.HasService(name) && !e.project.ChangedOnDisk(name) {
		return nil
	}
	return e.project.Refresh(name)
}

// Stop stops a service, if it runs. Its state stays, if it has keep_state. A service that had failed is then shown as stopped.
func (e *Engine) Stop(ctx context.Context, name string) (Status, error) {
	return e.change(ctx, name, func(s *service) error {
		e.stop(s, (*run).suspend)
		return nil
	})
}

// Restart stops a service, and starts it as its files are on disk. If they are invalid, it runs on.
func (e *Engine) Restart(ctx context.Context, name string) (Status, error) {
	return e.change(ctx, name, func(s *service) error {
		if err := e.refresh(name); err != nil {
			return err
		}
		e.stop(s, (*run).suspend)
		return e.start(s, hclog.Info)
	})
}

func (e *Engine) change(ctx context.Context, name string, change func(*service) error) (status Status, err error) {
	err = e.inTurn(ctx, name, func(s *service) error {
		if err := change(s); err != nil {
			return err
		}
		status, err = e.Status(name)
		return err
	})
	return status, err
}

// DeleteService deletes a service's file and stops it. If the edit is refused, it runs on.
func (e *Engine) DeleteService(ctx context.Context, edit project.Edit) error {
	return e.inTurn(ctx, edit.Name, func(s *service) error {
		if err := e.project.DeleteService(edit); err != nil {
			return err
		}
		e.remove(s)
		return nil
	})
}

// remove ends all that is left of a service that the project no longer has.
func (e *Engine) remove(s *service) {
	e.stop(s, (*run).stop)
	e.enrol(s.name, nil, true)
	e.mu.Lock()
	s.run = nil
	e.mu.Unlock()
	e.releaseGone(s.name)
}

func (e *Engine) stop(s *service, stop func(*run)) {
	if s.run == nil {
		return
	}
	before, _ := s.run.status()
	stop(s.run)
	switch before {
	case manage.Running:
		e.log.Info("service stopped", "service", s.name)
	case manage.Failed:
		s.run.dismissed.Store(true)
	}
}

func (e *Engine) start(s *service, level hclog.Level) error {
	if s.run != nil {
		if state, _ := s.run.status(); state == manage.Running {
			return fault.New(fault.AlreadyRunning, "the service %q is already running", s.name)
		}
		s.run.stop() // A failed run may still be releasing its instances.
	}
	plan, err := e.project.Plan(s.name)
	if err != nil {
		return err
	}
	r := e.newRun(plan)
	ctx, err := e.install(s, r)
	if err != nil {
		return err
	}
	e.releaseGone(s.name)
	e.instancesChanged.Announce()
	e.starting(r.graph.Terminals())
	started := r.start(ctx)
	if started {
		e.log.Log(level, "service started", "service", s.name)
	}
	return nil
}

// install makes r the service's run, with its observers, and returns what ends at StopAll.
func (e *Engine) install(s *service, r *run) (context.Context, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accepting.Err() != nil || e.services[s.name] != s {
		return nil, project.ErrSuspended
	}
	if s.run != nil {
		r.abandonedBefore = s.run.abandonedBefore
		if s.run.graph.Abandoned() {
			r.abandonedBefore++
		}
	}
	s.earlier, s.run = s.totals(), r
	for ref, observers := range e.watched[s.name] {
		r.watch(ref, observers)
	}
	return e.accepting, nil
}

func (s *service) totals() flow.Stats {
	if s.run == nil {
		return flow.Stats{}
	}
	stats := s.run.graph.Stats()
	stats.Emitted += s.earlier.Emitted
	stats.Discarded += s.earlier.Discarded
	return stats
}
