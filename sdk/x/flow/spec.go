package flow

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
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
	// Pulse is the host's. Without it the graph knows of no pauses.
	Pulse  *Pulse
	Outage Outage

	// Restore returns the state that an instance begins with, unless a predecessor hands it over.
	Restore func(Node) []capsule.Part
	// Queue is what the cuts of an earlier graph have left of [Cut.Queue].
	Queue []capsule.Part
	// Commit gets the cuts, in order, on the graph's goroutine. Without it all counts as committed at once.
	Commit func(Cut)
	// KeepsState says whether a cut is to hold the state. Nil is always.
	KeepsState func() bool
	// CutInterval replaces the constant of that name.
	CutInterval time.Duration
	// Eager is for a graph of one instance whose cuts go to another process, which commits them. It makes
	// one after each turn in which something began to wait, and after every turn of a source that resumes.
	Eager bool

	// OnBuild is told of each new capsule before it is restored, on the graph's goroutine.
	OnBuild func(Node, capsule.Capsule, capsule.Context)
	// OnApply is told of the new nodes there too, between the last cut of the old ones and their building.
	OnApply func(nodes []Node, renamed map[string]string)
	// OnStatus is told of each change of an instance's status, and of each SetBehind. It must not block.
	OnStatus func(instance string, status Status)
	// OnConfirm is told of each [capsule.Context.Confirm].
	OnConfirm func(count uint64)
	// OnDiscard is told of each [capsule.Context.Discard], on the goroutine that made it.
	OnDiscard func(count uint64)
	// OnReject is told of each [capsule.Context.Reject] in the same way, in place of the log.
	OnReject func(reason error)
}

// Node is one instance.
type Node struct {
	Name       string
	Type       capsule.Type
	Properties capsule.Properties
	// Constants are those that Properties refer to. They last while they are held.
	Constants []*expr.Constant
	// Revision, if it differs, has an apply replace an instance that is otherwise the same.
	Revision int
}

// Same reports whether an instance of n can go on as one of other.
func (n Node) Same(other Node) bool {
	return n.Type.Name == other.Type.Name && n.Revision == other.Revision && maps.Equal(n.Properties, other.Properties) &&
		slices.Equal(n.Type.Inputs, other.Type.Inputs) && slices.Equal(n.Type.Outputs, other.Type.Outputs)
}

// Lineage is equal for two nodes if one can take over the other's state.
func (n Node) Lineage() string { return Lineage(n.Type.Name, n.Properties.String(capsule.KeyProperty)) }

// Lineage is that of a node with this type and this text as its key, however that is spelt.
func Lineage(typeName, key string) string {
	if key == "" {
		return typeName
	}
	compiled, _ := capsule.Properties{capsule.KeyProperty: value.String(key)}.Expression(capsule.KeyProperty, expr.ResultKey)
	if compiled != nil {
		key = compiled.Canonical()
	}
	return typeName + " " + key
}

// Identity is equal for two nodes of the same type and properties.
func (n Node) Identity() string {
	sum := sha256.Sum256(value.Map(n.Properties).AppendJSON([]byte(n.Type.Name)))
	return string(sum[:12])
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
