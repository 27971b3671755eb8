package engine

import (
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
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
	// Failures are those of the current or last run, by instance.
	Failures map[string]flow.Failures
	// Instances has what each instance of a running service says of itself.
	Instances map[string]flow.Status
	// Backlogs are those of the sinks and imports of the current or last run.
	Backlogs map[string]Backlog
}

// Backlog is what waits for an instance.
type Backlog struct {
	Signals uint64
	Age     time.Duration // of the oldest
}

func (r *run) backlogs() (all map[string]Backlog) {
	for name, queue := range r.queues.Range {
		if all == nil {
			all = map[string]Backlog{}
		}
		q := queue.(*state.Queue)
		all[name.(string)] = Backlog{Signals: q.Backlog().Signals, Age: q.Age()}
	}
	return all
}

// Status describes a service.
func (e *Engine) Status(name string) (Status, error) {
	stored, err := e.project.Plan(name)
	if err != nil {
		return Status{}, err
	}
	status := Status{Name: name, State: manage.Stopped, Plan: stored, Stored: stored}
	r := e.figures(&status)
	if r == nil {
		return status, nil
	}
	status.Failures, status.Backlogs = r.graph.Failures(), r.backlogs()
	status.State, err = r.status()
	if err != nil {
		status.Error = err.Error()
	}
	if status.State == manage.Running {
		status.Plan, status.Instances = r.plan.Load(), r.graph.Statuses()
		status.Dirty = !status.Plan.Same(stored) || e.project.ChangedOnDisk(name)
	}
	return status, nil
}

// figures fills in the counts of a service, and returns its current or last run, if any.
func (e *Engine) figures(status *Status) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.services[status.Name]
	if s == nil || s.run == nil {
		return nil
	}
	status.Totals = s.totals()
	status.Discarded = status.Totals.Discarded - s.earlier.Discarded
	return s.run
}

// Statuses describes all services, by name.
func (e *Engine) Statuses() []Status {
	services := e.project.Services()
	statuses := make([]Status, 0, len(services))
	for _, s := range services {
		status, err := e.Status(s.Name)
		if err == nil { // Or it has just been deleted.
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// latest returns a service's current or last run, or nil.
func (e *Engine) latest(name string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.services[name]; s != nil {
		return s.run
	}
	return nil
}

// running returns a service's run, or nil unless that is running.
func (e *Engine) running(name string) *run {
	r := e.latest(name)
	if r == nil {
		return nil
	}
	if current, _ := r.status(); current != manage.Running {
		return nil
	}
	return r
}

// runs lists the current or last run of each service.
func (e *Engine) runs() []*run {
	e.mu.Lock()
	defer e.mu.Unlock()
	runs := make([]*run, 0, len(e.services))
	for _, s := range e.services {
		if s.run != nil {
			runs = append(runs, s.run)
		}
	}
	return runs
}
