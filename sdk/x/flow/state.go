package flow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// ErrNoInstance reports an instance that the graph does not have.
var ErrNoInstance = errors.New("there is no such instance")

func (g *Graph) restored(node Node) []capsule.Part {
	if g.spec.Restore == nil {
		return nil
	}
	return g.spec.Restore(node)
}

// takeChanges returns what has changed in the instances' state, or all of it.
func (g *Graph) takeChanges(whole bool) (changes []Change) {
	for _, in := range g.instances {
		parts := in.takeChanges()
		if whole {
			parts = in.parts()
		}
		if len(parts) > 0 {
			changes = append(changes, Change{Instance: in.node.Name, Parts: in.withinLimit(parts)})
		}
	}
	return changes
}

func (in *instance) takeChanges() []capsule.Part {
	changed := in.replaced
	in.replaced = nil
	if in.state == nil {
		return changed
	}
	in.graph.queue.enter(in)
	for {
		parts, more := in.state.TakeChanges(math.MaxInt32)
		if changed == nil {
			changed = parts
		} else {
			changed = append(changed, parts...)
		}
		if !more {
			return changed
		}
	}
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

// noteGone has the next cut say that these parts are no more.
func (in *instance) noteGone(parts []capsule.Part) {
	for _, part := range parts {
		in.replaced = append(in.replaced, capsule.Part{Name: part.Name, Gone: true})
	}
	in.graph.markDirty()
}

// State returns an instance's whole state. Signals wait meanwhile.
func (g *Graph) State(ctx context.Context, name string) ([]capsule.Part, error) {
	var parts []capsule.Part
	var in *instance
	err := g.Visit(ctx, func() {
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
	in.graph.queue.enter(in)
	return in.state.Parts()
}

func (in *instance) restore(parts []capsule.Part) error {
	if in.state == nil || len(parts) == 0 {
		return nil
	}
	if in.proxy == nil { // Its module does that.
		slices.SortFunc(parts, func(a, b capsule.Part) int { return strings.Compare(a.Name, b.Name) })
	}
	return in.state.RestoreParts(parts)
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

// Renames is [RenamesByIdentity] for two lists of nodes.
func Renames(before, after []Node) map[string]string {
	return RenamesByIdentity(Identities(before, after), Identities(after, before))
}

// RenamesByIdentity gives the new name of each instance that ends as one of the same identity begins,
// where no other fits. Both maps have the [Node.Identity] for each name.
func RenamesByIdentity(before, after map[string]string) (renamed map[string]string) {
	only := func(names, unless map[string]string) map[string][]string {
		byIdentity := map[string][]string{}
		for name, identity := range names {
			if _, stays := unless[name]; !stays {
				byIdentity[identity] = append(byIdentity[identity], name)
			}
		}
		return byIdentity
	}
	begun := only(after, before)
	renamed = map[string]string{}
	for identity, ended := range only(before, after) {
		if len(ended) == 1 && len(begun[identity]) == 1 {
			renamed[ended[0]] = begun[identity][0]
		}
	}
	return renamed
}

// Identities returns that of each node whose name none of the others has.
func Identities(nodes, others []Node) map[string]string {
	taken := make(map[string]bool, len(others))
	for _, node := range others {
		taken[node.Name] = true
	}
	identities := map[string]string{}
	for _, node := range nodes {
		if !taken[node.Name] {
			identities[node.Name] = node.Identity()
		}
	}
	return identities
}
