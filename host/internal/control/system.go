package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/engine"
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
	metrics := slices.Concat(c.runtime.Metrics(ctx), c.runtime.Alarms().Metrics(c.caller))
	for _, s := range c.visibleServices() {
		metrics = append(metrics, serviceMetrics(s)...)
		metrics = append(metrics, c.instanceMetrics(s)...)
	}
	return manage.Metrics{Metrics: orEmpty(metrics)}, nil
}

func serviceMetrics(s engine.Status) []manage.Metric {
	inState := func(state manage.State) float64 {
		if s.State == state {
			return 1
		}
		return 0
	}
	metrics := []manage.Metric{
		{Name: "sighost_service_running", Help: "1 while the service is running.", Value: inState(manage.Running)},
		{Name: "sighost_service_failed", Help: "1 while the service is shown as failed.", Value: inState(manage.Failed)},
		{Name: "sighost_service_signals_total", Help: "Signals that the service's instances emitted.", Counter: true, Value: float64(s.Totals.Emitted)},
		{Name: "sighost_service_queue_depth", Help: "Deliveries that are waiting in the service.", Value: float64(s.Totals.Queued)},
		{Name: "sighost_service_discarded_total", Help: "Signals that the service could not deliver.", Counter: true, Value: float64(s.Totals.Discarded)},
	}
	labels := map[string]string{"service": s.Name}
	for i := range metrics {
		metrics[i].Labels = labels
	}
	return metrics
}
