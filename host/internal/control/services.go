package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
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

func (c *call) visibleTerminals(service, instance string, terminals []string) []string {
	visible := []string{}
	for _, name := range terminals {
		if c.sees(service, terminal.End{Instance: instance, Terminal: name}) {
			visible = append(visible, name)
		}
	}
	return visible
}

// visibleNodes leaves out the terminals that the caller may not see, and instances with none left.
func (c *call) visibleNodes(s engine.Status) []manage.Node {
	nodes := make([]manage.Node, 0, len(s.Plan.Instances))
	for _, instance := range s.Plan.Instances {
		name, t, failures := instance.Name, instance.Type, s.Failures[instance.Name]
		node := manage.Node{
			Name: name, Configuration: instance.Configuration, Type: t.Name, Description: instance.Description, At: instance.At,
			Inputs: c.visibleTerminals(s.Name, name, t.Inputs), Outputs: c.visibleTerminals(s.Name, name, t.Outputs),
			Failed: failures.Count, Alarm: plan.AlarmInput(t, instance.Properties),
		}
		if backlog, has := s.Backlogs[name]; has {
			node.Backlog, node.BacklogAgeMs = &backlog.Signals, new(backlog.Age.Milliseconds())
		}
		if instance.Properties.Has(capsule.KeyProperty) {
			counts := s.Instances[name].Counts
			node.Keys, node.RefusedKeys = counts.Keys, counts.Refused
		}
		visible := len(node.Inputs) + len(node.Outputs)
		// A reason may quote a signal of any of them.
		if failures.Count > 0 && visible == len(t.Inputs)+len(t.Outputs) {
			node.LastFailure = &manage.Failure{T: failures.Time.UnixMilli(), Reason: failures.Reason}
		}
		if visible > 0 || c.sees(s.Name, terminal.End{Instance: name, Terminal: "*"}) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// summarize counts the instances that the caller may see, and their failures.
func (c *call) summarize(s engine.Status) manage.ServiceSummary {
	summary := manage.ServiceSummary{Name: s.Name, State: s.State, Dirty: s.Dirty, Instances: len(s.Plan.Instances)}
	if len(c.caller.Patterns) == 0 && len(s.Failures) == 0 && len(s.Backlogs) == 0 {
		return summary
	}
	nodes := c.visibleNodes(s)
	summary.Instances = len(nodes)
	for _, node := range nodes {
		summary.Failed += node.Failed
		if node.Failed > 0 {
			summary.LastFailed = max(summary.LastFailed, s.Failures[node.Name].Time.UnixMilli())
		}
		if node.Backlog != nil {
			summary.Backlog += *node.Backlog
			summary.BacklogAgeMs = max(summary.BacklogAgeMs, *node.BacklogAgeMs)
		}
	}
	return summary
}

func (c *call) listServices(context.Context) (any, error) {
	list := manage.Services{Services: []manage.ServiceSummary{}}
	for _, s := range c.visibleServices() {
		list.Services = append(list.Services, c.summarize(s))
	}
	return list, nil
}

// instanceMetrics leaves out those that do not apply to an instance, and counters that are still 0.
func (c *call) instanceMetrics(s engine.Status) (metrics []manage.Metric) {
	for _, node := range c.visibleNodes(s) {
		add := func(name, help string, value float64) {
			metrics = append(metrics, manage.Metric{
				Name: "sighost_instance_" + name, Help: help, Counter: strings.HasSuffix(name, "_total"),
				Labels: map[string]string{"service": s.Name, "instance": node.Name}, Value: value,
			})
		}
		if node.Failed > 0 {
			add("failed_total", "Signals that the instance could not use.", float64(node.Failed))
		}
		if node.Backlog != nil {
			add("backlog", "Signals that wait for the sink.", float64(*node.Backlog))
			add("backlog_age_ms", "For how long the oldest of them has waited.", float64(*node.BacklogAgeMs))
		}
		if instance, _ := s.Plan.Instance(node.Name); instance.Properties.Has(capsule.KeyProperty) {
			add("keys", "Keys that the instance has.", float64(node.Keys))
		}
		if node.RefusedKeys > 0 {
			add("refused_keys_total", "Signals for whose keys the instance had no room.", float64(node.RefusedKeys))
		}
	}
	return metrics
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
	return manage.Service{
		Name: s.Name, State: s.State, Dirty: s.Dirty, Error: s.Error, Discarded: s.Discarded,
		Instances: nodes, Links: orEmpty(links), KeepState: s.Plan.KeepState,
	}, nil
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
	c.reply.ETag, err = c.engine.InjectPiece(ctx, input, engine.Piece{Values: values, MoreFollows: c.MoreFollows, Tag: c.IfMatch})
	return manage.Injected{Accepted: values.Len()}, err
}
