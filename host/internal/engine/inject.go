package engine

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Inject delivers the values of b at an input of a running service. It waits for room, and for the commit.
func (e *Engine) Inject(ctx context.Context, input terminal.Ref, b value.Batch) error {
	_, err := e.InjectPiece(ctx, input, Piece{Values: b})
	return err
}

// Piece is a batch of an injection that may come in several.
type Piece struct {
	Values value.Batch
	// MoreFollows spares the wait while the values are handled and committed. The service then keeps
	// their memory, which must never be written to again.
	MoreFollows bool
	// Tag is what the first piece was answered with, if there was one.
	Tag string
}

// InjectPiece is [Engine.Inject] for a piece. The commit of the last covers them all.
func (e *Engine) InjectPiece(ctx context.Context, input terminal.Ref, p Piece) (tag string, err error) {
	input.Dir = terminal.In
	r := e.running(input.Service)
	if r == nil {
		_, err = e.Resolve(input)
		return "", cmp.Or(err, notRunning(input.Service))
	}
	tag = strconv.Itoa(r.abandonedBefore)
	if p.Tag != "" && p.Tag != tag {
		return "", notCommitted(input.Service)
	}
	if p.MoreFollows {
		return tag, r.inject(ctx, input, p.Values, r.graph.InjectAhead)
	}
	err = r.inject(ctx, input, p.Values, r.graph.Inject)
	if err != nil {
		return "", err
	}
	return tag, r.awaitCommit(ctx)
}

func (r *run) awaitCommit(ctx context.Context) error {
	err := r.graph.Commit(ctx)
	if !errors.Is(err, flow.ErrStopped) || !r.keepsState() {
		return ctx.Err()
	}
	if r.graph.Abandoned() {
		return notCommitted(r.name)
	}
	return r.engine.awaitLog(ctx) // Its last cut has them.
}

func notCommitted(service string) error {
	return fault.New(fault.NotRunning, "the service %q has ended before the signals were committed", service)
}

func (r *run) inject(ctx context.Context, input terminal.Ref, b value.Batch, into func(context.Context, terminal.End, value.Batch) error) error {
	if _, err := r.plan.Load().Resolve(input); err != nil {
		return err
	}
	accepted := 0
	// Slices keep a large batch from filling the service's queue, and from holding up its timers.
	for slice := range b.Pieces(manage.InjectSliceSignals, manage.InjectSliceBytes) {
		err := into(ctx, terminal.End{Instance: input.Instance, Terminal: input.Terminal}, slice)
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
