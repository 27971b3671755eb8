package supervisor

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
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

const hiddenReason = "the reason is not shown to a token with patterns"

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
	return p.changedFiles()
}

// Report describes the modules, in the order of their registration, as far as the caller may know them.
func (s *Set) Report(caller access.Caller) []manage.Module {
	var reports []manage.Module
	var groups []int
	for _, m := range s.list() {
		report := m.describe(caller)
		reports = append(reports, report)
		if report.PID != 0 {
			groups = append(groups, report.PID)
		}
	}
	usage := child.UsageOf(groups...)
	for i, report := range reports {
		reports[i].MemoryBytes, reports[i].CPUSeconds = usage[report.PID].Memory, usage[report.PID].CPU.Seconds()
	}
	return reports
}

// Problems lists the modules that are down though nobody has stopped them, or that say that they cannot do their job.
func (s *Set) Problems(caller access.Caller) (problems []manage.HealthProblem) {
	for _, m := range s.list() {
		if reason := m.problemFor(caller); reason != "" {
			problems = append(problems, manage.HealthProblem{Module: m.name(), Reason: reason})
		}
	}
	return problems
}

func (m *module) problemFor(caller access.Caller) string {
	// As for a reader, since an admin's report would hash the binary.
	report := m.describe(access.Caller{Role: access.Read, Patterns: caller.Patterns})
	if report.State == manage.Restarting {
		cause, _, _ := strings.Cut(report.LastError, "\n")
		return strings.TrimSuffix("the module is down: "+cause, ": ")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.problem != "" && len(caller.Patterns) > 0 {
		return "the module cannot do its job: " + hiddenReason
	}
	return m.problem
}

func (m *module) describe(caller access.Caller) manage.Module {
	m.mu.Lock()
	report, u := m.report, m.current
	m.mu.Unlock()

	report.Name, report.Version, report.Role = u.GetName(), u.GetVersion(), formatRole(u.role)
	if u.policy != nil {
		report.Sandboxed, report.SandboxGaps = sandbox.Available(), u.policy.Gaps()
	}
	switch {
	case len(caller.Patterns) > 0:
		// The role's patterns, and anything that the module has said, may name another service or an address.
		report.Role, report.Status = string(u.role.Role), ""
		if report.LastError != "" {
			report.LastError = hiddenReason
		}
	case caller.Role != access.Admin:
		// The module's output may quote properties and settings.
		report.LastError, _, _ = strings.Cut(report.LastError, child.OutputHeading)
	case !u.pending():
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
