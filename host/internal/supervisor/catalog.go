package supervisor

import (
	"slices"

	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/sdk/capsule"
)

// WaitReason begins the reason why a service that needs an optional module has not started.
const WaitReason = "it waits for an optional module"

// catalog gathers the capsule types of the host and its modules.
type catalog struct {
	types   []capsule.Type
	pending []string // optional modules that have not said which types they have
}

func newCatalog(options *Options) *catalog { return &catalog{types: slices.Clone(options.OwnTypes)} }

func (c *catalog) add(u *setup, provider remote.Provider) {
	if u.pending() {
		c.pending = append(c.pending, u.GetName())
	}
	c.types = append(c.types, u.bind(provider)...)
}

func (c *catalog) all() []capsule.Type {
	return c.types
}

// Types returns the host's own capsule types and those of the modules.
func (s *Set) Types() []capsule.Type {
	catalog := newCatalog(s.options.Load())
	for _, m := range s.list() {
		catalog.add(m.setup(), m)
	}
	return catalog.all()
}
