package flow

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/hint"
)

// instance is a running node, and its [capsule.Context].
type instance struct {
	graph   *Graph
	node    Node
	inputs  []port
	outputs []port
	capsule capsule.Capsule
	drainer capsule.Drainer
	log     func() hclog.Logger

	busyMu   sync.Mutex
	busy     atomic.Bool
	upstream func() []*instance
	onCycle  func() bool
	heldBy   atomic.Int32 // busy instances downstream
}

func newInstance(g *Graph, node Node) *instance {
	in := &instance{graph: g, node: node}
	in.inputs, in.outputs = in.newPorts(node.Type.Inputs), in.newPorts(node.Type.Outputs)
	in.log = sync.OnceValue(func() hclog.Logger { return g.spec.Log.With("service", g.spec.Service, "instance", node.Name) })
	in.upstream, in.onCycle = sync.OnceValue(in.findUpstream), sync.OnceValue(in.findCycle)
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

func (in *instance) Service() string   { return in.graph.spec.Service }
func (in *instance) Instance() string  { return in.node.Name }
func (in *instance) Log() hclog.Logger { return in.log() }

func (in *instance) Output(name string) capsule.Output {
	p := in.port(name, terminal.Out)
	if p == nil {
		panic(fmt.Sprintf("%s has no output %q; it has: %s", in.node.Type.Name, name, hint.List(in.node.Type.Outputs)))
	}
	return p
}

func (in *instance) Go(fn func(context.Context)) {
	g := in.graph
	g.workers.Go(func() { g.guard(&in, func() { fn(g.workerContext) }) })
}

func (in *instance) Do(fn func()) bool {
	return in.graph.await(context.Background(), &task{owner: in, run: fn}) == nil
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
