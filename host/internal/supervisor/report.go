package supervisor

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/child"
	"github.com/sighost/sighost/host/internal/sandbox"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/wire"
)

// metricsLimit keeps a frozen module from holding up a scrape.
const metricsLimit = time.Second

// Names lists the modules in the order of their registration.
func (s *Set) Names() []string {
	var names []string
	for _, m := range s.list() {
		names = append(names, m.name())
	}
	return names
}

// State returns where a module stands.
func (s *Set) State(name string) (manage.StateChange, error) {
	m, err := s.require(name)
	if err != nil {
		return manage.StateChange{}, err
	}
	return m.stateChange(), nil
}

// ChangedFiles names the gateway's settings whose files, such as the tokens, differ from what it has read.
func (s *Set) ChangedFiles() []string {
	p := s.port.gateway.Load()
	if p == nil {
		return nil
	}
	return changedKeys(*p.files.Load(), p.readFiles())
}

// Report describes the modules, in the order of their registration, as far as the caller may know them.
func (s *Set) Report(caller access.Caller) []manage.Module {
	var reports []manage.Module
	for _, m := range s.list() {
		reports = append(reports, m.describe(caller))
	}
	return reports
}

func (m *module) describe(caller access.Caller) manage.Module {
	m.mu.Lock()
	report, u, p := m.report, m.current, m.process
	m.mu.Unlock()

	report.Name, report.Version, report.Role = u.GetName(), u.GetVersion(), formatRole(u.role)
	if len(caller.Patterns) > 0 {
		report.Role = string(u.role.Role) // Its patterns name services that the caller may not see.
	}
	if u.policy != nil {
		report.Sandboxed, report.SandboxGaps = sandbox.Available(), u.policy.Gaps()
	}
	if p != nil {
		usage := p.Usage()
		report.MemoryBytes, report.CPUSeconds = usage.Memory, usage.CPU.Seconds()
	}
	if caller.Role == access.Admin && !u.pending() {
		report.Path, report.SHA256, report.Settings = u.binary.Path(), u.binary.SHA256(), u.visibleSettings()
	}
	return report
}

func (u *setup) visibleSettings() map[string]string {
	visible := maps.Clone(u.settings)
	for _, setting := range u.GetSettings() {
		_, given := visible[setting.GetName()]
		if given && setting.GetSecret() {
			visible[setting.GetName()] = "[secret]"
		}
	}
	return visible
}

// Metrics returns each module's health and usage, and the metrics that the running ones publish.
func (s *Set) Metrics(ctx context.Context) []manage.Metric {
	modules := s.list()
	published := make([][]manage.Metric, len(modules))
	var calls sync.WaitGroup
	for i, m := range modules {
		if _, p := m.view(); p != nil {
			calls.Go(func() { published[i] = p.metrics(ctx) })
		}
	}
	calls.Wait()

	var metrics []manage.Metric
	for _, report := range s.Report(access.Caller{Role: access.Read}) {
		metrics = append(metrics, healthMetrics(report)...)
	}
	return append(metrics, slices.Concat(published...)...)
}

func healthMetrics(report manage.Module) []manage.Metric {
	labels := map[string]string{"module": report.Name}
	up := 0.0
	if report.State == manage.Running {
		up = 1
	}
	metrics := []manage.Metric{
		{Name: "sighost_module_up", Help: "Whether the module is running.", Labels: labels, Value: up},
		{Name: "sighost_module_restarts_total", Help: "Restarts of the module.", Counter: true, Labels: labels, Value: float64(report.Restarts)},
	}
	if !child.MeasuresUsage {
		return metrics
	}
	return append(metrics,
		manage.Metric{Name: "sighost_module_memory_bytes", Help: "Own memory of the module's processes.", Labels: labels, Value: float64(report.MemoryBytes)},
		manage.Metric{Name: "sighost_module_cpu_seconds_total", Help: "CPU time of the module's processes.", Counter: true, Labels: labels, Value: report.CPUSeconds})
}

// metrics leaves out what would spoil the scrape for everyone: bad or repeated names, and what JSON cannot hold.
func (p *process) metrics(ctx context.Context) (metrics []manage.Metric) {
	reply, _ := call(ctx, p, metricsLimit, p.Client().Metrics, &pb.Empty{}) // The health check deals with a failure.
	seen := map[string]bool{}
	for _, m := range reply.GetMetrics() {
		finite := !math.IsNaN(m.GetValue()) && !math.IsInf(m.GetValue(), 0)
		if !finite || !wire.ValidName(m.GetName()) || seen[m.GetName()] {
			continue
		}
		seen[m.GetName()] = true
		metrics = append(metrics, manage.Metric{
			Name: "sighost_" + p.GetName() + "_" + m.GetName(), Help: p.output.Clean(m.GetHelp()), Counter: m.GetCounter(), Value: m.GetValue(),
		})
	}
	return metrics
}
