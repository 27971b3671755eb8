package flow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// change is an apply on its way to the graph's goroutine.
type change struct {
	nodes []Node
	links []terminal.Link
	limit time.Duration

	// Set by the graph's goroutine, before it closes done.
	connecting []<-chan struct{}
	held       time.Duration
	done       chan struct{}
}

// Apply changes a running graph into one of these nodes and links, between two signals, and returns
// how long its sources were held. An instance that is the same goes on untouched. Any other ends as at
// a stop, within limit, and a successor of its lineage, or the same under a new name, takes over its
// state. If a new instance cannot be built, the graph has failed. Calls must not overlap.
func (g *Graph) Apply(nodes []Node, links []terminal.Link, limit time.Duration) (held time.Duration, err error) {
	if err := checkWiring(nodes, links); err != nil {
		return 0, err
	}
	c := &change{nodes: nodes, links: links, limit: limit, done: make(chan struct{})}
	g.change.Store(c)
	g.wake.Ring()
	stuck := time.AfterFunc(3*limit, func() { g.fail(errors.New("a capsule did not return during an apply")) })
	defer stuck.Stop()
	ctx, cancel := context.WithTimeout(g.life, 3*limit+time.Second)
	defer cancel()
	select {
	case <-c.done:
		for _, built := range c.connecting {
			<-built
		}
		held = c.held
	case <-ctx.Done():
	}
	if g.Err() == nil && !wake.Closed(c.done) {
		return 0, ErrStopped
	}
	return held, g.Err()
}

func (g *Graph) apply(c *change) {
	began := time.Now()
	g.applying.Store(true)
	defer g.applying.Store(false)

	renamed := Renames(g.Nodes(), c.nodes)
	next, added, retiring := g.compare(c.nodes, renamed)
	g.finishWork(retiring, !slices.Equal(g.links, c.links), began.Add(c.limit))
	if g.aborted() {
		return
	}
	states := g.retire(retiring, renamed)
	if report := g.spec.OnApply; report != nil {
		report(c.nodes, renamed)
	}
	g.wire(next, c.links)
	g.holdDeadlines()
	g.requeue(renamed)
	c.connecting = g.build(added, func(node Node) []capsule.Part {
		if state, handedOver := states[node.Name]; handedOver {
			return state
		}
		return g.restored(node)
	}, time.Time{})
	c.held = time.Since(began)
	close(c.done)
}

// compare returns the instances of the changed graph, those of them that are new, and the old ones that end.
func (g *Graph) compare(nodes []Node, renamed map[string]string) (next, added, retiring []*instance) {
	staying := map[*instance]bool{}
	for _, node := range nodes {
		old := g.byName[node.Name]
		if old != nil && old.node.Same(node) {
			staying[old] = true
			next = append(next, old)
			continue
		}
		if old != nil && old.node.Lineage() == node.Lineage() {
			old.handsOver.Store(true)
		}
		in := newInstance(g, node)
		next, added = append(next, in), append(added, in)
	}
	for name := range renamed {
		g.byName[name].handsOver.Store(true)
	}
	for _, in := range g.instances {
		if !staying[in] {
			retiring = append(retiring, in)
		}
	}
	return next, added, retiring
}

// finishWork lets what is on its way arrive by the old links. If those change, that includes what is
// in other processes, which a signal on a new and shorter path could otherwise overtake.
func (g *Graph) finishWork(retiring []*instance, rewired bool, deadline time.Time) {
	for _, in := range retiring {
		in.retiring = true
	}
	settle := func() {
		g.workUntil(deadline, func() bool {
			drained := g.drained(retiring)
			underWay := rewired && slices.ContainsFunc(g.instances, (*instance).unsettled)
			return drained && !underWay
		})
		g.deliver()
	}
	settle()
	g.flush(retiring, settle)
}

// retire ends instances after a last cut, and returns the state of each successor.
func (g *Graph) retire(retiring []*instance, renamed map[string]string) (states map[string][]capsule.Part) {
	for _, in := range retiring {
		in.end() // All at once, since each may wait for another process.
	}
	for _, in := range retiring {
		in.stopWork()
	}
	g.cut()
	states = map[string][]capsule.Part{}
	for _, in := range inFlowOrder(retiring) {
		if in.handsOver.Load() {
			states[cmp.Or(renamed[in.node.Name], in.node.Name)] = in.parts()
		}
		in.stop()
	}
	return states
}

// requeue moves what is still queued, on a cycle or from a capsule's Stop, to the new links.
func (g *Graph) requeue(renamed map[string]string) {
	q := &g.queue
	waiting := q.waiting
	q.waiting, q.bytes, q.depth = nil, 0, 0
	for _, e := range waiting {
		name := e.from.owner.node.Name
		g.enqueueAgain(terminal.End{Instance: cmp.Or(renamed[name], name), Terminal: e.from.name}, e.signal())
	}
}
