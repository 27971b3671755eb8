// Package project loads, checks, edits and saves a project's files.
//
// A Project may be used from any goroutine. Reads never wait for the disk or for another process.
// Refusals are [*fault.Error] values.
package project

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
)

// ErrSuspended refuses what is asked between [Project.Suspend] and [Project.Reload].
var ErrSuspended = fault.New(fault.Unavailable, "the runtime is stopping or restarting")

// Project is a loaded project.
type Project struct {
	disk      disk
	types     atomic.Pointer[map[string]capsule.Type]
	suspended atomic.Bool

	// editing is held through a save or a reload. Its holder may read contents without mu.
	editing sync.Mutex
	lock    lock

	mu       sync.RWMutex
	contents contents
}

// Options say how a project is loaded.
type Options struct {
	Types     []capsule.Type
	Overrides Overrides
	// Log is told what a load found, and of warnings. It may be nil.
	Log hclog.Logger
}

// Check loads the project in dir, or reports every problem, one a line. It takes no lock and writes nothing.
func Check(dir string, options Options) (*Loaded, error) {
	return (&Project{disk: disk(dir)}).Prepare(options.Types, options.Overrides)
}

// Open loads the project in dir, and takes the right to write to it if nobody has that.
func Open(dir string, options Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{disk: disk(dir)}
	p.SetTypes(options.Types)
	if err := p.Reload(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Reload reads the disk again, and keeps the old contents if that fails. Either way it ends a suspension.
func (p *Project) Reload() error {
	p.editing.Lock()
	defer p.editing.Unlock()
	defer p.suspended.Store(false)
	// Loading does without the repair, and reports a journal that cannot be followed.
	if p.lock.take(p.disk); p.lock.refusal == nil && p.disk.finishJournal() == nil {
		p.disk.sweep()
	}
	loaded, err := p.disk.load(*p.types.Load())
	if err == nil {
		p.publish(func() { p.contents = loaded })
	}
	return err
}

func (p *Project) publish(update func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	update()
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

// CheckDisk reports why [Project.Reload] would fail, and changes nothing.
func (p *Project) CheckDisk() error {
	p.editing.Lock() // Or it could see half of a rename.
	defer p.editing.Unlock()
	_, err := p.disk.load(*p.types.Load())
	return err
}

// CheckTypes reports every way in which the loaded project does not fit other capsule types.
func (p *Project) CheckTypes(types []capsule.Type) error {
	p.mu.RLock()
	sources := p.contents.sources()
	p.mu.RUnlock()
	_, err := assemble(sources, byName(types))
	return err
}

// SetTypes replaces the capsule types.
func (p *Project) SetTypes(types []capsule.Type) { p.types.Store(new(byName(types))) }

func byName(types []capsule.Type) map[string]capsule.Type {
	named := make(map[string]capsule.Type, len(types))
	for _, t := range types {
		named[t.Name] = t
	}
	return named
}

// Types lists the capsule types by name.
func (p *Project) Types() []capsule.Type {
	return slices.SortedFunc(maps.Values(*p.types.Load()), func(a, b capsule.Type) int { return strings.Compare(a.Name, b.Name) })
}

// Service returns a service's stored document.
func (p *Project) Service(name string) (Document, error) {
	return p.current(place{servicesFolder, name}, "", true)
}

// Services returns the plans of all services, by name.
func (p *Project) Services() []*Plan {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.contents.plans(*p.types.Load())
}

// Configurations lists the configurations by name.
func (p *Project) Configurations() []*Configuration {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.SortedFunc(maps.Values(p.contents.configurations), func(a, b *Configuration) int { return strings.Compare(a.Name, b.Name) })
}

// HasService reports whether there is a service of that name.
func (p *Project) HasService(name string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.contents.services[name] != nil
}

// Configuration returns a configuration, and the sorted names of the services that use it.
func (p *Project) Configuration(name string) (c *Configuration, usedBy []string, err error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if c = p.contents.configurations[name]; c == nil {
		return nil, nil, p.contents.missing(place{configurationsFolder, name})
	}
	return c, p.contents.usersOf(name), nil
}

func (c contents) missing(at place) error {
	if at.Folder == servicesFolder {
		return fault.New(fault.NotFound, "no service %.64q; the services are: %s", at.Name, choices[*Service](c.services))
	}
	return fault.New(fault.NotFound, "no configuration %.64q; the configurations are: %s", at.Name, choices[*Configuration](c.configurations))
}
