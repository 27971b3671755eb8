package main

import (
	"testing"
	"time"
)

func TestPatienceCarriesABurstButNotALastingOverload(t *testing.T) {
	var p patience
	now, waited := time.Now(), time.Duration(0)
	p.left(now, 0)
	const step = time.Millisecond
	for elapsed, left := time.Duration(0), true; elapsed < 10*time.Second; elapsed += step {
		if now = now.Add(step); left {
			waited += step
			left = p.left(now, step)
		} else if left = p.left(now, 0); elapsed < mostPatience {
			t.Fatalf("it ran out after %v", elapsed)
		}
	}
	if waited < 2*time.Second || waited > 3*time.Second {
		t.Errorf("it waited %v of 10 s", waited)
	}
}
