// Package project loads, checks, edits and saves a project's files. Package plan compiles them.
//
// A Project may be used from any goroutine. What it has loaded is one value that never changes, so
// reading it waits for nothing. Refusals are [*fault.Error] values.
package project

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

// ErrSuspended refuses what is asked between [Project.Suspend] and [Project.Reload].
var ErrSuspended = fault.New(fault.Unavailable, "the runtime is stopping or restarting")

// Project is an open project.
type Project struct {
	disk      *disk
	checks    passedChecks
	suspended atomic.Bool

	// editing is held to change loaded, lock or the files, and to see the files as a whole.
	editing sync.Mutex
	loaded  atomic.Pointer[Loaded]
	lock    lock
}

// Options say how a project is loaded.
type Options struct {
	Types     []capsule.Type
	Overrides Overrides
	// Log is told what a load found, and of warnings. It may be nil.
	Log hclog.Logger
}

func newProject(dir string, options Options) *Project {
	p := &Project{disk: newDisk(dir, options.Log)}
	p.use(&Loaded{scope: scopeOf(options.Types), builders: new(builders), overrides: options.Overrides})
	return p
}

// use takes l into use, with its capsule types.
func (p *Project) use(l *Loaded) {
	l.builders.types.Store(&l.scope.Types)
	p.loaded.Store(l)
}

// Open loads the project in dir, and takes the right to write to it if nobody has that.
func Open(dir string, options Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := newProject(dir, options)
	if err := p.Reload(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Expressions returns what binds parameters and tables into an expression: a service's, or else the project's.
// The fields of more win over those parameters.
func (p *Project) Expressions(service string, more value.Value) *expr.Scope {
	l := p.loaded.Load()
	params := l.scope.Params
	if s := l.services[service]; s != nil {
		params = s.plan.Params
	}
	params = cloned(params)
	maps.Insert(params, more.Fields())
	return expr.NewScope(params, l.scope.Tables)
}

// Suspend refuses further edits until [Project.Reload].
func (p *Project) Suspend() { p.suspended.Store(true) }

// Close waits for a save that is under way, and gives up the right to write.
func (p *Project) Close() {
	p.editing.Lock()
	defer p.editing.Unlock()
	p.lock.release()
}

// Locked returns why this host has no right to write, or nil.
func (p *Project) Locked() error {
	p.editing.Lock()
	defer p.editing.Unlock()
	return p.lock.refusal
}

// CheckTypes reports every way in which the loaded project does not fit other capsule types.
func (p *Project) CheckTypes(types []capsule.Type) error { return p.loaded.Load().CheckTypes(types) }

// CheckTypes asks the types about all properties afresh, as is needed when their module has been replaced.
func (l *Loaded) CheckTypes(types []capsule.Type) error {
	other := l.emptied().rebuilt(l.files(), l.scopeWith(types), new(passedChecks).check)
	return document.Refusal(other.reports()...)
}

// SetTypes replaces the capsule types. The plan of a service that does not fit them cannot run.
func (p *Project) SetTypes(types []capsule.Type) {
	p.editing.Lock()
	defer p.editing.Unlock()
	p.checks.clear()
	l := p.loaded.Load()
	p.use(l.rebuilt(l.files(), l.scopeWith(types), nil))
}

// Types lists the capsule types by name.
func (p *Project) Types() []capsule.Type {
	byName := func(a, b capsule.Type) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(p.loaded.Load().scope.Types), byName)
}

// Plan returns what a start of the service would run now.
func (p *Project) Plan(service string) (*Plan, error) { return p.loaded.Load().Plan(service) }

// Services returns the plans of all services, by name.
func (p *Project) Services() []*Plan { return p.loaded.Load().Services() }

// HasService reports whether there is a service of that name.
func (p *Project) HasService(name string) bool { return p.loaded.Load().services[name] != nil }

// Service returns a service's stored document.
func (p *Project) Service(name string) (Document, error) {
	l := p.loaded.Load()
	if l.services[name] == nil {
		return Document{}, l.missing(place{servicesFolder, name})
	}
	return l.services[name].Document, nil
}

// Configurations lists the configurations by name.
func (p *Project) Configurations() []*Configuration {
	byName := func(a, b *Configuration) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(p.loaded.Load().configurations), byName)
}

// Configuration returns a configuration, and the sorted names of the services that use it.
func (p *Project) Configuration(name string) (c *Configuration, usedBy []string, err error) {
	l := p.loaded.Load()
	c = l.configurations[name]
	if c == nil {
		return nil, nil, l.missing(place{configurationsFolder, name})
	}
	return c, l.usersOf(name), nil
}
