package main

import (
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// maxUnanswered is how many lines a paired program may owe: more than its input can hold.
const maxUnanswered = 4 << 20

// cause is what an answer takes over from the signal of its line: its value.Signal.At and Waited.
type cause struct{ at, waited int64 }

func causeOf(ctx capsule.Context) cause {
	s := ctx.Signal(value.Value{})
	return cause{s.At, s.Waited}
}

// causes has one for each line that a paired program has yet to answer, oldest first.
type causes struct {
	mu         sync.Mutex
	unanswered []cause
}

func (c *causes) add(next cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered = append(c.unanswered, next)
}

func (c *causes) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unanswered)
}

// take removes the oldest, if there is one.
func (c *causes) take() (cause, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unanswered) == 0 {
		return cause{}, false
	}
	oldest := c.unanswered[0]
	c.unanswered = c.unanswered[1:]
	return oldest, true
}

// keepNewest leaves those of the lines that wait for the next program. Some are missing if the last
// one has printed too many lines.
func (c *causes) keepNewest(lines int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	surplus := len(c.unanswered) - lines
	if surplus >= 0 {
		c.unanswered = c.unanswered[surplus:]
	} else {
		c.unanswered = append(make([]cause, -surplus), c.unanswered...)
	}
}
