package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// instance is a running node, and its [ProxyContext].
type instance struct {
	graph   *Graph
	node    Node
	inputs  []port
	outputs []port
	log     func() hclog.Logger

	// Owned by the graph's goroutine. Each interface is nil unless the capsule has it.
	capsule    capsule.Capsule
	gapHandler capsule.GapHandler
	drainer    capsule.Drainer
	flusher    capsule.Flusher // nil once it has been flushed
	stopper    capsule.Stopper // nil once it has been stopped
	resumer    capsule.Resumer
	keys       capsule.KeyStore
	state      capsule.Partitioned
	proxy      Proxy
	borrows    bool

	// Also owned by the graph's goroutine.
	retiring    bool           // an apply is about to end it
	unacked     int            // calls of AfterCommit that are unanswered
	replaced    []capsule.Part // changes for the next cut that the capsule does not know of
	pulse       pulseWatch     // of its module, if it is a source
	behindUntil time.Duration  // deadlines wait for it until the clock has got here

	statusMu sync.Mutex
	status   Status

	life    context.Context // its workers' context
	end     context.CancelFunc
	workers sync.WaitGroup

	handsOver    atomic.Bool // an apply gives its state to a successor
	failureWired atomic.Bool
	failures     failures

	busy     atomic.Bool
	heldBy   atomic.Int32 // busy instances downstream
	upstream func() []*instance
	onCycle  func() bool
}

func newInstance(g *Graph, node Node) *instance {
	in := &instance{graph: g, node: node}
	in.inputs, in.outputs = in.newPorts(node.Type.Inputs), in.newPorts(node.Type.Outputs)
	in.log = sync.OnceValue(func() hclog.Logger { return g.spec.Log.With("service", g.spec.Service, "instance", node.Name) })
	in.life, in.end = context.WithCancel(g.life)
	return in
}

func (in *instance) newPorts(names []string) []port {
	ports := make([]port, len(names))
	for i, name := range names {
		ports[i].owner, ports[i].name = in, name
	}
	return ports
}

func (in *instance) ports(dir terminal.Dir) []port {
	if dir == terminal.In {
		return in.inputs
	}
	return in.outputs
}

func (in *instance) port(name string, dir terminal.Dir) *port {
	ports := in.ports(dir)
	for i := range ports {
		if ports[i].name == name {
			return &ports[i]
		}
	}
	return nil
}

// build makes the capsule, and gives it the state, if any.
func (in *instance) build(state []capsule.Part) error {
	if err := in.create(); err != nil {
		return err
	}
	refusal := in.restore(state)
	if refusal == nil {
		return nil
	}
	in.Reject(fmt.Errorf("its kept state was not usable, so it began afresh: %w", refusal))
	in.noteGone(state)
	in.recreate()
	return nil
}

// rebuild replaces the capsule by one with that state, and returns why that was refused.
func (in *instance) rebuild(state []capsule.Part) error {
	in.recreate()
	refusal := in.restore(state)
	in.catchUp(time.Time{})
	return refusal
}

func (in *instance) recreate() {
	in.stopWork()
	in.stop()
	in.life, in.end = context.WithCancel(in.graph.life)
	if err := in.create(); err != nil {
		in.Fail(err)
	}
}

func (in *instance) create() error {
	in.graph.queue.enter(in)
	built, err := in.node.Type.New(in, in.node.Properties)
	if err != nil {
		return err
	}
	if built == nil && len(in.inputs) > 0 {
		return errors.New("the type has inputs, but its New returned no capsule")
	}
	in.capsule = built
	in.gapHandler, _ = built.(capsule.GapHandler)
	in.drainer, _ = built.(capsule.Drainer)
	in.flusher, _ = built.(capsule.Flusher)
	in.stopper, _ = built.(capsule.Stopper)
	in.proxy, _ = built.(Proxy)
	_, in.borrows = built.(capsule.Borrower)
	in.keys, _ = built.(capsule.KeyStore)
	in.state = stateOf(built)
	if in.node.Type.Resumes {
		in.resumer, _ = built.(capsule.Resumer)
	}
	if in.proxy != nil && len(in.inputs) == 0 {
		in.pulse = watchPulse(in.proxy.Pulse())
	}
	if report := in.graph.spec.OnBuild; report != nil {
		report(in.node, built, in)
	}
	return nil
}

// stopWork ends the instance's timers, and waits for its goroutines.
func (in *instance) stopWork() {
	in.end()
	in.workers.Wait()
	in.graph.timers.removeAll(in)
}

// stop makes the capsule's last call.
func (in *instance) stop() {
	stopper := in.stopper
	in.stopper = nil
	if stopper != nil {
		in.graph.queue.current = in
		stopper.Stop()
	}
	in.SetBusy(false)
	in.logFailures(false)
}

func (in *instance) Service() string   { return in.graph.spec.Service }
func (in *instance) Instance() string  { return in.node.Name }
func (in *instance) Log() hclog.Logger { return in.log() }
func (in *instance) Inputs() []string  { return slices.Clone(in.node.Type.Inputs) }
func (in *instance) StateKept() bool   { return in.handsOver.Load() || in.graph.keepState.Load() }

func (in *instance) Peers() []string {
	if in.graph.spec.Peers != nil {
		return slices.Clone(in.graph.spec.Peers)
	}
	var peers []string
	for _, node := range in.graph.Nodes() {
		if node.Type.Name == in.node.Type.Name {
			peers = append(peers, node.Name)
		}
	}
	return peers
}

func (in *instance) Output(name string) capsule.Output {
	p := in.port(name, terminal.Out)
	if p == nil {
		panic(fmt.Sprintf("%s has no output %q; it has: %s", in.node.Type.Name, name, hint.List(in.node.Type.Outputs)))
	}
	return p
}

func (in *instance) Go(fn func(context.Context)) {
	life := in.life
	in.workers.Go(func() { in.graph.guard(&in, func() { fn(life) }) })
}

func (in *instance) Do(fn func()) bool {
	return in.graph.await(context.Background(), &task{kind: emission, owner: in, cancel: in.life.Done(), run: fn}) == nil
}

func (in *instance) Discard(count uint64) {
	in.graph.discarded.Add(count)
	if report := in.graph.spec.OnDiscard; report != nil && count > 0 {
		report(count)
	}
}

// InstanceError is a graph's failure that one instance caused.
type InstanceError struct {
	Instance string
	Err      error
}

func (e *InstanceError) Error() string { return "instance " + e.Instance + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *InstanceError) Unwrap() error { return e.Err }

func (in *instance) Fail(err error) { in.graph.fail(&InstanceError{in.node.Name, err}) }
