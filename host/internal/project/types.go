package project

import (
	"fmt"
	"maps"
	"reflect"
	"sync/atomic"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
)

// pendingName is no valid name, so no real type has it.
const pendingName = "(pending)"

// Pending returns a marker to list among the capsule types while a module is not up yet. A type that is
// unknown is then no problem: the plan that uses it is [plan.Plan.Waiting], for that reason.
func Pending(reason string) capsule.Type { return capsule.Type{Name: pendingName, Description: reason} }

func scopeOf(types []capsule.Type) plan.Scope {
	scope := plan.Scope{Types: make(map[string]capsule.Type, len(types))}
	for _, t := range types {
		if t.Name == pendingName {
			scope.Pending = t.Description
		} else {
			scope.Types[t.Name] = t
		}
	}
	return scope
}

// sameScope reports whether every document compiles to the same in both.
func sameScope(a, b plan.Scope) bool {
	sameDeclaration := func(x, y capsule.Type) bool {
		x.New, x.Check, x.CheckInputs = nil, nil, nil
		y.New, y.Check, y.CheckInputs = nil, nil, nil
		return reflect.DeepEqual(x, y)
	}
	return a.Pending == b.Pending && a.Same(b.Common) && maps.EqualFunc(a.Types, b.Types, sameDeclaration)
}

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
