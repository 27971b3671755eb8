package project

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

type (
	// Plan is a compiled service.
	Plan = plan.Plan
	// Instance is one capsule of a plan.
	Instance = plan.Instance
)

// Document is a stored service or configuration.
type Document struct {
	Name string
	// JSON is compact, with the keys in the file's order.
	JSON []byte
	// ETag, with its quotes, is the same for files that differ only in spacing, comments or encoding.
	ETag string

	file   *file
	report *document.Report
}

// Configuration is a capsule type with its properties.
type Configuration struct {
	Document
	Type     string
	instance Instance
}

// configurations are a project's, by name.
type configurations map[string]*Configuration

func (c configurations) Names() iter.Seq[string] { return maps.Keys(c) }

func (c configurations) Get(name string) (Instance, bool) {
	if c[name] == nil {
		return Instance{}, false
	}
	return c[name].instance, true
}

type service struct {
	Document
	plan *Plan
	// listed names the configurations that it lists, also those that are missing.
	listed  []string
	imports terminal.Patterns
	// readsCommon is false if neither it nor one of its configurations can read a parameter, table or blueprint.
	readsCommon bool
}

// Loaded is a whole project, compiled, at one moment. It never changes: an edit makes the next.
type Loaded struct {
	scope          plan.Scope
	builders       *builders
	overrides      Overrides
	configurations configurations
	services       map[string]*service
	passedOver     []string
	// importLoop has a problem if the imports form one.
	importLoop *document.Report
	// base is what was in use when this one was prepared, until it is committed.
	base *Loaded
}

// Plan returns one service's plan.
func (l *Loaded) Plan(name string) (*Plan, error) {
	s := l.services[name]
	if s == nil {
		return nil, l.missing(place{servicesFolder, name})
	}
	return s.plan, nil
}

// Services returns the plans of all services, by name.
func (l *Loaded) Services() []*Plan {
	plans := make([]*Plan, 0, len(l.services))
	for _, name := range slices.Sorted(maps.Keys(l.services)) {
		plans = append(plans, l.services[name].plan)
	}
	return plans
}

const noServices = "found no service in services/; `sigctl new project DIR` writes a project to start from"

// Summary says how many services were found, and on a second line which files were passed over.
func (l *Loaded) Summary() string {
	summary := fmt.Sprintf("found %d services", len(l.services))
	switch len(l.services) {
	case 0:
		summary = noServices
	case 1:
		summary = "found 1 service"
	}
	if len(l.passedOver) > 0 {
		summary += "\npassed over " + l.passedOverText()
	}
	return summary
}

func (l *Loaded) passedOverText() string {
	names := slices.Clone(l.passedOver)
	for i, name := range names {
		if quoted := fmt.Sprintf("%q", name); quoted != `"`+name+`"` {
			names[i] = quoted
		}
	}
	return hint.List(names) + " (read are services/*.yaml, *.yml and *.cfg, configurations/*.cfg, blueprints/*.yaml, tables/*.csv, and params.yaml)"
}

// document returns what is stored at a place. If that is nothing, it has no file.
func (l *Loaded) document(at place) Document {
	switch at.Folder {
	case servicesFolder:
		if s := l.services[at.Name]; s != nil {
			return s.Document
		}
	case configurationsFolder:
		if c := l.configurations[at.Name]; c != nil {
			return c.Document
		}
	}
	return Document{}
}

func (l *Loaded) documents() iter.Seq[Document] {
	return func(yield func(Document) bool) {
		for _, c := range l.configurations {
			if !yield(c.Document) {
				return
			}
		}
		for _, s := range l.services {
			if !yield(s.Document) {
				return
			}
		}
	}
}

func (l *Loaded) count() int { return len(l.services) + len(l.configurations) }

func (l *Loaded) files() map[place]*file {
	files := make(map[place]*file, l.count())
	for d := range l.documents() {
		files[d.file.place] = d.file
	}
	return files
}

// filesOf returns a service's own file, and those of its configurations.
func (l *Loaded) filesOf(s *service) map[place]*file {
	files := map[place]*file{s.file.place: s.file}
	for _, instance := range s.plan.Instances {
		if c := l.configurations[instance.Configuration]; c != nil {
			files[c.file.place] = c.file
		}
	}
	return files
}

// reports returns those that are not empty, by file.
func (l *Loaded) reports() []*document.Report {
	var reports []*document.Report
	for d := range l.documents() {
		if len(d.report.Problems)+len(d.report.Warnings) > 0 {
			reports = append(reports, d.report)
		}
	}
	for _, s := range l.services {
		if r := l.checkPatterns(s); len(r.Warnings) > 0 {
			reports = append(reports, r)
		}
	}
	return append(sortedByFile(reports), l.importLoop)
}

func sortedByFile(reports []*document.Report) []*document.Report {
	slices.SortStableFunc(reports, func(a, b *document.Report) int { return strings.Compare(a.File, b.File) })
	return reports
}

// usersOf returns the sorted names of the services that list a configuration.
func (l *Loaded) usersOf(configuration string) []string {
	var users []string
	for name, s := range l.services {
		if slices.ContainsFunc(s.plan.Instances, func(i Instance) bool { return i.Configuration == configuration }) {
			users = append(users, name)
		}
	}
	slices.Sort(users)
	return users
}

func (l *Loaded) missing(at place) error {
	if at.Folder == servicesFolder {
		return fault.New(fault.NotFound, "no service %.64q; the services are: %s", at.Name, document.SortedChoices(at.Name, maps.Keys(l.services)))
	}
	return fault.New(fault.NotFound, "no configuration %.64q; the configurations are: %s", at.Name, document.SortedChoices(at.Name, l.configurations.Names()))
}
