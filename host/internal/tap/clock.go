package tap

import (
	"sync/atomic"
	"time"
)

const (
	// Signals are a flood while a reading of the clock is used up within floodTime.
	floodTime = 50 * time.Microsecond
	// A reading serves at most maxReuses more signals, and for at most readingLife.
	maxReuses   = 127
	readingLife = 500 * time.Microsecond
)

// floodClock gives signals their times. Reading the system's clock costs more than all else that a tap
// does, so the signals of a flood share a reading; any other signal gets its own. Its owner locks it.
type floodClock struct {
	reading int64 // Unix nanoseconds
	stride  int   // how often the reading may be reused. It doubles while the flood lasts.
	reuses  int   // what is left of stride

	// fresh is cleared by the timer, so that a signal after a pause does not get the flood's time.
	fresh atomic.Bool
	timer *time.Timer
}

func (c *floodClock) read() int64 {
	if c.reuses > 0 && c.fresh.Load() {
		c.reuses--
	} else {
		c.renew()
	}
	return c.reading
}

func (c *floodClock) renew() {
	previous := c.reading
	c.reading = time.Now().UnixNano()
	if elapsed := time.Duration(c.reading - previous); elapsed < 0 || elapsed > floodTime {
		c.stride, c.reuses = 0, 0
		return
	}
	c.stride = min(2*c.stride+1, maxReuses)
	c.reuses = c.stride
	if c.fresh.Load() {
		return
	}
	c.fresh.Store(true)
	if c.timer == nil {
		c.timer = time.AfterFunc(readingLife, func() { c.fresh.Store(false) })
	} else {
		c.timer.Reset(readingLife)
	}
}

// expire has the next signal read the clock.
func (c *floodClock) expire() { c.reuses = 0 }
