package engine

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Resolve checks that a terminal exists, and settles its direction. It may be in the graph that
// runs, or in the stored one that the next start will run.
func (e *Engine) Resolve(ref terminal.Ref) (terminal.Ref, error) {
	status, err := e.Status(ref.Service)
	if err != nil {
		return ref, err
	}
	if resolved, err := status.Plan.Resolve(ref); err == nil {
		return resolved, nil
	}
	return status.Stored.Resolve(ref)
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
	if watched[ref] = observers; len(observers) == 0 {
		delete(watched, ref)
	}
	if len(watched) == 0 {
		delete(e.watched, ref.Service)
	}
	if s := e.services[ref.Service]; s != nil && s.run != nil {
		s.run.watch(ref, observers)
	}
}

// OnStart has starting called with each run's terminals, in time to watch its first signal.
// Call it once, before any start.
func (e *Engine) OnStart(starting func(iter.Seq[terminal.Ref])) { e.starting = starting }

// Terminals lists the terminals of each service's current or last run.
func (e *Engine) Terminals() (all []terminal.Ref) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.services {
		if s.run != nil {
			all = slices.AppendSeq(all, s.run.graph.Terminals())
		}
	}
	return all
}

// Inject delivers the values of b at an input of a running service, and waits for room.
func (e *Engine) Inject(ctx context.Context, input terminal.Ref, b value.Batch) error {
	input.Dir = terminal.In
	r := e.running(input.Service)
	if r == nil {
		if _, err := e.Resolve(input); err != nil {
			return err
		}
		return notRunning(input.Service)
	}
	if _, err := r.plan.Resolve(input); err != nil {
		return err
	}
	accepted := 0
	for slice := range sliced(b) {
		err := r.graph.Inject(ctx, terminal.End{Instance: input.Instance, Terminal: input.Terminal}, slice)
		if errors.Is(err, flow.ErrStopped) {
			err = notRunning(input.Service)
		}
		if err != nil && accepted > 0 {
			return fault.New(fault.From(err).Code, "%v; the first %d of the %d signals were accepted", err, accepted, b.Len())
		}
		if err != nil {
			return err
		}
		accepted += slice.Len()
	}
	return nil
}

func notRunning(service string) error {
	return fault.New(fault.NotRunning, "the service %q is not running", service)
}

// sliced keeps a large batch from filling the service's queue, and from holding up its timers.
// Each slice is good until the next.
func sliced(b value.Batch) iter.Seq[value.Batch] {
	return func(yield func(value.Batch) bool) {
		if b.Len() <= manage.InjectSliceSignals && len(b.Packed()) <= manage.InjectSliceBytes {
			yield(b)
			return
		}
		var slice value.Batch
		for s := range b.Borrowed() {
			if slice.Len() == manage.InjectSliceSignals || len(slice.Packed()) >= manage.InjectSliceBytes {
				if !yield(slice) {
					return
				}
				slice.Reset()
			}
			if s.Lost == 0 {
				slice.Add(s.Value)
			}
		}
		yield(slice)
	}
}
