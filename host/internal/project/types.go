package project

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"reflect"
	"sync"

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

// maxPassedChecks bounds a [passedChecks], which starts afresh when it is full.
const maxPassedChecks = 1 << 17

// passedChecks remembers the properties that a type has accepted, so that a module is not asked again.
type passedChecks struct {
	mu      sync.Mutex
	digests map[[sha256.Size]byte]bool
}

func (c *passedChecks) check(t capsule.Type, properties capsule.Properties) error {
	question, err := json.Marshal([]any{t, properties})
	if err != nil {
		return err
	}
	digest := sha256.Sum256(question)
	c.mu.Lock()
	passed := c.digests[digest]
	c.mu.Unlock()
	if passed {
		return nil
	}
	if err := t.Check(properties); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.digests == nil || len(c.digests) == maxPassedChecks {
		c.digests = map[[sha256.Size]byte]bool{}
	}
	c.digests[digest] = true
	return nil
}

func (c *passedChecks) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.digests = nil
}
