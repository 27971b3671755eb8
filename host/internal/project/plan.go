package project

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/hint"
)

// Plan is a service with its configurations, as they all were at one moment.
type Plan struct {
	Service *Service
	// Configurations are those of Service.Instances, in that order.
	Configurations []*Configuration
	types          map[string]capsule.Type
}

// Plan returns what a start of the service would run now.
func (p *Project) Plan(service string) (*Plan, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	s := p.contents.services[service]
	if s == nil {
		return nil, p.contents.missing(place{servicesFolder, service})
	}
	plan := &Plan{Service: s, Configurations: make([]*Configuration, len(s.Instances)), types: *p.types.Load()}
	for i, name := range s.Instances {
		plan.Configurations[i] = p.contents.configurations[name]
	}
	return plan, nil
}

// Same reports whether two plans were made from the same documents.
func (p *Plan) Same(other *Plan) bool {
	return p.Service.ETag == other.Service.ETag &&
		slices.EqualFunc(p.Configurations, other.Configurations, func(a, b *Configuration) bool { return a.ETag == b.ETag })
}

// Type returns the capsule type of one of the plan's configurations.
func (p *Plan) Type(c *Configuration) capsule.Type { return p.types[c.Type] }

// Instance returns an instance's configuration.
func (p *Plan) Instance(name string) (*Configuration, error) {
	i := slices.Index(p.Service.Instances, name)
	if i < 0 {
		return nil, fault.New(fault.NotFound, "no instance %.64q in the service %q; it has: %s", name, p.Service.Name, hint.List(p.Service.Instances))
	}
	return p.Configurations[i], nil
}

// Node fills in the defaults of one of the plan's configurations. It fails only if the capsule
// types have been replaced by some that do not fit.
func (p *Plan) Node(c *Configuration) (flow.Node, error) {
	t, known := p.types[c.Type]
	if !known {
		return flow.Node{}, fmt.Errorf("%s: the capsule type %s is no longer provided", c.place, c.Type)
	}
	t.Check = nil // It passed when the file was read, and may call another process.
	properties, errs := t.Resolve(c.given)
	if len(errs) > 0 {
		return flow.Node{}, fmt.Errorf("%s: %w", c.place, errors.Join(errs...))
	}
	return flow.Node{Name: c.Name, Type: t, Properties: properties}, nil
}

// Resolve checks that the plan has a terminal, and settles its direction.
func (p *Plan) Resolve(ref terminal.Ref) (terminal.Ref, error) {
	c, err := p.Instance(ref.Instance)
	if err != nil {
		return ref, err
	}
	t := p.Type(c)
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
