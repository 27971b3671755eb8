package wire

// Wake is a wake-up call that never blocks the caller and is never missed.
type Wake chan struct{}

// NewWake returns one that has not been rung.
func NewWake() Wake { return make(Wake, 1) }

// Ring makes the next receive, or one that waits, succeed.
func (w Wake) Ring() {
	select {
	case w <- struct{}{}:
	default:
	}
}
