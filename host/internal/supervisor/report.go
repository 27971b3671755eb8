package supervisor

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/wire"
)

// metricsLimit keeps a frozen module from holding up a scrape.
const metricsLimit = time.Second

// Names lists the modules in the order of their registration.
func (s *Set) Names() []string {
	names := make([]string, len(s.modules))
	for i, m := range s.modules {
		names[i] = m.spec.Name
	}
	return names
}

// Gateway returns the name of the module that serves the port, or "".
func (s *Set) Gateway() string {
	for _, m := range s.modules {
		if d, _ := m.view(); d.GetGateway() {
			return m.spec.Name
		}
	}
	return ""
}

// Types returns the host's own capsule types and those of the modules.
func (s *Set) Types() []capsule.Type {
	types := slices.Clone(s.options.OwnTypes)
	for _, m := range s.modules {
		d, _ := m.view()
		types = append(types, bind(d, m)...)
	}
	return types
}

// Report lists the modules' health, in the order of their registration.
func (s *Set) Report() []manage.Module {
	reports := make([]manage.Module, len(s.modules))
	for i, m := range s.modules {
		m.change(func() { reports[i] = m.report })
	}
	return reports
}

// Metrics returns each module's health as figures, and the figures that the running ones publish.
func (s *Set) Metrics(ctx context.Context) []manage.Metric {
	published := make([][]manage.Metric, len(s.modules))
	var calls sync.WaitGroup
	for i, m := range s.modules {
		if _, p := m.view(); p != nil {
			calls.Go(func() { published[i] = p.metrics(ctx) })
		}
	}
	calls.Wait()

	var metrics []manage.Metric
	for _, report := range s.Report() {
		labels, up := map[string]string{"module": report.Name}, 0.0
		if report.State == manage.Running {
			up = 1
		}
		metrics = append(metrics,
			manage.Metric{Name: "sighost_module_up", Help: "Whether the module is running.", Labels: labels, Value: up},
			manage.Metric{Name: "sighost_module_restarts_total", Help: "Restarts of the module.", Counter: true, Labels: labels, Value: float64(report.Restarts)})
	}
	return append(metrics, slices.Concat(published...)...)
}

// metrics leaves out what would spoil the scrape for everyone: bad or repeated names, and what JSON cannot hold.
func (p *process) metrics(ctx context.Context) (metrics []manage.Metric) {
	reply, _ := call(ctx, p, metricsLimit, p.Client.Metrics, &pb.Empty{}) // The health check deals with a failure.
	seen := map[string]bool{}
	for _, m := range reply.GetMetrics() {
		if wire.ValidName(m.GetName()) && !seen[m.GetName()] && !math.IsNaN(m.GetValue()) && !math.IsInf(m.GetValue(), 0) {
			seen[m.GetName()] = true
			metrics = append(metrics, manage.Metric{
				Name: "sighost_" + p.GetName() + "_" + m.GetName(), Help: p.Output.Clean(m.GetHelp()), Counter: m.GetCounter(), Value: m.GetValue(),
			})
		}
	}
	return metrics
}
