package main

import "time"

// A flood is floodLength or more messages that are, on average, less than floodSpacing apart.
const (
	floodLength  = 8
	floodSpacing = 100 * time.Microsecond
	floodPause   = time.Millisecond
)

// flood lets fast messages that nobody waits for pile up before they are read. A broker writes each by
// itself, and to send and read them one by one halves the rate. Slower messages never wait.
type flood struct {
	count int // of the messages since began; the reader adds to it
	began time.Time
}

// gather pauses for a moment during a flood. Call it when there is nothing left to read.
func (f *flood) gather(ackLater func()) {
	if f.count < floodLength {
		return
	}
	fast := time.Since(f.began) < time.Duration(f.count)*floodSpacing
	*f = flood{began: time.Now()}
	if fast {
		ackLater()
		time.Sleep(floodPause)
	}
}
