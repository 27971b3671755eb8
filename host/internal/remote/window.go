package remote

import "time"

// A window is about this much of an instance's work. So a fast capsule gets large batches, and a slow
// one can still finish what it has been sent within the time of an upgrade or a stop.
const windowTime = 200 * time.Millisecond

const (
	leastWindow = 8
	firstWindow = 64
	mostWindow  = 16 << 10
)

// window is how many signals may be unconfirmed.
type window int

// adjusted takes in that the instance needed so long for so many signals.
func (w window) adjusted(signals int, took time.Duration) window {
	fits := window(min(time.Duration(signals)*windowTime/max(took, 1), mostWindow))
	return max(min(fits, 4*w), w/2, leastWindow)
}

// runLength lets several messages be on their way within the window.
func (w window) runLength() int { return int(w) / 4 }
