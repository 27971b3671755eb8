// Package flow runs a graph of capsules on one goroutine. The host runs each service with it, the
// SDK each instance that a module provides, and a capsule's unit test can do the same.
//
// All methods of a Graph may be called from any goroutine but the graph's own.
package flow

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wake"
)

// ErrStopped reports that the graph takes no more signals.
var ErrStopped = errors.New("the service is not running")

// Spec is what a graph is built from.
type Spec struct {
	Service string
	Nodes   []Node
	Links   []terminal.Link
	// Log may be nil.
	Log hclog.Logger
	// OnDiscard, if set, is told of each [capsule.Context.Discard], on the goroutine that made it.
	OnDiscard func(count uint64)
}

// Node is one instance.
type Node struct {
	Name       string
	Type       capsule.Type
	Properties capsule.Properties
}

// Observer watches a terminal. It is called on the graph's goroutine, and must not keep the batch.
type Observer interface {
	Observe(v value.Value)
	ObserveBatch(b value.Batch)
}

// Stats are a graph's figures so far.
type Stats struct {
	// Emitted counts the signals that left outputs.
	Emitted uint64
	// Queued counts the deliveries that are waiting.
	Queued uint64
	// Discarded counts what a stop or failure left undelivered, and what instances gave up.
	Discarded uint64
}

// Graph is one run of a service: it starts once and stops once.
type Graph struct {
	spec      Spec
	instances []*instance
	byName    map[string]*instance

	// Owned by the graph's goroutine.
	queue  queue
	timers timers

	mu       sync.Mutex
	tasks    []*task
	err      error
	finished bool

	wake      wake.Bell
	started   atomic.Bool
	quiet     atomic.Bool // sources are off
	stopping  atomic.Bool
	aborted   atomic.Bool // nothing more is delivered
	idle      atomic.Bool
	emitted   atomic.Uint64
	discarded atomic.Uint64

	workers       sync.WaitGroup
	workerContext context.Context
	cancelWorkers context.CancelFunc
	ended         chan struct{} // no more tasks will run
	done          chan struct{}
}

// New wires a graph. Nothing runs until [Graph.Start], so observers can be set before the first signal.
func New(spec Spec) (*Graph, error) {
	if spec.Log == nil {
		spec.Log = hclog.NewNullLogger()
	}
	g := &Graph{
		spec:   spec,
		byName: make(map[string]*instance, len(spec.Nodes)),
		wake:   wake.New(),
		ended:  make(chan struct{}),
		done:   make(chan struct{}),
	}
	for _, node := range spec.Nodes {
		if g.byName[node.Name] != nil {
			return nil, fmt.Errorf("two instances are named %q", node.Name)
		}
		in := newInstance(g, node)
		g.instances, g.byName[node.Name] = append(g.instances, in), in
	}
	for _, link := range spec.Links {
		from, to := g.port(link.From, terminal.Out), g.port(link.To, terminal.In)
		if from == nil || to == nil {
			return nil, fmt.Errorf("the link from %v to %v names a terminal that does not exist", link.From, link.To)
		}
		from.peers, to.peers = append(from.peers, to), append(to.peers, from)
	}
	g.workerContext, g.cancelWorkers = context.WithCancel(context.Background())
	return g, nil
}

func (g *Graph) port(end terminal.End, dir terminal.Dir) *port {
	if in := g.byName[end.Instance]; in != nil {
		return in.port(end.Terminal, dir)
	}
	return nil
}

// Terminals yields the inputs and outputs of every instance.
func (g *Graph) Terminals() iter.Seq[terminal.Ref] {
	return func(yield func(terminal.Ref) bool) {
		for _, in := range g.instances {
			for _, dir := range []terminal.Dir{terminal.In, terminal.Out} {
				for i := range in.ports(dir) {
					if !yield(terminal.Ref{Service: g.spec.Service, Instance: in.node.Name, Terminal: in.ports(dir)[i].name, Dir: dir}) {
						return
					}
				}
			}
		}
	}
}

// Watch replaces the observers of a terminal, if the graph has it. The graph keeps the slice.
func (g *Graph) Watch(end terminal.End, dir terminal.Dir, observers []Observer) {
	switch p := g.port(end, dir); {
	case p == nil:
	case len(observers) == 0:
		p.observers.Store(nil)
	default:
		p.observers.Store(&observers)
	}
}

// Start builds the instances and sets them running. If one cannot be built, or ctx ends first,
// the graph has failed.
func (g *Graph) Start(ctx context.Context) error {
	if g.started.Swap(true) {
		return errors.New("a graph starts only once, and not after a stop")
	}
	built := make(chan struct{})
	go g.run(built)
	select {
	case <-built:
		return nil
	case <-g.ended:
		select {
		case <-built: // It started, and has failed since.
			return nil
		default:
		}
	case <-ctx.Done():
		g.fail(fmt.Errorf("the instances were not built in time: %w", context.Cause(ctx)))
	}
	return g.Err()
}

// Quiesce turns off the graph's own sources, and waits until its queue and Drainers are empty.
// Injection goes on.
func (g *Graph) Quiesce(ctx context.Context) error {
	g.quiet.Store(true)
	return g.await(ctx, &task{run: func() {}})
}

// Stop delivers what is queued and stops the instances, within limit. What is still queued after
// most of that time is discarded, and a capsule that does not return is left behind.
func (g *Graph) Stop(limit time.Duration) {
	if !g.started.Swap(true) {
		g.end()
		g.finish()
	}
	g.quiet.Store(true)
	g.stopping.Store(true)
	g.wake.Ring()
	giveUp := time.AfterFunc(limit*4/5, func() {
		g.aborted.Store(true)
		g.wake.Ring()
	})
	defer giveUp.Stop()
	select {
	case <-g.done:
	case <-time.After(limit * 19 / 20):
		g.fail(fmt.Errorf("a capsule did not return within %v of the stop, and was left behind", limit))
		g.end()
		g.finish()
	}
}

// Done is closed once the graph has stopped or failed.
func (g *Graph) Done() <-chan struct{} { return g.done }

// Err returns why the graph failed, or nil.
func (g *Graph) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.err
}

// Stats returns the figures so far.
func (g *Graph) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	stats := Stats{Emitted: g.emitted.Load(), Discarded: g.discarded.Load()}
	if !g.finished {
		stats.Queued = g.queue.publishedDepth()
	}
	return stats
}

// Progress changes whenever the graph does some work; idle means that it has none.
// A graph that is not idle and makes no progress is stuck in a capsule.
func (g *Graph) Progress() (mark uint64, idle bool) { return g.queue.gauge.Load(), g.idle.Load() }

func (g *Graph) fail(err error) {
	g.mu.Lock()
	if g.err == nil && !g.finished {
		g.err = err
	}
	g.mu.Unlock()
	g.aborted.Store(true)
	g.wake.Ring()
}

// end and finish are called by the graph's goroutine, and by a Stop that gave up on it.
func (g *Graph) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.workerContext.Err() == nil {
		g.cancelWorkers()
		close(g.ended)
	}
}

func (g *Graph) finish() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.finished {
		g.finished = true
		g.discarded.Add(g.queue.publishedDepth())
		close(g.done)
	}
}
