package broker

import "time"

// A flood is floodLength or more messages that are, on average, less than floodSpacing apart.
const (
	floodLength  = 8
	floodSpacing = 100 * time.Microsecond
	floodPause   = time.Millisecond
)

// Flood lets fast messages pile up before they are handled. A broker sends each by itself, and to
// wake the next stage for each costs more than to handle it. Slower messages never wait.
type Flood struct {
	// Count is how many messages have been handled since the last look. The owner adds to it.
	Count int
	began time.Time
}

// Gather pauses for a moment during a flood. Call it when there is nothing left to handle.
func (f *Flood) Gather() {
	if f.Count < floodLength {
		return
	}
	fast := time.Since(f.began) < time.Duration(f.Count)*floodSpacing
	f.Count, f.began = 0, time.Now()
	if fast {
		time.Sleep(floodPause)
	}
}
