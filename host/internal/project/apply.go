package project

import (
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
)

// Overrides replace entries of the project's parameters.
type Overrides struct {
	// File, if set, is a YAML file with a map.
	File string
	// Values are each KEY=VALUE, and win over the file.
	Values []string
}

// Loaded is a project as [Project.Prepare] found it on disk.
type Loaded struct {
	contents contents
	types    map[string]capsule.Type
}

// Plan returns one service's plan.
func (l *Loaded) Plan(service string) (*Plan, error) { return l.contents.plan(service, l.types) }

// Services returns the plans of all services, by name.
func (l *Loaded) Services() []*Plan { return l.contents.plans(l.types) }

func (c contents) plans(types map[string]capsule.Type) []*Plan {
	var plans []*Plan
	for _, name := range slices.Sorted(maps.Keys(c.services)) {
		plan, _ := c.plan(name, types)
		plans = append(plans, plan)
	}
	return plans
}

// Prepare reads and checks the project on disk, and changes nothing.
func (p *Project) Prepare(types []capsule.Type, _ Overrides) (*Loaded, error) {
	p.editing.Lock() // Or it could see half of a rename.
	defer p.editing.Unlock()
	named := byName(types)
	loaded, err := p.disk.load(named)
	if err != nil {
		return nil, err
	}
	return &Loaded{loaded, named}, nil
}

// Commit takes what was prepared into use, with its capsule types.
func (p *Project) Commit(l *Loaded) {
	p.editing.Lock()
	defer p.editing.Unlock()
	p.publish(func() {
		p.contents = l.contents
		p.types.Store(&l.types)
	})
}

// filesOf returns the loaded documents that a service is made from.
func (p *Project) filesOf(service string) []Document {
	p.mu.RLock()
	defer p.mu.RUnlock()
	s := p.contents.services[service]
	if s == nil {
		return nil
	}
	files := []Document{s.Document}
	for _, name := range s.Instances {
		files = append(files, p.contents.configurations[name].Document)
	}
	return files
}

// ChangedOnDisk reports whether a file that the service is made from differs from what is loaded.
func (p *Project) ChangedOnDisk(service string) bool {
	return slices.ContainsFunc(p.filesOf(service), func(d Document) bool { return !p.disk.holds(d.place, d.ETag) })
}

// Refresh loads a service's files from disk. If they are invalid, nothing changes.
func (p *Project) Refresh(service string) error {
	if p.HasService(service) && !p.ChangedOnDisk(service) {
		return nil
	}
	loaded, err := p.Prepare(p.Types(), Overrides{})
	if err != nil {
		return err
	}
	if _, err := loaded.Plan(service); err != nil {
		return err
	}
	p.Commit(loaded)
	return nil
}
