package module

import (
	"slices"

	"github.com/sighost/sighost/sdk/terminal"
)

// tapped is a terminal that some tap holds. taps.mu guards it.
type tapped struct {
	ref terminal.Ref
	// sinks has each sink once. It is replaced, never changed, so it may be read after the lock is released.
	sinks []Sink
	// users counts the taps of each sink.
	users map[Sink]int
}

// addSink asks a tap for its sink for a terminal, which the host knows by that number.
func (ts *taps) addSink(t *Tap, number uint64, ref terminal.Ref) {
	sink := t.attach(ref)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.sinks == nil { // It was closed in the meantime.
		return
	}
	t.sinks[number] = sink
	held := ts.terminals[number]
	if held == nil {
		held = &tapped{ref: ref, users: map[Sink]int{}}
		ts.terminals[number] = held
	}
	held.users[sink]++
	if held.users[sink] == 1 {
		held.sinks = append(slices.Clip(held.sinks), sink)
	}
}

// removeSink is the reverse of addSink. The caller holds the lock.
func (ts *taps) removeSink(t *Tap, number uint64) {
	sink, held := t.sinks[number], ts.terminals[number]
	delete(t.sinks, number)
	held.users[sink]--
	if held.users[sink] > 0 {
		return
	}
	delete(held.users, sink)
	held.sinks = slices.DeleteFunc(slices.Clone(held.sinks), func(other Sink) bool { return other == sink })
	if len(held.sinks) == 0 {
		delete(ts.terminals, number)
	}
}

func (ts *taps) sinksOf(number uint64) []Sink {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if held := ts.terminals[number]; held != nil {
		return held.sinks
	}
	return nil
}

// gone has the patterns let go of a deleted terminal, and tells its sinks.
func (ts *taps) gone(number uint64) {
	ts.mu.Lock()
	held := ts.terminals[number]
	if held == nil {
		ts.mu.Unlock()
		return
	}
	sinks := held.sinks
	for _, t := range ts.patterns {
		if _, holds := t.sinks[number]; !holds {
			continue
		}
		ts.removeSink(t, number)
		if t.detach != nil {
			t.detach(held.ref)
		}
	}
	ts.mu.Unlock()
	for _, sink := range sinks {
		if listener, listens := sink.(GoneSink); listens {
			listener.Gone()
		}
	}
}
