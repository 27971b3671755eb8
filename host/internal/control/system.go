package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/manage"
)

func (c *call) getSystem(context.Context) (any, error) {
	system := c.runtime.System()
	system.Modules = orEmpty(system.Modules)
	system.State = c.stateFolder()
	return system, nil
}

func (c *call) shutdown(context.Context) (any, error) {
	c.runtime.Shutdown()
	return manage.Accepted{Status: "shutting_down"}, nil
}

func (c *call) restart(ctx context.Context) (any, error) {
	return manage.Accepted{Status: "restarting"}, c.runtime.Restart(ctx)
}

func (c *call) listCapsules(context.Context) (any, error) {
	types := c.engine.Project().Types()
	for i := range types {
		t := &types[i]
		t.Inputs, t.Outputs, t.Properties = orEmpty(t.Inputs), orEmpty(t.Outputs), orEmpty(t.Properties)
	}
	return manage.Capsules{Capsules: orEmpty(types)}, nil
}

func (c *call) listModules(context.Context) (any, error) {
	modules := slices.SortedFunc(slices.Values(c.runtime.Modules(c.caller)), func(a, b manage.Module) int { return strings.Compare(a.Name, b.Name) })
	return manage.Modules{Modules: orEmpty(modules)}, nil
}

func (c *call) restartModule(ctx context.Context) (any, error) {
	return c.runtime.RestartModule(ctx, c.Arguments[0])
}

func (c *call) getMetrics(ctx context.Context) (any, error) {
	metrics := slices.Clone(c.runtime.Metrics(ctx))
	for _, s := range c.visibleServices() {
		labels := map[string]string{"service": s.Name}
		add := func(name, help string, counter bool, figure uint64) {
			metrics = append(metrics, manage.Metric{Name: "sighost_service_" + name, Help: help, Counter: counter, Labels: labels, Value: float64(figure)})
		}
		is := map[manage.State]uint64{s.State: 1}
		add("running", "1 while the service is running.", false, is[manage.Running])
		add("failed", "1 while the service is shown as failed.", false, is[manage.Failed])
		add("signals_total", "Signals that the service's instances emitted.", true, s.Totals.Emitted)
		add("queue_depth", "Deliveries that are waiting in the service.", false, s.Totals.Queued)
		add("discarded_total", "Signals that the service could not deliver.", true, s.Totals.Discarded)
		metrics = append(metrics, c.failureMetrics(s)...)
	}
	return manage.Metrics{Metrics: orEmpty(metrics)}, nil
}
