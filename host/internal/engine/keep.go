package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// The life of state: how it comes to a start, is set aside, and is read and changed by an operator.

// KeepState reads the log in the folder, and commits there from now on. Call it once, before any start.
// After an error the services run without it.
func (e *Engine) KeepState(folder *state.Folder) (err error) {
	e.store.Close()
	e.folder = folder
	e.store, err = state.NewStore(folder)
	e.noteInterrupted()
	return err
}

func (e *Engine) noteInterrupted() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range e.store.Services() {
		e.interrupted[name] = true
	}
	for _, plan := range e.project.Services() {
		e.interrupted[plan.Name] = e.interrupted[plan.Name] || plan.AutoStart
	}
}

// Store returns the commit log.
func (e *Engine) Store() *state.Store { return e.store }

// Outage describes the time before this host's start.
func (e *Engine) Outage() flow.Outage { return e.store.Outage() }

// StateFolder says whether state reaches the disk.
func (e *Engine) StateFolder() manage.StateFolder {
	if e.folder == nil {
		return manage.StateFolder{}
	}
	if problem := e.folder.Problem(); problem != nil {
		return manage.StateFolder{Problem: problem.Error(), Dir: e.folder.Dir()}
	}
	return manage.StateFolder{Kept: true, Problem: e.folder.Damage(), Dir: e.folder.Dir()}
}

// setAsideGone is for the services that the log has and the project has not.
func (e *Engine) setAsideGone() {
	for _, name := range e.store.Services() {
		if !strings.HasPrefix(name, "@") && !e.project.HasService(name) {
			e.enrol(name, nil, true)
		}
	}
}

// enrol tells the log of the instances with which a service is about to start, or that it is gone.
func (e *Engine) enrol(service string, nodes []flow.Node, keep bool) {
	renamed := e.store.Renames(service, nodes)
	before := e.store.Holdings(service)
	e.commit(func(r *state.Record) {
		r.Keep(service, keep)
		e.reshaped(service, nodes, renamed, r)
	})
	wanted := map[state.Key]bool{}
	for _, node := range nodes {
		wanted[state.KeyOf(service, node)] = true
	}
	for _, h := range before {
		log := e.log.With("service", service, "instance", h.Key.Instance, "keys", h.Keys, "backlog", h.Backlog)
		switch {
		case h.Keys == 0 && h.Backlog == 0:
		case !keep:
			log.Warn("state is dropped, since the service no longer has keep_state")
		case renamed[h.Key.Instance] != "" && !h.Aside:
			log.Info("state is handed over to a renamed instance", "to", renamed[h.Key.Instance])
		case wanted[h.Key] && h.Aside:
			log.Info("state that was set aside is taken up again")
		case !wanted[h.Key] && !h.Aside:
			log.Warn("state is set aside for 7 days, since no instance has it now")
		}
	}
}

// takeOutage returns what came before a service's start, and what was still queued then.
func (e *Engine) takeOutage(service string) (outage flow.Outage, queue []capsule.Part) {
	e.mu.Lock()
	if e.interrupted[service] {
		outage = e.store.Outage()
		delete(e.interrupted, service)
	}
	e.mu.Unlock()
	key := state.Key{Service: service}
	for _, part := range e.store.Parts(key) {
		if part.Name != stoppedPart {
			queue = append(queue, part)
			continue
		}
		stopped, _ := part.Value.AsInt()
		outage.Since, outage.Crashed = time.Unix(0, stopped), false
		e.commit(func(r *state.Record) { r.Put(key, []capsule.Part{{Name: stoppedPart, Gone: true}}) })
	}
	return outage, queue
}

