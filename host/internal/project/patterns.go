package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/terminal"
)

// checkImports refuses services that import from each other in a loop: each would wait for the next
// to have room. It reports one such loop.
func (l *Loaded) checkImports() *document.Report {
	done := map[string]bool{}
	var visit func(path []string) (loop []string)
	visit = func(path []string) []string {
		for _, source := range l.importedBy(path[len(path)-1]) {
			if at := slices.Index(path, source); at >= 0 {
				return append(path[at:], source)
			}
			if done[source] {
				continue
			}
			if loop := visit(append(path, source)); loop != nil {
				return loop
			}
		}
		done[path[len(path)-1]] = true
		return nil
	}
	for _, name := range l.importers() {
		if loop := visit([]string{name}); loop != nil {
			problem := &document.Problem{File: l.services[loop[0]].file.String(), Message: "the imports form a loop: " + strings.Join(loop, " imports from ")}
			return &document.Report{File: problem.File, Problems: []*document.Problem{problem}}
		}
	}
	return new(document.Report)
}

// importers returns the sorted names of the services that import. No other can be in a loop.
func (l *Loaded) importers() []string {
	var names []string
	for name, s := range l.services {
		if len(s.imports) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// importedBy returns the importers that a service imports from. A * never stands for the service itself.
func (l *Loaded) importedBy(name string) []string {
	patterns := l.services[name].imports
	namesItself := slices.ContainsFunc(patterns, func(pattern terminal.Ref) bool { return pattern.Service == name })
	return slices.DeleteFunc(l.importers(), func(source string) bool {
		if source == name {
			return !namesItself
		}
		return !hasOutput(l.services[source].plan, patterns)
	})
}

func hasOutput(p *Plan, patterns terminal.Patterns) bool {
	for _, instance := range p.Instances {
		for _, output := range instance.Type.Outputs {
			if patterns.Match(terminal.Ref{Service: p.Name, Instance: instance.Name, Terminal: output}) {
				return true
			}
		}
	}
	return false
}

func importsOf(p *Plan) terminal.Patterns {
	var patterns terminal.Patterns
	for _, instance := range p.Instances {
		if pattern, isImport := capsules.ImportOf(instance.Type, instance.Properties); isImport {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// checkPatterns warns of each pattern in a service's notices and imports that fits nothing, since a
// misspelt one would be silent for ever. It is no error: what it names may have been removed just now.
func (l *Loaded) checkPatterns(s *service) *document.Report {
	r := &document.Report{File: s.file.String()}
	for _, instance := range s.plan.Instances {
		if pattern, isImport := capsules.ImportOf(instance.Type, instance.Properties); isImport && !l.hasExporter(s, pattern) {
			r.Warn(fmt.Errorf("%s: %s fits no output of another service, so nothing is imported%s", instance.Name, instance.Properties["terminal"], l.nearTo(pattern)))
		}
		if instance.Type.Name != plan.Notices {
			continue
		}
		patterns, _ := plan.AlarmPatterns(instance.Properties, s.Name) // Compiling has reported that.
		for _, pattern := range patterns {
			isAll := pattern.Service == "*" && pattern.Instance == "*"
			if !isAll && !l.hasAlarm(pattern) {
				r.Warn(fmt.Errorf(`%s: "%s/%s" fits no alarm on the list, so it tells nobody anything%s`, instance.Name, pattern.Service, pattern.Instance, l.nearTo(pattern)))
			}
		}
	}
	return r
}

func (l *Loaded) hasExporter(importer *service, pattern terminal.Ref) bool {
	return l.someService(pattern, func(p *Plan) bool {
		return (p.Name != importer.Name || pattern.Service == p.Name) && hasOutput(p, terminal.Patterns{pattern})
	})
}

func (l *Loaded) hasAlarm(pattern terminal.Ref) bool {
	return l.someService(pattern, func(p *Plan) bool {
		return slices.ContainsFunc(p.Instances, func(in Instance) bool {
			return plan.OnAlarmList(in.Type, in.Properties) && (pattern.Instance == "*" || pattern.Instance == in.Name)
		})
	})
}

// someService reports whether a service that the pattern covers fits, or may once it compiles in full.
func (l *Loaded) someService(pattern terminal.Ref, fits func(*Plan) bool) bool {
	mayFit := func(s *service) bool {
		return s != nil && (s.plan.Waiting || len(s.report.Problems) > 0 || fits(s.plan))
	}
	if pattern.Service != "*" {
		return mayFit(l.services[pattern.Service])
	}
	for _, s := range l.services {
		if mayFit(s) {
			return true
		}
	}
	return false
}

// nearTo suggests a name for the part of a pattern that names nothing.
func (l *Loaded) nearTo(pattern terminal.Ref) string {
	if pattern.Service != "*" && l.services[pattern.Service] == nil {
		return hint.Near(pattern.Service, slices.Sorted(maps.Keys(l.services)))
	}
	names := map[string]bool{}
	for name, s := range l.services {
		if pattern.Service == "*" || pattern.Service == name {
			for _, instance := range s.plan.Instances {
				names[instance.Name] = true
			}
		}
	}
	if pattern.Instance == "*" || names[pattern.Instance] {
		return ""
	}
	return hint.Near(pattern.Instance, slices.Sorted(maps.Keys(names)))
}
