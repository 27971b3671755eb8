package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Apply takes a prepared project into use, and lists what that changes. Running services are changed
// between two signals, new auto_start services start, and those that are gone stop. With dryRun it
// only lists. A service that fails by it is among the changes, and is no error.
func (e *Engine) Apply(ctx context.Context, loaded *project.Loaded, dryRun bool) ([]manage.Change, error) {
	before, after := byName(e.project.Services()), byName(loaded.Services())
	all := maps.Clone(before)
	maps.Copy(all, after)
	names := slices.Sorted(maps.Keys(all))
	if !dryRun {
		e.project.Commit(loaded)
		ctx = context.WithoutCancel(ctx) // Half an apply would be worse than a late one.
	}

	changes, errs := make([][]manage.Change, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		switch {
		case dryRun:
			changes[i] = e.preview(name, before[name], after[name])
		case e.inUse(name, before[name]) != after[name] || e.wantsStart(before[name], after[name]):
			group.Go(func() {
				errs[i] = e.inTurn(ctx, name, func(s *service) (err error) {
					changes[i], err = e.apply(s, before[name], after[name])
					return err
				})
			})
		}
	}
	group.Wait()
	return slices.Concat(changes...), errors.Join(errs...)
}

func byName(plans []*project.Plan) map[string]*project.Plan {
	named := make(map[string]*project.Plan, len(plans))
	for _, plan := range plans {
		named[plan.Name] = plan
	}
	return named
}

// ApplyService is [Engine.Apply] for one service, as its files are on disk.
func (e *Engine) ApplyService(ctx context.Context, name string, dryRun bool) (changes []manage.Change, err error) {
	err = e.inTurn(ctx, name, func(s *service) error {
		before, _ := e.project.Plan(name) // There is none for a new file.
		if dryRun {
			after, err := e.project.Preview(name)
			if err == nil {
				changes = e.preview(name, before, after)
			}
			return err
		}
		err := e.refresh(name)
		if err != nil {
			return err
		}
		after, err := e.project.Plan(name)
		if err == nil {
			changes, err = e.apply(s, before, after)
		}
		return err
	})
	return changes, err
}

// preview lists what apply would do. Each plan is nil if the service does not exist then.
func (e *Engine) preview(name string, before, after *project.Plan) []manage.Change {
	changes := e.diff(e.inUse(name, before), after)
	if e.wantsStart(before, after) {
		changes = append(changes, serviceChange(manage.ActionStarted, name, ""))
	}
	return changes
}

// wantsStart leaves a service that somebody has stopped alone. One that has failed gets a new try.
func (e *Engine) wantsStart(before, after *project.Plan) bool {
	if after == nil || !after.AutoStart || !e.autoStart.Load() {
		return false
	}
	status := manage.Stopped
	if r := e.latest(after.Name); r != nil {
		status, _ = r.status()
	}
	return status == manage.Failed || (status == manage.Stopped && (before == nil || !before.AutoStart))
}

// apply needs the service's turn, and after to be in the project.
func (e *Engine) apply(s *service, before, after *project.Plan) ([]manage.Change, error) {
	changes := e.preview(s.name, before, after)
	var failure error
	switch r := e.running(s.name); {
	case after == nil && !e.project.HasService(s.name):
		e.remove(s)
	case after == nil: // It has been created again since.
	case r != nil:
		failure = e.reshape(r, after, len(changes))
	case e.wantsStart(before, after):
		err := e.start(s, hclog.Info)
		if err != nil {
			return nil, err
		}
		_, failure = s.run.status()
	}
	if errors.Is(failure, flow.ErrStopped) {
		return nil, project.ErrSuspended
	}
	if _, refused := errors.AsType[*fault.Error](failure); refused {
		return nil, failure
	}
	if failure != nil {
		changes = append(changes, serviceChange(manage.ActionFailed, s.name, failure.Error()))
	}
	e.releaseGone(s.name)
	return changes, nil
}

// reshape makes a running graph follow a plan. It returns a [*fault.Error] if the graph is untouched.
func (e *Engine) reshape(r *run, plan *project.Plan, changes int) error {
	spec, err := plan.Spec()
	if err != nil {
		return fault.New(fault.InvalidConfig, "%v", err)
	}
	if changes == 0 && slices.Equal(r.plan.Load().Links, plan.Links) {
		r.plan.Store(plan) // Descriptions and positions may differ.
		return nil
	}
	r.arriving.Store(&spec.Nodes)
	defer r.arriving.Store(nil)
	e.instancesChanged.Announce()
	e.starting(flow.Terminals(r.name, spec.Nodes))
	held, err := r.graph.Apply(spec.Nodes, spec.Links, applyLimit)
	if err != nil {
		return err
	}
	e.log.Info("service applied", "service", r.name, "changes", changes, "held", held)

	r.plan.Store(plan)
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit+applyLimit)
	defer cancel()
	_ = r.graph.Commit(ctx) // A failure shows in the service's status.
	return nil
}
