package main

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxRuns bounds what a tally remembers. More than one run is live only if two hosts export under one name.
	maxRuns = 16
	// deafTime is how long a tally may hear nothing at first before signals may have passed unseen.
	deafTime = 3 * heartbeatInterval
)

// tally works out from the frames of a terminal what was lost between them.
type tally struct {
	runs    map[uint64]progress
	current uint64
	open    bool // the current run has not said that it is over
}

// progress is what the next frame of a run has if nothing is missing before it.
type progress struct {
	position  uint64
	estimates byte
}

// admit takes a frame that arrives after listening for that long, and returns the gap before it.
// A frame that has been overtaken is not fresh.
func (t *tally) admit(f frame, listening time.Duration) (gap value.Gap, fresh bool) {
	expected, known := t.runs[f.run]
	if known && f.position < expected.position {
		return value.Gap{}, false
	}
	uncounted := false // signals may have passed while nobody counted
	switch {
	case known:
	case f.age <= listening:
		uncounted = t.open || f.flags&flagLate != 0
	default: // The run is older than the listener, whose count begins here.
		expected = progress{position: f.position, estimates: f.estimates()}
		uncounted = t.open || (listening > deafTime && f.position > 0)
	}
	if t.runs == nil || (!known && len(t.runs) >= maxRuns) {
		t.runs = map[uint64]progress{}
	}
	t.runs[f.run] = progress{position: f.end(), estimates: f.estimates()}
	t.current, t.open = f.run, f.flags&flagLast == 0

	jump := f.position - expected.position
	if uncounted {
		return value.Gap{Count: max(jump, 1), Inexact: true}, true
	}
	estimated := f.estimates() != expected.estimates || f.estimates() == maxEstimates
	return value.Gap{Count: jump, Inexact: jump > 0 && estimated}, true
}

// rival reports whether f is of a run that another has followed, so that two are live at once.
func (t *tally) rival(f frame) bool {
	_, known := t.runs[f.run]
	return known && f.run != t.current && f.flags&flagLast == 0
}
