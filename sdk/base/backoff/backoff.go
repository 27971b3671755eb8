// Package backoff spaces out the retries of something that keeps failing.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Ceiling starts at first and doubles with each earlier retry, up to last.
func Ceiling(first, last time.Duration, retries int) time.Duration {
	ceiling := first
	for ; retries > 0 && ceiling < last; retries-- {
		ceiling = min(2*ceiling, last)
	}
	return ceiling
}

// Wait returns a random time from the upper half of the [Ceiling].
func Wait(first, last time.Duration, retries int) time.Duration {
	half := Ceiling(first, last, retries) / 2
	return half + rand.N(half)
}
