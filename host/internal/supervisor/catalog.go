package supervisor

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/sdk/capsule"
)

// provider leads a capsule type to the module that has it now. A project keeps its plans for as long
// as a type's declaration stays the same, so they must not hold on to a module.
type provider struct{ owner atomic.Pointer[module] }

// Availability implements [remote.Provider].
func (p *provider) Availability() *remote.Availability {
	owner := p.owner.Load()
	if owner == nil {
		return unowned
	}
	return owner.availability.Load()
}

// unowned is the availability of a type whose module has only been checked, and never registered.
var unowned = &remote.Availability{Changed: make(chan struct{})}

// Checker implements [remote.Provider].
func (p *provider) Checker() *remote.Process { return p.Availability().Process }

// checkedByCandidate has a candidate, not the running process, check the project's properties.
type checkedByCandidate struct {
	*provider
	candidate *process
}

func (t checkedByCandidate) Checker() *remote.Process { return t.candidate.remote() }

func (s *Set) providerOf(typeName string) *provider {
	known, _ := s.providers.LoadOrStore(typeName, new(provider))
	return known.(*provider)
}

// claimTypes leads a setup's capsule types to the module.
func (m *module) claimTypes(u *setup) {
	for _, t := range u.types {
		m.set.providerOf(t.Name).owner.Store(m)
	}
}

// catalog gathers the capsule types of the host and its modules.
type catalog struct {
	set     *Set
	types   []capsule.Type
	pending []string // optional modules that have not said which types they have
}

func (s *Set) newCatalog(options *Options) *catalog {
	return &catalog{set: s, types: slices.Clone(options.OwnTypes)}
}

// add takes a module's types. candidate is nil if its running process is to check their properties.
func (c *catalog) add(u *setup, candidate *process) {
	if u.pending() {
		c.pending = append(c.pending, u.GetName())
	}
	for _, t := range u.types {
		running := c.set.providerOf(t.Name)
		if candidate == nil {
			c.types = append(c.types, remote.Bind(t, running))
		} else {
			c.types = append(c.types, remote.Bind(t, checkedByCandidate{running, candidate}))
		}
	}
}

func (c *catalog) all() []capsule.Type {
	if len(c.pending) == 0 {
		return c.types
	}
	return append(c.types, project.Pending("it waits for the optional module "+strings.Join(c.pending, " or ")))
}

// Types returns the host's own capsule types and those of the modules.
func (s *Set) Types() []capsule.Type {
	catalog := s.newCatalog(s.options.Load())
	for _, m := range s.list() {
		catalog.add(m.setup(), nil)
	}
	return catalog.all()
}
