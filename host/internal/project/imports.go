package project

import (
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/document"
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
