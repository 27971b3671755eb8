package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/breather"
)

// PartsPerTurn bounds how long the collection of state holds signals up.
const PartsPerTurn = 2048

// ErrNoInstance reports an instance that the graph does not have.
var ErrNoInstance = errors.New("there is no such instance")

// Snapshot is a change of one instance's state.
type Snapshot struct {
	Node Node
	// Whole says that Parts replace all that the instance of that name had.
	Whole bool
	Parts []capsule.Part
}

// legacy is the state that an instance begins with.
type legacy struct {
	parts   []capsule.Part
	keys    capsule.Handover // beside the parts, if hasKeys
	hasKeys bool
}

// keyHolder is a capsule that is, or embeds, a [capsule.Keyed].
type keyHolder interface {
	HandOver() (capsule.Handover, bool)
	TakeOver(capsule.Handover)
}

func (g *Graph) restored(node Node) legacy {
	if g.spec.Restore == nil {
		return legacy{}
	}
	return legacy{parts: g.spec.Restore(node)}
}

// bequeath returns what the successor of an instance that has ended gets, and reports that as its state.
func (in *instance) bequeath() (state legacy) {
	if in.state == nil {
		return state
	}
	if in.handsOver.Load() {
		if holder, ok := in.state.(keyHolder); ok {
			state.keys, state.hasKeys = holder.HandOver()
		}
		state.parts = in.parts()
	}
	in.graph.report(Snapshot{Node: in.node, Whole: !state.hasKeys, Parts: in.withinLimit(slices.Clone(state.parts))})
	return state
}

// Collect passes what has changed in the instances' state to [Spec.OnSnapshot], a little at a time
// between signals. It costs next to nothing if no capsule has run since the last call.
func (g *Graph) Collect(ctx context.Context) error {
	unsaved := g.unsaved.Swap(false)
	if !unsaved {
		return nil
	}
	var left []*instance
	err := g.control(ctx, func() { left = g.collectSome(g.instances) })
	var pace breather.Breather
	for err == nil && len(left) > 0 {
		pace.Step()
		err = g.control(ctx, func() { left = g.collectSome(left) })
	}
	if err != nil {
		g.unsaved.Store(true)
	}
	return err
}

// Unsaved reports whether [Graph.Collect] may find anything.
func (g *Graph) Unsaved() bool { return g.unsaved.Load() }

// CollectWhole passes all of the state to [Spec.OnSnapshot], for a listener that has had none of it.
func (g *Graph) CollectWhole(ctx context.Context) error {
	return g.control(ctx, func() {
		g.collectAll()
		for _, in := range g.instances {
			g.report(Snapshot{Node: in.node, Whole: true, Parts: in.withinLimit(in.parts())})
		}
	})
}

// collectSome does one turn's work, and returns the instances that it has not finished.
func (g *Graph) collectSome(instances []*instance) (left []*instance) {
	budget := PartsPerTurn
	for len(instances) > 0 && budget > 0 {
		taken, more := g.collect(instances[0], budget)
		budget -= taken
		if more {
			break
		}
		instances = instances[1:]
	}
	return instances
}

// collectAll leaves no change behind.
func (g *Graph) collectAll() {
	for _, in := range g.instances {
		for range 2 { // The first round may be one that Collect had begun.
			for more := true; more; {
				_, more = g.collect(in, PartsPerTurn)
			}
		}
	}
}

func (g *Graph) collect(in *instance, limit int) (taken int, more bool) {
	if in.state == nil || in.retiring || g.spec.OnSnapshot == nil {
		return 0, false
	}
	g.queue.current = in
	g.queue.publish()
	parts, more := in.state.TakeChanges(limit)
	if len(parts) > 0 {
		g.report(Snapshot{Node: in.node, Parts: in.withinLimit(parts)})
	}
	return len(parts), more
}

// withinLimit takes a part that is too large to keep for gone, since an older one would be wrong.
func (in *instance) withinLimit(parts []capsule.Part) []capsule.Part {
	for i, part := range parts {
		if size := len(part.Name) + part.Value.Size(); size > value.MaxWireSize {
			in.Reject(fmt.Errorf("%d bytes of its state are not kept: the limit for one part is %d", size, value.MaxWireSize))
			parts[i] = capsule.Part{Name: part.Name, Gone: true}
		}
	}
	return parts
}

func (g *Graph) report(s Snapshot) {
	if g.spec.OnSnapshot != nil {
		g.spec.OnSnapshot(s)
	}
}

// dropState reports that these parts of an instance's state are gone.
func (g *Graph) dropState(in *instance, parts []capsule.Part) {
	gone := make([]capsule.Part, len(parts))
	for i, part := range parts {
		gone[i] = capsule.Part{Name: part.Name, Gone: true}
	}
	g.report(Snapshot{Node: in.node, Parts: gone})
}

// Stateful reports whether any instance offers its state.
func (g *Graph) Stateful(ctx context.Context) bool {
	var stateful bool
	err := g.control(ctx, func() {
		stateful = slices.ContainsFunc(g.instances, func(in *instance) bool { return in.state != nil })
	})
	return err == nil && stateful
}

// State returns an instance's whole state. Signals wait meanwhile.
func (g *Graph) State(ctx context.Context, name string) ([]capsule.Part, error) {
	var parts []capsule.Part
	var in *instance
	err := g.control(ctx, func() {
		in = g.byName[name]
		if in != nil {
			parts = in.parts()
		}
	})
	if err != nil {
		return nil, err
	}
	if in == nil {
		return nil, ErrNoInstance
	}
	return parts, nil
}

func (in *instance) parts() []capsule.Part {
	if in.state == nil {
		return nil
	}
	in.graph.queue.current = in
	in.graph.queue.publish()
	return in.state.Parts()
}

func sortParts(parts []capsule.Part) {
	slices.SortFunc(parts, func(a, b capsule.Part) int { return strings.Compare(a.Name, b.Name) })
}

func stateOf(c capsule.Capsule) capsule.Partitioned {
	switch c := c.(type) {
	case capsule.Partitioned:
		return c
	case capsule.Stateful:
		return &singlePart{capsule: c, taken: c.State()}
	default:
		return nil
	}
}

// singlePart makes the state of a [capsule.Stateful] one part with no name.
type singlePart struct {
	capsule capsule.Stateful
	taken   value.Value // what need not be written again
}

func (s *singlePart) TakeChanges(int) (changed []capsule.Part, more bool) {
	state := s.capsule.State()
	if state == s.taken {
		return nil, false
	}
	s.taken = state
	return []capsule.Part{{Value: state}}, false
}

func (s *singlePart) Parts() []capsule.Part { return []capsule.Part{{Value: s.capsule.State()}} }

func (s *singlePart) RestoreParts(parts []capsule.Part) error {
	if len(parts) > 1 || parts[0].Name != "" {
		return errors.New("it is in several parts, and the capsule takes one")
	}
	s.taken = parts[0].Value
	return s.capsule.Restore(s.taken)
}
