// Package breather keeps a long job from holding signals up. A goroutine that is ready may wait behind the
// garbage collector for 20 ms, and another processor takes it over only when it has nothing to run.
// So the job has to sleep; to yield is not enough.
package breather

import "time"

const (
	workTime  = 4 * time.Millisecond
	sleepTime = 100 * time.Microsecond
)

// Breather belongs to one job. The zero Breather is ready.
type Breather struct{ since time.Time }

// Step is called between the job's steps. It sleeps for a moment after each few milliseconds.
func (b *Breather) Step() {
	switch {
	case b.since.IsZero():
		b.since = time.Now()
	case time.Since(b.since) >= workTime:
		time.Sleep(sleepTime)
		b.since = time.Now()
	}
}
