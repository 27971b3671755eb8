package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// graph gathers a plan's instances and links, for both forms of document.
type graph struct {
	*Compiler
	plan   *Plan
	index  map[string]int // in plan.Instances
	linked map[terminal.Link]bool
}

func (g *graph) read(root *document.Node, configurations Configurations) {
	switch capsules, execution, params := root.Get("capsules"), root.Get("execution"), root.Get("params"); {
	case capsules != nil && execution != nil:
		g.At(execution, "a service has capsules or execution, not both")
	case capsules != nil:
		g.readCapsules(capsules)
	case params != nil:
		g.At(params, "only a service with capsules or a blueprint has parameters of its own")
	default:
		g.readExecution(execution, configurations)
	}
}

func (g *graph) add(instance Instance) {
	if instance.Type.LinkedInputs {
		instance.Type.Inputs = slices.Clone(instance.Type.Inputs) // Links add to it.
	}
	g.index[instance.Name] = len(g.plan.Instances)
	g.plan.Instances = append(g.plan.Instances, instance)
}

// find returns the instance that at names, or nil.
func (g *graph) find(name string, at *document.Node) *Instance {
	i, found := g.index[name]
	if !found {
		g.At(at, "no instance %.64q in this service; it has: %s", name, document.SortedChoices(name, maps.Keys(g.index)))
		return nil
	}
	return &g.plan.Instances[i]
}

// useOutput checks that an instance has the output. One of an unknown type has whatever is named.
func (g *graph) useOutput(instance *Instance, output string, at *document.Node) {
	t := &instance.Type
	switch {
	case slices.Contains(t.Outputs, output):
	case !instance.known:
		t.Outputs = append(t.Outputs, output)
	default:
		g.At(at, "%s (%s) has no such output; it has: %s", instance.Name, t.Name, document.Choices(output, slices.Values(t.Outputs)))
	}
}

// useInput is [graph.useOutput] for an input. It also makes the inputs of a type whose links name them.
func (g *graph) useInput(instance *Instance, input string, at *document.Node) {
	t := &instance.Type
	switch {
	case slices.Contains(t.Inputs, input):
	case instance.known && !t.LinkedInputs:
		g.At(at, "%s (%s) has no input %.64q; it has: %s", instance.Name, t.Name, input, document.Choices(input, slices.Values(t.Inputs)))
	case !terminal.ValidName(input):
		g.At(at, "the name of an input must be %s", terminal.NameRule)
	case t.LinkedInputs && input == terminal.Default:
		g.At(at, "is required: the inputs of %s (%s) are what its links name", instance.Name, t.Name)
	default:
		place, _ := slices.BinarySearch(t.Inputs, input)
		t.Inputs = slices.Insert(t.Inputs, place, input)
	}
}

func (g *graph) link(link terminal.Link, at *document.Node, what string) {
	if g.linked[link] {
		g.At(at, "this %s is listed twice, so each signal would arrive twice", what)
	}
	g.linked[link] = true
	g.plan.Links = append(g.plan.Links, link)
}

// checkInputs lets a type refuse the inputs that links have named. entry declares the instance.
func (g *graph) checkInputs(instance *Instance, entry *document.Node) {
	if instance.Type.CheckInputs == nil {
		return
	}
	err := instance.Type.CheckInputs(instance.Properties, instance.Type.Inputs)
	if err == nil {
		return
	}
	if wrong, ok := errors.AsType[*capsule.PropertyError](err); ok && entry.Get(wrong.Property) != nil {
		g.At(entry.Get(wrong.Property), "%v", wrong.Err)
		return
	}
	g.At(cmp.Or(entry.Get("from"), entry), "%v", err)
}
