package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Together they stay below the 30 s that a module waits for the answer to a restart.
const (
	startLimit = 20 * time.Second
	stopLimit  = 5 * time.Second
)

// run is one life of a service. Whoever installs it must start it.
type run struct {
	plan  *project.Plan
	log   hclog.Logger
	graph *flow.Graph
	// unfit is why the plan could not be wired. The graph is then an empty one.
	unfit error

	started   atomic.Bool
	dismissed atomic.Bool   // its failure has been answered with a stop
	reported  chan struct{} // closed once its end is in the log
}

func newRun(plan *project.Plan, log hclog.Logger) *run {
	r := &run{plan: plan, log: log, reported: make(chan struct{})}
	if r.graph, r.unfit = wire(plan, log); r.unfit != nil {
		r.graph, _ = flow.New(flow.Spec{})
	}
	return r
}

func wire(plan *project.Plan, log hclog.Logger) (*flow.Graph, error) {
	spec, err := plan.Spec()
	if err != nil {
		return nil, err
	}
	spec.Log = log
	return flow.New(spec)
}

func (r *run) start(ctx context.Context) (started bool) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	err := r.graph.Start(ctx)
	if r.unfit != nil {
		r.graph.Stop(stopLimit)
		err = r.unfit
	}
	if err != nil {
		r.log.Error("service failed to start", "service", r.plan.Name, "error", err)
		close(r.reported)
		return false
	}
	r.started.Store(true)
	go r.report()
	return true
}

func (r *run) report() {
	defer close(r.reported)
	<-r.graph.Done()
	name, discarded := r.plan.Name, r.graph.Stats().Discarded
	if err := r.graph.Err(); err != nil {
		r.log.Error("service failed", "service", name, "error", err, "discarded", discarded)
	} else if discarded > 0 {
		r.log.Warn("service stopped with signals undelivered", "service", name, "discarded", discarded)
	}
}

// stop may be called at any time, and more than once.
func (r *run) stop() {
	r.graph.Stop(stopLimit)
	<-r.reported
}

// state counts a run as running from the end of its start to the end of its stop.
func (r *run) state() (manage.State, error) {
	err := r.unfit
	if err == nil {
		err = r.graph.Err()
	}
	if err != nil && !r.dismissed.Load() {
		return manage.Failed, err
	}
	select {
	case <-r.graph.Done():
	default:
		if r.started.Load() {
			return manage.Running, nil
		}
	}
	return manage.Stopped, nil
}

func (r *run) watch(ref terminal.Ref, observers []flow.Observer) {
	r.graph.Watch(terminal.End{Instance: ref.Instance, Terminal: ref.Terminal}, ref.Dir, observers)
}
