package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func (c *call) visibleServices() []engine.Status {
	return slices.DeleteFunc(c.engine.Statuses(), func(s engine.Status) bool { return c.caller.RequireService(s.Name) != nil })
}

func (c *call) sees(service string, end terminal.End) bool {
	return len(c.caller.Patterns) == 0 || c.caller.Patterns.Match(terminal.Ref{Service: service, Instance: end.Instance, Terminal: end.Terminal})
}

// visibleNodes leaves out the terminals that the caller may not see, and instances with none left.
func (c *call) visibleNodes(s engine.Status) []manage.Node {
	nodes := make([]manage.Node, 0, len(s.Plan.Instances))
	for _, instance := range s.Plan.Instances {
		name, t := instance.Name, instance.Type
		hidden := func(port string) bool { return !c.sees(s.Name, terminal.End{Instance: name, Terminal: port}) }
		visible := func(terminals []string) []string { return orEmpty(slices.DeleteFunc(slices.Clone(terminals), hidden)) }
		node := manage.Node{Name: name, Configuration: instance.Configuration, Type: t.Name, Inputs: visible(t.Inputs), Outputs: visible(t.Outputs)}
		if len(node.Inputs)+len(node.Outputs) > 0 || !hidden("*") {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (c *call) listServices(context.Context) (any, error) {
	list := manage.Services{Services: []manage.ServiceSummary{}}
	for _, s := range c.visibleServices() {
		instances := len(s.Plan.Instances)
		if len(c.caller.Patterns) > 0 {
			instances = len(c.visibleNodes(s))
		}
		list.Services = append(list.Services, manage.ServiceSummary{Name: s.Name, State: s.State, Dirty: s.Dirty, Instances: instances})
	}
	return list, nil
}

func (c *call) getService(context.Context) (any, error) {
	s, err := c.engine.Status(c.Arguments[0])
	if err != nil {
		return nil, err
	}
	nodes := c.visibleNodes(s)
	slices.SortFunc(nodes, func(a, b manage.Node) int { return strings.Compare(a.Name, b.Name) })
	links := slices.DeleteFunc(slices.Clone(s.Plan.Links), func(link terminal.Link) bool {
		return !c.sees(s.Name, link.From) || !c.sees(s.Name, link.To)
	})
	return manage.Service{Name: s.Name, State: s.State, Dirty: s.Dirty, Error: s.Error, Discarded: s.Discarded, Instances: nodes, Links: orEmpty(links)}, nil
}

func (c *call) getInstance(context.Context) (any, error) {
	s, err := c.engine.Status(c.Arguments[0])
	if err != nil {
		return nil, err
	}
	instance, err := s.Plan.Instance(c.Arguments[1])
	if err != nil {
		return nil, err
	}
	return manage.Instance{Name: instance.Name, Service: s.Name, Configuration: instance.Configuration, Type: instance.Type.Name, Properties: instance.Properties}, nil
}

func changeState(change func(*engine.Engine, context.Context, string) (engine.Status, error)) func(*call, context.Context) (any, error) {
	return func(c *call, ctx context.Context) (any, error) {
		s, err := change(c.engine, ctx, c.Arguments[0])
		return manage.StateChange{Name: s.Name, State: s.State, Error: s.Error}, err
	}
}

func (c *call) inject(ctx context.Context) (any, error) {
	input := terminal.Ref{Service: c.Arguments[0], Instance: c.Arguments[1], Terminal: c.Arguments[2]}
	if err := c.caller.RequireTerminal(input); err != nil {
		return nil, err
	}
	values, err := value.ParseBatch(c.Body)
	if err != nil {
		return nil, fault.New(fault.BadRequest, "%v", err)
	}
	return manage.Injected{Accepted: values.Len()}, c.engine.Inject(ctx, input, values)
}
