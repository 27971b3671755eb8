// Package flow runs a graph of capsules on one goroutine. The host runs each service with it, and the
// SDK each instance that a module provides.
//
// All methods of a Graph may be called from any goroutine but the graph's own.
package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/terminal"
)

// ErrStopped reports that the graph takes no more signals.
var ErrStopped = errors.New("the service is not running")

// Stats are a graph's figures so far.
type Stats struct {
	// Emitted counts the signals that left outputs.
	Emitted uint64
	// Queued counts the deliveries that are waiting.
	Queued uint64
	// Discarded counts what a stop or failure left undelivered, and what instances gave up.
	Discarded uint64
}

// phase is how far a graph has got. It only rises, and may skip steps:
//
//	created → running → quiet → stopping → aborted
type phase int32

const (
	created  phase = iota
	running        // an apply may turn the sources off for a while
	quiet          // the sources are off for good
	stopping       // what is queued is still delivered
	aborted        // nothing more is
)

// Graph is one life of a service: it starts once, may be changed by [Graph.Apply], and stops once.
type Graph struct {
	spec Spec // its Nodes and Links are only those of the start

	// wiring guards what follows, and the links of each port. Only the graph's goroutine changes
	// instances and links, so it reads them without the lock.
	wiring    sync.Mutex
	instances []*instance
	byName    map[string]*instance
	links     []terminal.Link
	watches   map[watch][]Observer

	// Owned by the graph's goroutine.
	queue     queue
	timers    timers
	clock     clock
	pauses    pauses
	alarm     *time.Timer
	outOfTime bool // a stop is running out of time, so nothing waits for room

	cuts cuts

	mu       sync.Mutex
	tasks    []*task
	err      error
	finished bool

	wake      wake.Bell
	change    atomic.Pointer[change] // an apply that waits for its turn
	stopLimit atomic.Int64           // in nanoseconds; set before stopping
	phase     atomic.Int32
	applying  atomic.Bool
	keepState atomic.Bool // the state outlives the graph
	cutAtEnd  atomic.Bool
	idle      atomic.Bool
	holds     atomic.Int32
	emitted   atomic.Uint64
	discarded atomic.Uint64

	life context.Context // ends once no more tasks will run
	end  context.CancelFunc
	done chan struct{}
}

// New wires a graph. Nothing runs until [Graph.Start], so observers can be set before the first signal.
func New(spec Spec) (*Graph, error) {
	if err := checkWiring(spec.Nodes, spec.Links); err != nil {
		return nil, err
	}
	if spec.Log == nil {
		spec.Log = hclog.NewNullLogger()
	}
	g := &Graph{spec: spec, wake: wake.New(), done: make(chan struct{})}
	g.clock.start(spec.Start)
	g.cuts.kept = g.keepsState()
	g.pauses.host = watchPulse(spec.Pulse)
	g.life, g.end = context.WithCancel(context.Background())
	instances := make([]*instance, len(spec.Nodes))
	for i, node := range spec.Nodes {
		instances[i] = newInstance(g, node)
	}
	g.wire(instances, spec.Links)
	return g, nil
}

// Start builds the instances and sets them running. If one cannot be built, or ctx ends first,
// the graph has failed.
func (g *Graph) Start(ctx context.Context) error {
	before := g.advance(running)
	if before != created {
		return errors.New("a graph starts only once, and not after a stop")
	}
	built := make(chan struct{})
	go g.run(built)
	select {
	case <-built:
		return nil
	case <-g.life.Done():
		if wake.Closed(built) { // It started, and has failed since.
			return nil
		}
	case <-ctx.Done():
		g.fail(fmt.Errorf("the instances were not built in time: %w", context.Cause(ctx)))
	}
	return g.Err()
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

// Discard counts signals that were given up on the graph's behalf.
func (g *Graph) Discard(count uint64) { g.discarded.Add(count) }

// Progress changes whenever the graph does some work; idle means that it has none.
// A graph that is not idle and makes no progress is stuck in a capsule.
func (g *Graph) Progress() (count uint64, idle bool) { return g.queue.gauge.Load(), g.idle.Load() }

func (g *Graph) fail(err error) {
	g.mu.Lock()
	if g.err == nil && !g.finished {
		g.err = err
	}
	g.mu.Unlock()
	g.abort()
}

func (g *Graph) abort() { g.advance(aborted) }

// advance brings the graph to a phase unless it is past that, and returns where it was.
func (g *Graph) advance(to phase) (before phase) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before = phase(g.phase.Load())
	g.phase.Store(int32(max(before, to)))
	g.wake.Ring()
	return before
}

func (g *Graph) reached(p phase) bool { return phase(g.phase.Load()) >= p }

func (g *Graph) aborted() bool { return g.reached(aborted) }

// ending reports whether a stop or an apply is waiting for instances.
func (g *Graph) ending() bool { return g.reached(quiet) || g.applying.Load() }

// finish is called by the graph's goroutine, and by a stop that gave up on it.
func (g *Graph) finish() {
	g.end()
	g.mu.Lock()
	if !g.finished {
		g.finished = true
		g.discarded.Add(g.queue.publishedDepth())
		close(g.done)
	}
	g.mu.Unlock()
	tellAll(g.takeWaiters(), false)
}
