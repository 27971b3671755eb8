// Package backoff spaces out the retries of something that keeps failing.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Wait returns a random time from the upper half of a ceiling, which starts at first and doubles with
// each earlier retry, up to last.
func Wait(first, last time.Duration, retries int) time.Duration {
	ceiling := first
	for ; retries > 0 && ceiling < last; retries-- {
		ceiling = min(2*ceiling, last)
	}
	return ceiling/2 + rand.N(ceiling/2)
}
