package engine

import (
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Status is a service at one moment.
type Status struct {
	Name  string
	State manage.State
	// Error is why it failed.
	Error string
	// Dirty says that it runs a graph that has been edited since.
	Dirty bool
	// Plan is what runs, or else Stored.
	Plan, Stored *project.Plan
	// Discarded counts for the current or last run, Totals for all since the runtime started.
	Discarded uint64
	Totals    flow.Stats
}

// Status describes a service.
func (e *Engine) Status(name string) (Status, error) {
	stored, err := e.project.Plan(name)
	if err != nil {
		return Status{}, err
	}
	status := Status{Name: name, State: manage.Stopped, Plan: stored, Stored: stored}
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.services[name]
	if s == nil || s.run == nil {
		return status, nil
	}
	if status.State, err = s.run.state(); err != nil {
		status.Error = err.Error()
	}
	if status.State == manage.Running {
		status.Plan, status.Dirty = s.run.plan, !s.run.plan.Same(stored)
	}
	status.Totals = s.totals()
	status.Discarded = status.Totals.Discarded - s.earlier.Discarded
	return status, nil
}

// Statuses describes all services, by name.
func (e *Engine) Statuses() []Status {
	services := e.project.Services()
	statuses := make([]Status, 0, len(services))
	for _, s := range services {
		if status, err := e.Status(s.Name); err == nil { // Or it has just been deleted.
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// running returns a service's run, or nil unless that is running.
func (e *Engine) running(name string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.services[name]; s != nil && s.run != nil {
		if state, _ := s.run.state(); state == manage.Running {
			return s.run
		}
	}
	return nil
}
