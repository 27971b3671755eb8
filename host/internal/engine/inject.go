package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Inject delivers the values of b at an input of a running service. It waits for room, and for the commit.
func (e *Engine) Inject(ctx context.Context, input terminal.Ref, b value.Batch) error {
	r := e.running(input.Service)
	err := e.inject(ctx, r, input, b, (*flow.Graph).Inject)
	if err != nil {
		return err
	}
	err = r.graph.Commit(ctx)
	if !errors.Is(err, flow.ErrStopped) || !r.keepsState() {
		return ctx.Err()
	}
	if r.graph.Abandoned() {
		return fault.New(fault.NotRunning, "the service %q has ended before the signals were committed", input.Service)
	}
	return e.Commit(ctx, func(*state.Record) {}) // Its last cut has them, and comes before this record.
}

// InjectAhead is [Engine.Inject] that waits neither while the last values are handled nor for their commit.
// It keeps b, whose memory must never be written to again.
func (e *Engine) InjectAhead(ctx context.Context, input terminal.Ref, b value.Batch) error {
	return e.inject(ctx, e.running(input.Service), input, b, (*flow.Graph).InjectAhead)
}

type injector func(*flow.Graph, context.Context, terminal.End, value.Batch) error

func (e *Engine) inject(ctx context.Context, r *run, input terminal.Ref, b value.Batch, into injector) error {
	input.Dir = terminal.In
	if r == nil {
		if _, err := e.Resolve(input); err != nil {
			return err
		}
		return notRunning(input.Service)
	}
	if _, err := r.plan.Load().Resolve(input); err != nil {
		return err
	}
	accepted := 0
	for slice := range sliced(b) {
		err := into(r.graph, ctx, terminal.End{Instance: input.Instance, Terminal: input.Terminal}, slice)
		switch {
		case errors.Is(err, flow.ErrStopped):
			err = notRunning(input.Service)
		case errors.Is(err, flow.ErrNoInput): // An apply has removed it meanwhile.
			err = fault.New(fault.NotFound, "%v", err)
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

// LatestInput returns the last value at an input of a running service. Without a terminal, that is the
// instance's first input that has had one.
func (e *Engine) LatestInput(ctx context.Context, input terminal.Ref) (latest value.Value, found bool, err error) {
	r, instance, err := e.runningInstance(input.Service, input.Instance)
	if err != nil {
		return latest, false, err
	}
	for _, name := range instance.Type.Inputs {
		if input.Terminal != "" && input.Terminal != name {
			continue
		}
		latest, found, err = r.graph.Latest(ctx, terminal.End{Instance: input.Instance, Terminal: name})
		if errors.Is(err, flow.ErrStopped) {
			err = notRunning(input.Service)
		}
		if found || err != nil {
			break
		}
	}
	return latest, found, err
}

func (e *Engine) runningInstance(service, name string) (*run, project.Instance, error) {
	r := e.running(service)
	if r != nil {
		instance, err := r.plan.Load().Instance(name)
		return r, instance, err
	}
	stored, err := e.project.Plan(service)
	if err == nil {
		_, err = stored.Instance(name)
	}
	return nil, project.Instance{}, cmp.Or(err, notRunning(service))
}

func notRunning(service string) error {
	return fault.New(fault.NotRunning, "the service %q is not running", service)
}

// sliced keeps a large batch from filling the service's queue, and from holding up its timers.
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
				slice = value.Batch{} // The service may keep the last.
			}
			slice.AppendSignal(s)
		}
		yield(slice)
	}
}
