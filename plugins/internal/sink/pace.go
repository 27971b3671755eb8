package sink

import (
	"math"
	"time"

	"github.com/sighost/sighost/sdk/x/backoff"
)

// stuckRounds are rounds in a row of which nothing was taken. Their pauses add up to about a second.
const stuckRounds = 4

// pace slows a sink down to what its destination takes without asking for retries.
type pace struct {
	limit    int // of the items in a round; 0 for none
	failures int // rounds in a row of which nothing was taken
}

// record takes in how a round went, and returns the pause before the next.
func (p *pace) record(settled, retries int) time.Duration {
	if retries == 0 {
		p.failures = 0
		if p.limit > 0 && settled >= p.limit {
			p.limit += p.limit/4 + 1
		}
		return 0
	}
	p.limit = max(settled, 1)
	if settled > 0 {
		p.failures = 0
	} else {
		p.failures++
	}
	return backoff.Wait(100*time.Millisecond, 2*time.Second, p.failures)
}

func (p *pace) maxItems() int {
	if p.limit == 0 {
		return math.MaxInt
	}
	return p.limit
}

func (p *pace) stuck() bool { return p.failures >= stuckRounds }
