package flow

import (
	"slices"
	"sync"

	"github.com/sighost/sighost/sdk/terminal"
)

func (in *instance) SetBusy(busy bool) {
	if in.busy.Load() == busy {
		return
	}
	g := in.graph
	g.wiring.Lock()
	defer g.wiring.Unlock()
	wasBusy := in.busy.Swap(busy)
	replaced := g.byName[in.node.Name] != in
	if wasBusy == busy || replaced {
		return
	}
	if busy {
		in.holdUpstream(1)
	} else {
		in.holdUpstream(-1)
		g.wake.Ring()
	}
}

// holdUpstream needs the wiring lock.
func (in *instance) holdUpstream(change int32) {
	for _, source := range in.upstream() {
		source.heldBy.Add(change)
	}
}

// cacheSurroundings has the instance's place in the graph worked out on first need, since each
// answer walks the graph.
func (in *instance) cacheSurroundings() {
	in.upstream = sync.OnceValue(in.findUpstream)
	in.onCycle = sync.OnceValue(in.findCycle)
}

func (in *instance) held() bool { return in.heldBy.Load() > 0 || in.graph.holds.Load() > 0 }

// Hold makes all sources wait until release is called, once. Neither blocks.
func (g *Graph) Hold() (release func()) {
	g.holds.Add(1)
	return func() {
		g.holds.Add(-1)
		g.wake.Ring()
	}
}

// findUpstream lists the instances whose signals can reach in. It leaves out those on a cycle with
// it: they may be what it is waiting for.
func (in *instance) findUpstream() []*instance {
	downstream := in.reach(terminal.Out)
	var upstream []*instance
	for other := range in.reach(terminal.In) {
		if !downstream[other] {
			upstream = append(upstream, other)
		}
	}
	return upstream
}

func (in *instance) findCycle() bool {
	downstream := in.reach(terminal.Out)
	for i := range in.inputs {
		if slices.ContainsFunc(in.inputs[i].peers, func(sender *port) bool { return downstream[sender.owner] }) {
			return true
		}
	}
	return false
}

// reach returns in and every instance that links lead to through terminals of that direction.
func (in *instance) reach(dir terminal.Dir) map[*instance]bool {
	reached := map[*instance]bool{in: true}
	for open := []*instance{in}; len(open) > 0; open = open[1:] {
		ports := open[0].ports(dir)
		for i := range ports {
			for _, peer := range ports[i].peers {
				if !reached[peer.owner] {
					reached[peer.owner] = true
					open = append(open, peer.owner)
				}
			}
		}
	}
	return reached
}
