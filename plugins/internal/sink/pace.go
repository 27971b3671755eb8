package sink

import (
	"math"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
	// stuckTime is how long a destination may take nothing before it counts as away.
	stuckTime = time.Second
	minItems  = 8
)

// pace slows a sink down to what its destination takes without asking for retries.
type pace struct {
	limit    int           // of the items in a round; 0 for none
	failures int           // rounds in a row of which nothing was taken
	paused   time.Duration // since the first of those
}

// record takes in how a round went, and returns the pause before the next.
func (p *pace) record(settled, retries int) (pause time.Duration) {
	if settled > 0 {
		p.failures, p.paused = 0, 0
	}
	if retries == 0 {
		if p.limit > 0 && settled >= p.limit {
			p.limit += p.limit / 4
		}
		return 0
	}
	p.limit = max(settled, minItems)
	pause = backoff.Wait(firstPause, lastPause, p.failures)
	if settled == 0 {
		p.failures++
		p.paused += pause
	}
	return pause
}

func (p *pace) maxItems() int {
	if p.limit == 0 {
		return math.MaxInt
	}
	return p.limit
}

func (p *pace) stuck() bool { return p.paused >= stuckTime }
