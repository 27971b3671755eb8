package remote

import "time"

// A window is about this much of an instance's work. So a fast capsule gets large batches, and a slow
// one can still finish what it has been sent within the time of an upgrade or a stop.
const windowTime = 200 * time.Millisecond

const (
	minWindow   = 8
	firstWindow = 64
	maxWindow   = 16 << 10
)

// window is how many signals may be unacknowledged.
type window int

// resize returns the window that holds about windowTime of work at the measured speed.
func (w window) resize(signals int, took time.Duration) window {
	fits := window(min(time.Duration(signals)*windowTime/max(took, 1), maxWindow))
	return max(min(fits, 4*w), w/2, minWindow)
}

// runLength lets several messages be on their way within the window.
func (w window) runLength() int { return int(w) / 4 }
