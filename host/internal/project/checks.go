package project

import (
	"crypto/sha256"
	"encoding/json"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
)

// checker calls a type's Check. With nil, properties are checked only against their declarations.
type checker = func(capsule.Type, capsule.Properties) error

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
