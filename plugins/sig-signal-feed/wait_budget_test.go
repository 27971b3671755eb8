package main

import (
	"testing"
	"time"
)

func TestTheWaitBudgetCarriesABurstButNotALastingOverload(t *testing.T) {
	const step = time.Millisecond
	var b waitBudget
	var waited time.Duration
	now := time.Now()
	remains := b.spend(now, 0)
	for elapsed := time.Duration(0); elapsed < 10*time.Second; elapsed += step {
		now = now.Add(step)
		if !remains && elapsed < maxWait {
			t.Fatalf("it ran out after %v", elapsed)
		}
		wait := time.Duration(0)
		if remains {
			wait = step
		}
		waited += wait
		remains = b.spend(now, wait)
	}
	if waited < 2*time.Second || waited > 3*time.Second {
		t.Errorf("it waited %v of 10 s", waited)
	}
}
