package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Together they stay below the 30 s that a module waits for the answer to a restart.
const (
	startLimit = 20 * time.Second
	stopLimit  = 5 * time.Second
	// applyLimit is how long an apply holds the sources for instances that are slow to finish.
	applyLimit = 2 * time.Second
)

// run is one life of a service. Whoever installs it must start it.
type run struct {
	name  string
	log   hclog.Logger
	graph *flow.Graph
	store *state.Store
	// unfit is why the plan could not be wired. The graph is then an empty one.
	unfit error

	// Only the holder of the service's turn changes these two.
	plan     atomic.Pointer[project.Plan]
	arriving atomic.Pointer[[]flow.Node] // what an apply is about to make of the graph

	collecting atomic.Bool
	started    atomic.Bool
	dismissed  atomic.Bool   // its failure has been answered with a stop
	reported   chan struct{} // closed once its end is in the log
}

func newRun(plan *project.Plan, store *state.Store, log hclog.Logger) *run {
	r := &run{name: plan.Name, log: log, store: store, reported: make(chan struct{})}
	r.plan.Store(plan)
	r.graph, r.unfit = r.wire(plan)
	if r.unfit != nil {
		r.graph, _ = flow.New(flow.Spec{})
	}
	return r
}

func (r *run) wire(plan *project.Plan) (*flow.Graph, error) {
	spec, err := plan.Spec()
	if err != nil {
		return nil, err
	}
	var restored map[string][]capsule.Part
	if r.keepsState() {
		restored = r.store.Restore(r.name, spec.Nodes)
	}
	spec.Log = r.log
	spec.Restore = func(node flow.Node) []capsule.Part {
		parts := restored[node.Name]
		delete(restored, node.Name) // It may be large.
		return parts
	}
	spec.OnSnapshot = func(snapshot flow.Snapshot) {
		if r.keepsState() {
			r.store.Put(r.name, snapshot)
		}
	}
	return flow.New(spec)
}

func (r *run) keepsState() bool { return r.plan.Load().KeepState && r.store.Usable() }

// terminals lists those of the graph, and those that an apply is about to add.
func (r *run) terminals() []terminal.Ref {
	var all []terminal.Ref
	if arriving := r.arriving.Load(); arriving != nil {
		all = slices.Collect(flow.Terminals(r.name, *arriving))
	}
	return slices.AppendSeq(all, r.graph.Terminals())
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
		r.log.Error("service failed to start", "service", r.name, "error", err)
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
	discarded := r.graph.Stats().Discarded
	if err := r.graph.Err(); err != nil {
		r.log.Error("service failed", "service", r.name, "error", err, "discarded", discarded)
	} else if discarded > 0 {
		r.log.Warn("service stopped with signals undelivered", "service", r.name, "discarded", discarded)
	}
}

// suspend is a stop that the state outlives, if the service keeps it.
func (r *run) suspend() {
	if r.keepsState() {
		r.graph.KeepState()
	}
	r.stop()
}

// stop may be called at any time, and more than once.
func (r *run) stop() {
	r.graph.Stop(stopLimit)
	<-r.reported
}

// status counts a run as running from the end of its start to the end of its stop.
func (r *run) status() (manage.State, error) {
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
