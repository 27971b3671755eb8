package engine

import (
	"context"
	"slices"
	"sync"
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
	name   string
	log    hclog.Logger
	graph  *flow.Graph
	engine *Engine
	// unfit is why the plan could not be wired. The graph is then an empty one.
	unfit error
	// abandonedBefore counts the service's earlier runs that ended without a last commit.
	abandonedBefore int

	// Only the holder of the service's turn changes these two.
	plan     atomic.Pointer[project.Plan]
	arriving atomic.Pointer[[]flow.Node] // what an apply is about to make of the graph

	ledger      ledger
	uncommitted atomic.Int32 // its records in the log
	queues      sync.Map     // by instance
	// observers are the participants'. The engine's lock guards them.
	observers map[terminal.Ref][]flow.Observer

	started   atomic.Bool
	dismissed atomic.Bool   // its failure has been answered with a stop
	reported  chan struct{} // closed once its end is in the log
}

func (e *Engine) newRun(plan *project.Plan) *run {
	r := &run{name: plan.Name, log: e.log, engine: e, observers: map[terminal.Ref][]flow.Observer{}, reported: make(chan struct{})}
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
	r.ledger = ledger{kept: r.keepsState(), users: map[string]state.QueueUser{}, offsets: map[string]map[string]capsule.Part{}}
	r.ledger.enter(r.name, spec.Nodes)
	r.engine.enrol(r.name, spec.Nodes, r.ledger.kept)
	if r.ledger.kept { // It goes on from the last run's cuts, which may not be committed yet.
		r.engine.commit(r.await)
	}

	spec.Log, spec.Pulse = r.log, r.engine.pulse
	spec.Outage, spec.Queue = r.engine.takeOutage(r.name)
	spec.Restore, spec.Commit, spec.KeepsState = r.restore, r.cut, r.keepsState
	spec.OnBuild, spec.OnApply = r.built, r.applying
	return flow.New(spec)
}

func (e *Engine) keeps(plan *project.Plan) bool { return plan.KeepState && e.store.Usable() }

func (r *run) keepsState() bool { return r.engine.keeps(r.plan.Load()) }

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
		err = r.unfit
	}
	if err != nil {
		r.log.Error("service failed to start", "service", r.name, "error", err)
		r.graph.Stop(stopLimit)
		r.ended()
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
	r.ended()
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

// watch sets a terminal's taps, beside its other observers. It needs the engine's lock.
func (r *run) watch(ref terminal.Ref, taps []flow.Observer) {
	r.graph.Watch(terminal.End{Instance: ref.Instance, Terminal: ref.Terminal}, ref.Dir, slices.Concat(taps, r.observers[ref]))
}

// observe sets the participants' observers of a terminal.
func (e *Engine) observe(r *run, ref terminal.Ref, observers []flow.Observer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r.observers[ref] = observers
	if observers == nil {
		delete(r.observers, ref)
	}
	r.watch(ref, e.watched[r.name][ref])
}
