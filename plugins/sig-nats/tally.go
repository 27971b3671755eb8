package main

import "time"

const (
	// mostRuns bounds what a tally remembers. More than one run is live only if two hosts export under one name.
	mostRuns = 16
	// deafTime is how long a tally may hear nothing at first before signals may have passed unseen.
	deafTime = 3 * heartbeatInterval
)

// tally works out from the frames of a terminal what was lost between them.
type tally struct {
	next    map[uint64]uint64 // by run: the position that should come next
	current uint64
	open    bool // the current run has not said that it is over
}

// admit takes a frame that arrives after listening for that long. It returns how many signals were
// lost before it, which is at least 1 where some may have been and nobody counted. A frame that has
// been overtaken is not fresh.
func (t *tally) admit(f frame, listening time.Duration) (lost uint64, fresh bool) {
	next, known := t.next[f.run]
	if known && f.position < next {
		return 0, false
	}
	uncounted := false
	switch {
	case known:
	case f.age <= listening:
		uncounted = t.open || f.flags&flagLate != 0
	default: // The run is older than the listener, whose count begins here.
		next, uncounted = f.position, t.open || (listening > deafTime && f.position > 0)
	}
	if t.next == nil || (!known && len(t.next) >= mostRuns) {
		t.next = map[uint64]uint64{}
	}
	t.next[f.run], t.current, t.open = f.end(), f.run, f.flags&flagLast == 0
	if lost = f.position - next; uncounted {
		lost = max(lost, 1)
	}
	return lost, true
}

// rival reports whether f is of a run that another has followed, so that two are live at once.
func (t *tally) rival(f frame) bool {
	_, known := t.next[f.run]
	return known && f.run != t.current && f.flags&flagLast == 0
}
