// Package wake tells a goroutine that there may be work for it.
package wake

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
