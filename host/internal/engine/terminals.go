package engine

import (
	"iter"
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Resolve checks that a terminal exists, and settles its direction. It may be in the graph that
// runs, or in the stored one that the next start will run.
func (e *Engine) Resolve(ref terminal.Ref) (terminal.Ref, error) {
	stored, err := e.project.Plan(ref.Service)
	if err != nil {
		return ref, err
	}
	if r := e.running(ref.Service); r != nil {
		resolved, err := r.plan.Load().Resolve(ref)
		if err == nil {
			return resolved, nil
		}
	}
	return stored.Resolve(ref)
}

// Watch replaces the observers of a resolved terminal. They are remembered by its name, and see
// every later run from its first signal.
func (e *Engine) Watch(ref terminal.Ref, observers []flow.Observer) {
	observers = slices.Clone(observers)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watched[ref.Service] == nil {
		e.watched[ref.Service] = map[terminal.Ref][]flow.Observer{}
	}
	watched := e.watched[ref.Service]
	watched[ref] = observers
	if len(observers) == 0 {
		delete(watched, ref)
	}
	if len(watched) == 0 {
		delete(e.watched, ref.Service)
	}
	if s := e.services[ref.Service]; s != nil && s.run != nil {
		s.run.watch(ref, observers)
	}
}

// OnStart has starting called with the terminals of each start and each apply, in time to watch
// their first signals. Call it once, before any start.
func (e *Engine) OnStart(starting func(iter.Seq[terminal.Ref])) { e.starting = starting }

// OnGone has gone called with watched terminals that exist no more, after their last signals.
// Call it once, before any start.
func (e *Engine) OnGone(gone func([]terminal.Ref)) { e.gone = gone }

// Terminals lists the terminals of each service's current or last run.
func (e *Engine) Terminals() (all []terminal.Ref) {
	for _, r := range e.runs() {
		all = append(all, r.terminals()...)
	}
	return all
}

// releaseGone tells of a service's watched terminals that neither its run nor its stored graph has.
// The caller holds the service's turn, so they cannot come back meanwhile.
func (e *Engine) releaseGone(service string) {
	e.mu.Lock()
	watched := slices.Collect(maps.Keys(e.watched[service]))
	e.mu.Unlock()
	if len(watched) == 0 {
		return
	}
	alive := map[terminal.Ref]bool{}
	if r := e.latest(service); r != nil {
		for _, ref := range r.terminals() {
			alive[ref] = true
		}
	}
	var gone []terminal.Ref
	for _, ref := range watched {
		if alive[ref] {
			continue
		}
		_, err := e.Resolve(ref)
		if err != nil {
			gone = append(gone, ref)
		}
	}
	if len(gone) > 0 {
		e.gone(gone)
	}
}
