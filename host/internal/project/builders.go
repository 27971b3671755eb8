package project

import (
	"fmt"
	"sync/atomic"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
)

// builders are the capsule types in use. A plan's instances are built through them, so a plan that
// has not changed can stay the very same value when a module's functions are replaced.
type builders struct {
	types atomic.Pointer[map[string]capsule.Type]
}

// indirect returns scope with types that build through b.
func (b *builders) indirect(scope plan.Scope) plan.Scope {
	types := make(map[string]capsule.Type, len(scope.Types))
	for name, t := range scope.Types {
		t.New = func(ctx capsule.Context, properties capsule.Properties) (capsule.Capsule, error) {
			current, provided := (*b.types.Load())[name]
			if !provided {
				return nil, fmt.Errorf("the capsule type %s is no longer provided", name)
			}
			return current.New(ctx, properties)
		}
		types[name] = t
	}
	scope.Types = types
	return scope
}
