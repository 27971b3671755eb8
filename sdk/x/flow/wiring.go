package flow

import (
	"iter"
	"slices"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Observer watches a terminal. It is called on the graph's goroutine, and must not keep the batch.
// Gaps come in batches.
type Observer interface {
	Observe(v value.Value)
	ObserveBatch(b value.Batch)
}

// watch names a terminal, which need not exist yet.
type watch struct {
	end terminal.End
	dir terminal.Dir
}

// Watch replaces the observers of a terminal, also of one that a later apply adds. The graph keeps the slice.
func (g *Graph) Watch(end terminal.End, dir terminal.Dir, observers []Observer) {
	g.wiring.Lock()
	defer g.wiring.Unlock()
	if g.watches == nil {
		g.watches = map[watch][]Observer{}
	}
	if len(observers) == 0 {
		delete(g.watches, watch{end, dir})
	} else {
		g.watches[watch{end, dir}] = observers
	}
	if p := g.port(end, dir); p != nil {
		p.setObservers(observers)
	}
}

// Terminals yields the inputs and outputs of the nodes.
func Terminals(service string, nodes []Node) iter.Seq[terminal.Ref] {
	return func(yield func(terminal.Ref) bool) {
		for _, node := range nodes {
			for i, name := range slices.Concat(node.Type.Inputs, node.Type.Outputs) {
				ref := terminal.Ref{Service: service, Instance: node.Name, Terminal: name, Dir: terminal.In}
				if i >= len(node.Type.Inputs) {
					ref.Dir = terminal.Out
				}
				if !yield(ref) {
					return
				}
			}
		}
	}
}

// Terminals yields the inputs and outputs of every instance.
func (g *Graph) Terminals() iter.Seq[terminal.Ref] { return Terminals(g.spec.Service, g.Nodes()) }

// Nodes lists the instances as they are now.
func (g *Graph) Nodes() []Node {
	g.wiring.Lock()
	defer g.wiring.Unlock()
	nodes := make([]Node, len(g.instances))
	for i, in := range g.instances {
		nodes[i] = in.node
	}
	return nodes
}

func (g *Graph) port(end terminal.End, dir terminal.Dir) *port {
	if in := g.byName[end.Instance]; in != nil {
		return in.port(end.Terminal, dir)
	}
	return nil
}

// wire makes these the graph's instances and links. They have passed checkWiring.
func (g *Graph) wire(instances []*instance, links []terminal.Link) {
	g.wiring.Lock()
	defer g.wiring.Unlock()
	g.instances, g.links = instances, links
	g.byName = make(map[string]*instance, len(instances))
	for _, in := range instances {
		g.byName[in.node.Name] = in
		in.unlink()
	}
	for _, link := range links {
		from, to := g.port(link.From, terminal.Out), g.port(link.To, terminal.In)
		from.peers = append(from.peers, to)
		to.peers = append(to.peers, from)
	}
	for w, observers := range g.watches {
		if p := g.port(w.end, w.dir); p != nil {
			p.setObservers(observers)
		}
	}
	for _, in := range instances {
		failures := in.port(in.node.Type.FailureOutput, terminal.Out)
		in.failureWired.Store(failures != nil && len(failures.peers) > 0)
		if in.busy.Load() {
			in.holdUpstream(1)
		}
	}
}

// unlink forgets the instance's links, and all that was worked out from them.
func (in *instance) unlink() {
	for i := range in.inputs {
		in.inputs[i].peers = nil
	}
	for i := range in.outputs {
		in.outputs[i].peers = nil
	}
	in.heldBy.Store(0)
	in.cacheSurroundings()
}

// FlowOrder names the instances so that each comes after those whose signals reach it, cycles aside.
func (g *Graph) FlowOrder() (names []string) {
	g.wiring.Lock()
	defer g.wiring.Unlock()
	for _, in := range inFlowOrder(g.instances) {
		names = append(names, in.node.Name)
	}
	return names
}

// inFlowOrder sorts instances so that each comes after those whose signals reach it, cycles aside.
func inFlowOrder(instances []*instance) []*instance {
	ordered := make([]*instance, 0, len(instances))
	wanted := make(map[*instance]bool, len(instances))
	for _, in := range instances {
		wanted[in] = true
	}
	visited := map[*instance]bool{}
	var visit func(in *instance)
	visit = func(in *instance) {
		if visited[in] {
			return
		}
		visited[in] = true
		for i := range in.inputs {
			for _, sender := range in.inputs[i].peers {
				visit(sender.owner)
			}
		}
		if wanted[in] {
			ordered = append(ordered, in)
		}
	}
	for _, in := range instances {
		visit(in)
	}
	return ordered
}
