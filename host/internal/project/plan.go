package project

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/hint"
)

// Plan is a compiled service. It never changes.
type Plan struct {
	Name      string
	AutoStart bool
	KeepState bool
	// Instances and Links are in the file's order.
	Instances []Instance
	Links     []terminal.Link
	// unfit is set if the capsule types have been replaced by some that the service does not fit.
	unfit error
}

// Instance is one capsule of a plan.
type Instance struct {
	Name string
	// Configuration is the file that it comes from. It is empty in a one-file service.
	Configuration string
	Description   string
	// At is the editor's position, or nil.
	At   *[2]float64
	Type capsule.Type
	// Properties are checked and complete, with the parameters bound.
	Properties capsule.Properties
	given      map[string]value.Value
}

// Plan returns what a start of the service would run now.
func (p *Project) Plan(service string) (*Plan, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.contents.plan(service, *p.types.Load())
}

func (c contents) plan(service string, types map[string]capsule.Type) (*Plan, error) {
	s := c.services[service]
	if s == nil {
		return nil, c.missing(place{servicesFolder, service})
	}
	plan := &Plan{Name: service, AutoStart: s.AutoStart, Links: s.Links}
	for _, name := range s.Instances {
		configuration := c.configurations[name]
		t, known := types[configuration.Type]
		if !known {
			plan.unfit = fmt.Errorf("%s: the capsule type %s is no longer provided", configuration.place, configuration.Type)
		}
		unchecked := t
		unchecked.Check = nil // It passed when the file was read, and may call another process.
		properties, errs := unchecked.Resolve(configuration.given)
		if known && len(errs) > 0 {
			plan.unfit = fmt.Errorf("%s: %w", configuration.place, errors.Join(errs...))
		}
		t.Name = configuration.Type
		plan.Instances = append(plan.Instances, Instance{Name: name, Configuration: name, Type: t, Properties: properties, given: configuration.given})
	}
	return plan, nil
}

// Spec returns the plan's graph. It fails only if the capsule types have been replaced by some that
// do not fit.
func (p *Plan) Spec() (flow.Spec, error) {
	spec := flow.Spec{Service: p.Name, Links: p.Links}
	for _, instance := range p.Instances {
		spec.Nodes = append(spec.Nodes, flow.Node{Name: instance.Name, Type: instance.Type, Properties: instance.Properties})
	}
	return spec, p.unfit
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
	return Instance{}, fault.New(fault.NotFound, "no instance %.64q in the service %q; it has: %s", name, p.Name, hint.List(names))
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
	return ref, fault.New(fault.NotFound, "no %s %.64q at %s/%s; its inputs are: %s; its outputs are: %s",
		wanted, ref.Terminal, ref.Service, ref.Instance, hint.List(t.Inputs), hint.List(t.Outputs))
}
