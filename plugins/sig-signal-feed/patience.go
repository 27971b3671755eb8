package main

import (
	"sync"
	"time"
)

const (
	mostPatience = 250 * time.Millisecond
	// patienceShare is the inverse of the share of time in which patience comes back.
	patienceShare = 4
)

// patience is how long signals may still wait for writers that lack processor time. It carries a
// burst. An overload that lasts uses it up and is dropped in the subscriptions' queues, so that it
// delays no other terminal, no command and no health check.
type patience struct {
	mu   sync.Mutex
	used time.Duration
	at   time.Time
}

// left first adds the time that has just been waited.
func (p *patience) left(now time.Time, waited time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used, p.at = max(p.used+waited-max(now.Sub(p.at), 0)/patienceShare, 0), now
	return p.used < mostPatience
}
