package flow

import (
	"sync"
	"time"
)

// pulseGrace is how late a beat may be before that is a pause.
const pulseGrace = 500 * time.Millisecond

// Pulse tells for how long a process has stood still, from the beats that it has missed.
// Any goroutine may use it.
type Pulse struct {
	limit time.Duration

	mu     sync.Mutex
	last   time.Time // zero before the first beat
	period time.Duration
	stood  time.Duration // in the pauses that are over
	began  time.Time     // the last of them
}

// NewPulse returns one for which a pause counts no longer than limit.
func NewPulse(limit time.Duration) *Pulse { return &Pulse{limit: limit} }

// Beat says that the process is at work, and when the next beat is due.
func (p *Pulse) Beat(period time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stood, p.began = p.sum()
	p.last, p.period = time.Now(), period
}

// read returns the sum of the pauses, and when the last began. It may not be over.
func (p *Pulse) read() (stood time.Duration, began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sum()
}

func (p *Pulse) sum() (stood time.Duration, began time.Time) {
	late := time.Since(p.last) - p.period
	if p.last.IsZero() || late <= pulseGrace {
		return p.stood, p.began
	}
	return p.stood + min(late, p.limit), p.last
}
