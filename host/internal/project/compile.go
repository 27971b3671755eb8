package project

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// with returns l with the changed files in place of its own; nil stands for a file that is gone. Only
// they are compiled, and the services that list one of them. The reports are those of what was compiled,
// and that of the imports.
func (l *Loaded) with(changed map[place]*file, check checker) (*Loaded, []*document.Report) {
	next := *l
	next.base = nil
	next.services = cloned(l.services)
	next.configurations = cloned(l.configurations)
	scope := l.builders.indirect(l.scope)
	scope.Check = check

	var configurationFiles, serviceFiles []*file
	for at, f := range changed {
		switch {
		case f == nil && at.Folder == servicesFolder:
			delete(next.services, at.Name)
		case f == nil:
			delete(next.configurations, at.Name)
		case at.Folder == servicesFolder:
			serviceFiles = append(serviceFiles, f)
		default:
			configurationFiles = append(configurationFiles, f)
		}
	}
	for _, s := range l.services {
		if s.isAffectedBy(changed) {
			serviceFiles = append(serviceFiles, s.file)
		}
	}

	var reports []*document.Report
	for _, c := range compileAll(configurationFiles, func(f *file) *Configuration { return compileConfiguration(f, scope) }) {
		next.configurations[c.Name] = c
		reports = append(reports, c.report)
	}
	for _, s := range compileAll(serviceFiles, func(f *file) *service { return compileService(f, scope, next.configurations) }) {
		next.services[s.Name] = s
		reports = append(reports, s.report)
	}
	next.importLoop = next.checkImports()
	return &next, append(sortedByFile(reports), next.importLoop)
}

// cloned is [maps.Clone], but never nil.
func cloned[M ~map[string]V, V any](m M) M {
	if m == nil {
		return M{}
	}
	return maps.Clone(m)
}

// isAffectedBy reports whether s stays as it is, while one of its configurations changes.
func (s *service) isAffectedBy(changed map[place]*file) bool {
	listsOne := slices.ContainsFunc(s.listed, func(name string) bool { return isAmong(place{configurationsFolder, name}, changed) })
	return listsOne && !isAmong(s.file.place, changed)
}

func isAmong(at place, changed map[place]*file) bool {
	_, found := changed[at]
	return found
}

// changesTo returns what turns l's files into these.
func (l *Loaded) changesTo(files map[place]*file) map[place]*file {
	changed := map[place]*file{}
	staying := 0
	for at, f := range files {
		old := l.document(at).file
		if old != f {
			changed[at] = f
		}
		if old != nil && f != nil {
			staying++
		}
	}
	if staying == l.count() {
		return changed
	}
	for d := range l.documents() {
		if files[d.file.place] == nil {
			changed[d.file.place] = nil
		}
	}
	return changed
}

// rebuilt returns the project that has these files in this scope. If that is as in l, only the files
// that differ are compiled.
func (l *Loaded) rebuilt(files map[place]*file, scope plan.Scope, check checker) *Loaded {
	start := *l
	start.scope = scope
	if !sameScope(l.scope, scope) {
		start.configurations, start.services = nil, nil
	}
	next, _ := start.with(start.changesTo(files), check)
	return next
}

// scopeWith returns l's scope with other capsule types.
func (l *Loaded) scopeWith(types []capsule.Type) plan.Scope {
	scope := scopeOf(types)
	scope.Common = l.scope.Common
	return scope
}

// emptied returns a project without files, so that all that goes into it is compiled.
func (l *Loaded) emptied() *Loaded { return &Loaded{builders: l.builders} }

func compileAll[T any](files []*file, compile func(*file) T) []T {
	results := make([]T, len(files))
	inParallel(len(files), func(i int) { results[i] = compile(files[i]) })
	return results
}

// newCompiler reports what is wrong with the file as a whole.
func newCompiler(f *file, scope plan.Scope) *plan.Compiler {
	c := plan.NewCompiler(scope, f.String())
	if !terminal.ValidName(f.Name) {
		c.Add(errBadName)
	}
	if f.err != nil {
		c.Add(f.err)
	}
	return c
}

func documentOf(f *file, c *plan.Compiler) Document {
	d := Document{Name: f.Name, ETag: f.etag, file: f, report: c.Report}
	if f.root != nil {
		d.JSON = c.JSON(f.root)
	}
	return d
}

func compileConfiguration(f *file, scope plan.Scope) *Configuration {
	c := newCompiler(f, scope)
	instance := c.Configuration(f.Name, f.root)
	return &Configuration{documentOf(f, c), instance.Type.Name, instance}
}

var commonWords = regexp.MustCompile(`params|tables|blueprint`)

func compileService(f *file, scope plan.Scope, listed configurations) *service {
	c := newCompiler(f, scope)
	root := f.root
	if root != nil && root.Kind == document.Null {
		c.Add(errors.New("is empty; a service has at least the key capsules"))
		root = nil
	}
	s := &service{plan: c.Service(f.Name, root, listed)}
	s.Document, s.imports = documentOf(f, c), importsOf(s.plan)
	if !plan.IsOneFile(f.root) {
		for _, instance := range s.plan.Instances {
			s.listed = append(s.listed, instance.Name)
		}
	}

	parts := []Document{s.Document}
	for _, instance := range s.plan.Instances {
		if configuration := listed[instance.Configuration]; configuration != nil {
			parts = append(parts, configuration.Document)
		}
	}
	s.readsCommon = slices.ContainsFunc(parts, func(d Document) bool { return commonWords.Match(d.JSON) })
	// A project with problems is in use only if a module's types have changed under it.
	for _, part := range parts {
		if len(part.report.Problems) > 0 {
			s.plan = s.plan.Unfit(part.report.Problems[0])
			break
		}
	}
	return s
}

// strict returns r with its warnings as problems.
func strict(r *document.Report) *document.Report {
	return &document.Report{File: r.File, Problems: slices.Concat(r.Problems, r.Warnings)}
}
