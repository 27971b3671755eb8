package main

import (
	"sync"
	"time"
)

const (
	maxWait = 250 * time.Millisecond
	// The budget refills at a quarter of the time that passes.
	waitRefillDivisor = 4
)

// waitBudget is how long signals may still wait for writers that lack processor time. It carries a
// burst. An overload that lasts uses it up and is dropped in the lanes' queues, so that it delays no
// other terminal, no command and no health check.
type waitBudget struct {
	mu      sync.Mutex
	spent   time.Duration
	spentAt time.Time
}

// spend records a wait that has ended now, and reports whether any budget remains.
func (b *waitBudget) spend(now time.Time, waited time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	refill := max(now.Sub(b.spentAt), 0) / waitRefillDivisor
	b.spent = max(b.spent+waited-refill, 0)
	b.spentAt = now
	return b.spent < maxWait
}
