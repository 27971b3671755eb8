// Package wake tells a goroutine that there may be work for it.
package wake

import (
	"context"
	"sync"
	"time"
)

// Bell is a wake-up call that never blocks the caller and is never missed. Receive from it to wait.
type Bell chan struct{}

// New returns one that has not been rung.
func New() Bell { return make(Bell, 1) }

// Ring makes the next receive, or one that waits, succeed.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// News tells any number of goroutines that something has changed. The zero News is ready for use.
type News struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// Next returns a channel that the next Announce closes. Get it before looking at what may change.
func (n *News) Next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

// Announce never blocks.
func (n *News) Announce() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// Closed reports whether a channel on which nothing is sent has been closed.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Sleep waits for that long, unless ctx ends or early is ready first. early may be nil.
func Sleep(ctx context.Context, length time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(length):
	case <-early:
	case <-ctx.Done():
	}
}
