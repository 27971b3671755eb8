package flow

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// Spec is what a graph is built from.
type Spec struct {
	Service string
	Nodes   []Node
	Links   []terminal.Link
	// Log may be nil.
	Log hclog.Logger
	// Start, if set, makes the clock virtual: it begins at this time, and only [Graph.Advance] moves it.
	Start time.Time

	// The rest may be nil.

	// Peers answers [capsule.Context.Peers] in a graph that is one instance of a service elsewhere.
	Peers []string
	// Restore returns the state that an instance has at the start.
	Restore func(Node) []capsule.Part
	// OnSnapshot gets the changes of state, in order, on the graph's goroutine. See [Graph.Collect].
	OnSnapshot func(Snapshot)
	// OnDiscard is told of each [capsule.Context.Discard], on the goroutine that made it.
	OnDiscard func(count uint64)
	// OnReject is told of each [capsule.Context.Reject] in the same way, in place of the log.
	OnReject func(reason error)
	// AwaitReceipt is for a graph whose outputs go to another process. It arranges for done to be
	// called, on any goroutine, once that process has all that was emitted until now, or never will.
	AwaitReceipt func(done func(delivered bool))
}

// Node is one instance.
type Node struct {
	Name       string
	Type       capsule.Type
	Properties capsule.Properties
	// Revision, if it differs, has an apply replace an instance that is otherwise the same.
	Revision int
}

// Same reports whether an instance of n can go on as one of other.
func (n Node) Same(other Node) bool {
	return n.Type.Name == other.Type.Name && n.Revision == other.Revision && maps.Equal(n.Properties, other.Properties) &&
		slices.Equal(n.Type.Inputs, other.Type.Inputs) && slices.Equal(n.Type.Outputs, other.Type.Outputs)
}

// Lineage is equal for two nodes if one can take over the other's state.
func (n Node) Lineage() string {
	key := n.Properties.String(capsule.KeyProperty)
	if key == "" {
		return n.Type.Name
	}
	return n.Type.Name + " " + key
}

// checkWiring reports a repeated name, or a link to a terminal that does not exist.
func checkWiring(nodes []Node, links []terminal.Link) error {
	types := make(map[string]*capsule.Type, len(nodes))
	for i := range nodes {
		if types[nodes[i].Name] != nil {
			return fmt.Errorf("two instances are named %q", nodes[i].Name)
		}
		types[nodes[i].Name] = &nodes[i].Type
	}
	for _, link := range links {
		from, to := types[link.From.Instance], types[link.To.Instance]
		if from == nil || to == nil || !slices.Contains(from.Outputs, link.From.Terminal) || !slices.Contains(to.Inputs, link.To.Terminal) {
			return fmt.Errorf("the link from %v to %v names a terminal that does not exist", link.From, link.To)
		}
	}
	return nil
}
