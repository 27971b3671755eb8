package backoff_test

import (
	"math"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
)

func TestTheWaitDoublesUpToItsLimit(t *testing.T) {
	for retries, ceiling := range map[int]time.Duration{0: 100, 1: 200, 3: 800, 4: 1000, math.MaxInt: 1000} {
		for range 100 {
			if wait := backoff.Wait(100, 1000, retries); wait < ceiling/2 || wait >= ceiling {
				t.Fatalf("after %d retries it waits %d, want from %d to %d", retries, wait, ceiling/2, ceiling)
			}
		}
	}
}