// InstanceState returns what an instance of a running service remembers, in no order.
func (e *Engine) InstanceState(ctx context.Context, service, name string) ([]capsule.Part, error) {
	// Reading more than this many parts would hold signals up, so the log's copy is used where there is one.
	const fewParts = 2048
	r, instance, err := e.runningInstance(service, name)
	if err != nil {
		return nil, err
	}
	var parts []capsule.Part
	if r.keepsState() {
		err = r.graph.Cut(ctx)
		parts = e.store.Parts(state.KeyOf(service, instance.Node()))
	}
	if err == nil && len(parts) <= fewParts {
		parts, err = r.graph.State(ctx, name)
	}
	if errors.Is(err, flow.ErrStopped) || errors.Is(err, flow.ErrNoInstance) {
		return nil, notRunning(service)
	}
	return parts, err
}

// EditState drops or replaces the state of an instance, or drops that of each if the name is empty.
// It returns the instances that had what was dropped, once that is committed.
func (e *Engine) EditState(ctx context.Context, serviceName, name string, edit flow.Edit) (edited []string, err error) {
	err = e.inTurn(ctx, serviceName, func(s *service) error {
		plan, err := e.project.Plan(s.name)
		if err != nil {
			return err
		}
		r := e.running(s.name)
		instances, err := chooseInstances(e.inUse(s.name, plan), name)
		switch {
		case err != nil:
		case r != nil:
			edited, err = r.edit(ctx, instances, edit)
		case edit.State != nil:
			err = notRunning(s.name)
		default:
			edited, err = e.dropStored(ctx, s.name, instances, edit.Key)
		}
		return err
	})
	return edited, err
}

// chooseInstances leaves the offsets of sources alone unless one is named, or signals would count twice.
func chooseInstances(plan *project.Plan, name string) ([]project.Instance, error) {
	if name != "" {
		instance, err := plan.Instance(name)
		return []project.Instance{instance}, err
	}
	return slices.DeleteFunc(slices.Clone(plan.Instances), func(in project.Instance) bool { return in.Type.Resumes }), nil
}

// edit goes downstream, so that the last signal of a key that is dropped does not bring it back further on.
func (r *run) edit(ctx context.Context, instances []project.Instance, edit flow.Edit) (edited []string, err error) {
	chosen := map[string]project.Instance{}
	for _, instance := range instances {
		chosen[instance.Name] = instance
	}
	for _, name := range r.graph.FlowOrder() {
		instance, isChosen := chosen[name]
		if !isChosen || (len(instances) > 1 && edit.Key != nil && !instance.Properties.Has(capsule.KeyProperty)) {
			continue
		}
		found, failure := r.graph.Edit(ctx, name, edit)
		if found {
			edited = append(edited, name)
		}
		if _, unfit := errors.AsType[flow.UnfitError](failure); unfit {
			failure = fault.New(fault.InvalidConfig, "%s/%s cannot take that state: %v", r.name, name, failure)
		}
		err = cmp.Or(err, failure)
	}
	err = cmp.Or(err, r.graph.Commit(ctx))
	if errors.Is(err, flow.ErrStopped) {
		err = notRunning(r.name)
	}
	return edited, err
}

func (e *Engine) dropStored(ctx context.Context, service string, instances []project.Instance, key *string) (edited []string, err error) {
	drops := map[state.Key][]capsule.Part{}
	for _, instance := range instances {
		stored := state.KeyOf(service, instance.Node())
		parts := e.store.Parts(stored)
		switch {
		case key == nil:
			drops[stored] = nil
		case slices.ContainsFunc(parts, func(part capsule.Part) bool { return part.Name == capsule.KeyPrefix+*key }):
			drops[stored] = []capsule.Part{{Name: capsule.KeyPrefix + *key, Gone: true}}
		default:
			continue
		}
		if len(parts) > 0 || e.store.Queue(stored).Backlog().Signals > 0 {
			edited = append(edited, instance.Name)
		}
		if r := e.latest(service); r != nil && key == nil {
			r.queues.Delete(instance.Name)
		}
	}
	return edited, e.Commit(ctx, func(r *state.Record) {
		for stored, gone := range drops {
			if gone == nil {
				r.Drop(stored)
			}
			r.Put(stored, gone)
		}
	})
}
