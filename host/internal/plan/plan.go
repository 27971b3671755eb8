// Package plan compiles a service's document, in either of its forms, to a flat plan with its
// parameters bound.
package plan

import (
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Plan is a compiled service. It never changes.
type Plan struct {
	Name        string
	Description string
	AutoStart   bool
	KeepState   bool
	// Instances and Links are in the file's order.
	Instances []Instance
	Links     []terminal.Link
	// Params are those that it was compiled with. Expressions binds them, and the tables, into a text.
	Params      Params
	Expressions *expr.Scope
	// Waiting says that it uses a capsule type which a module that is not up yet may provide.
	Waiting bool
	// unfit is why it cannot run.
	unfit error
}

// Instance is one capsule of a plan.
type Instance struct {
	Name string
	// Configuration is the file that it comes from. It is empty in a one-file service.
	Configuration string
	Description   string
	// At is the editor's position, or nil.
	At *[2]float64
	// Type has the inputs that links name, if it is of that kind.
	Type capsule.Type
	// Properties are checked and complete, with the parameters bound.
	Properties capsule.Properties
	// Constants are the tables and large parameters that Properties refer to.
	Constants []*expr.Constant
	// given leaves out the defaults.
	given map[string]value.Value
	// known is false if Type has only a name.
	known bool
}

// Unfit returns a copy of p that cannot run, for that reason.
func (p *Plan) Unfit(reason error) *Plan {
	unfit := *p
	unfit.unfit = reason
	return &unfit
}

// Spec returns the plan's graph. It fails if the plan is waiting or unfit.
func (p *Plan) Spec() (flow.Spec, error) {
	return flow.Spec{Service: p.Name, Nodes: p.Nodes(), Links: p.Links}, p.unfit
}

// Nodes returns the plan's instances as the flow engine takes them.
func (p *Plan) Nodes() []flow.Node {
	nodes := make([]flow.Node, len(p.Instances))
	for i, instance := range p.Instances {
		nodes[i] = instance.Node()
	}
	return nodes
}

// Node returns the instance as the flow engine takes it.
func (i Instance) Node() flow.Node {
	return flow.Node{Name: i.Name, Type: i.Type, Properties: i.Properties, Constants: i.Constants}
}

// Same reports whether two plans ask for the same. Descriptions and positions do not count.
func (p *Plan) Same(other *Plan) bool {
	sameInstance := func(a, b Instance) bool {
		return a.Name == b.Name && a.Type.Name == b.Type.Name && maps.Equal(a.given, b.given)
	}
	return p.AutoStart == other.AutoStart && p.KeepState == other.KeepState &&
		slices.Equal(p.Links, other.Links) && slices.EqualFunc(p.Instances, other.Instances, sameInstance)
}

// Instance returns one of the plan's instances.
func (p *Plan) Instance(name string) (Instance, error) {
	var names []string
	for _, instance := range p.Instances {
		if instance.Name == name {
			return instance, nil
		}
		names = append(names, instance.Name)
	}
	return Instance{}, fault.New(fault.NotFound, "no instance %.64q in the service %q; it has: %s", name, p.Name, document.Choices(name, slices.Values(names)))
}

// Resolve checks that the plan has a terminal, and settles its direction.
func (p *Plan) Resolve(ref terminal.Ref) (terminal.Ref, error) {
	instance, err := p.Instance(ref.Instance)
	if err != nil {
		return ref, err
	}
	t := instance.Type
	switch {
	case ref.Dir != terminal.Out && slices.Contains(t.Inputs, ref.Terminal):
		return ref.With(terminal.In), nil
	case ref.Dir != terminal.In && slices.Contains(t.Outputs, ref.Terminal):
		return ref.With(terminal.Out), nil
	}
	wanted := map[terminal.Dir]string{"": "terminal", terminal.In: "input", terminal.Out: "output"}[ref.Dir]
	return ref, fault.New(fault.NotFound, "no %s %.64q at %s/%s; its inputs are: %s; its outputs are: %s%s",
		wanted, ref.Terminal, ref.Service, ref.Instance, hint.List(t.Inputs), hint.List(t.Outputs),
		suggestTerminal(ref, t))
}

// suggestTerminal returns the end of the message for a terminal that t does not have.
func suggestTerminal(ref terminal.Ref, t capsule.Type) string {
	candidates := map[terminal.Dir][]string{"": slices.Concat(t.Outputs, t.Inputs), terminal.In: t.Inputs, terminal.Out: t.Outputs}[ref.Dir]
	if ref.Terminal == terminal.Default && len(candidates) > 0 {
		ref.Terminal = candidates[0] // The path left the terminal out.
		return "; did you mean " + ref.String() + "?"
	}
	return hint.Near(ref.Terminal, candidates)
}
