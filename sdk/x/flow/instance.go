package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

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
	state      capsule.Partitioned
	proxy      Proxy
	retiring   bool // an apply is about to end it
	receipts   int  // calls of AfterDelivery that are unanswered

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
func (in *instance) build(state legacy) error {
	if err := in.create(); err != nil {
		return err
	}
	if in.state == nil || (len(state.parts) == 0 && !state.hasKeys) {
		return nil
	}
	if state.hasKeys {
		in.state.(keyHolder).TakeOver(state.keys)
	}
	if in.proxy == nil { // Its module does that.
		sortParts(state.parts)
	}
	err := in.state.RestoreParts(state.parts)
	if err == nil {
		return nil
	}
	in.Reject(fmt.Errorf("its kept state was not usable, so it began afresh: %w", err))
	in.stopWork()
	in.stop()
	in.life, in.end = context.WithCancel(in.graph.life)
	in.graph.dropState(in, state.parts)
	return in.create()
}

func (in *instance) create() error {
	q := &in.graph.queue
	q.current = in
	q.publish()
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
	in.state = stateOf(built)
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

func (in *instance) AfterDelivery(fn func()) {
	g, life := in.graph, in.life
	in.receipts++
	answer := func(delivered bool) {
		g.post(&task{kind: receipt, owner: in, run: func() {
			in.receipts--
			if delivered && life.Err() == nil {
				fn()
			}
		}})
	}
	if g.spec.AwaitReceipt == nil {
		answer(true) // Tasks run once the queue has been delivered.
	} else {
		g.spec.AwaitReceipt(answer)
	}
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
