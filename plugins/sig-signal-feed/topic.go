package main

import (
	"context"
	"slices"
	"sync"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// topics holds a topic for each terminal that has subscriptions or is retained.
// Locks are taken in this order: topics, topic, connection.
type topics struct {
	settings *settings
	memory   *budget.Budget
	chunks   *budget.Account

	places []place // scratch for the goroutine that takes signals from the host

	mu    sync.Mutex
	byRef map[terminal.Ref]*topic
}

// retain keeps a tap on every terminal that the setting names, also in services that come later.
func (ts *topics) retain(ctx context.Context, m *module.Module) error {
	return m.TapMatching(ctx, ts.settings.retain, "", func(ref terminal.Ref) module.Sink {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		t := ts.open(ref)
		t.deleted = false
		return t
	})
}

// open returns a terminal's topic, which it makes if need be. The caller holds the lock.
func (ts *topics) open(ref terminal.Ref) *topic {
	t := ts.byRef[ref]
	if t == nil {
		t = newTopic(ts, ref)
		ts.byRef[ref] = t
	}
	return t
}

// closeIfUnused needs the lock, and the topic's.
func (ts *topics) closeIfUnused(t *topic) {
	retains := t.ring != nil && !t.deleted
	if len(t.views) > 0 || retains {
		return
	}
	delete(ts.byRef, t.ref)
	if t.ring != nil {
		t.ring = nil
		t.account.Close()
	}
}

// discard takes the signals that come for a wildcard which has just ended.
type discard struct{}

func (discard) Signals(value.Batch) {}

// join gives a subscription a lane from a terminal, and what it asked for of the past. It runs between
// two batches, so the live signals follow with no gap or repeat.
func (ts *topics) join(ref terminal.Ref, s *subscription) module.Sink {
	defer ts.memory.Enforce()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if s.ended {
		return discard{}
	}
	t := ts.open(ref)
	t.mu.Lock()
	defer t.mu.Unlock()
	s.lanes[t] = t.addLane(s)
	return t
}

// leave ends all lanes of a subscription.
func (ts *topics) leave(s *subscription) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	s.ended = true
	for _, l := range s.lanes {
		l.topic.mu.Lock()
		l.topic.removeLane(l)
		ts.closeIfUnused(l.topic)
		l.topic.mu.Unlock()
	}
}

// flush sends what views are holding back.
func (ts *topics) flush() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byRef {
		t.mu.Lock()
		for _, v := range t.views {
			v.sendAll()
		}
		t.mu.Unlock()
	}
}

// topic takes one terminal's signals from the host.
type topic struct {
	topics *topics
	ref    terminal.Ref
	// deleted says that the terminal is gone, and no other of its name has come. The lock of the topics guards it.
	deleted bool

	mu      sync.Mutex
	views   []*view
	ring    *recent.Ring    // nil unless the terminal is retained
	account *budget.Account // the ring's
}

// place is where a signal stands among the retained ones.
type place struct {
	// index is the last one that was taken, up to and including this signal.
	index int64
	// kept says that the signal is a value, and the index its own.
	kept bool
}

func newTopic(ts *topics, ref terminal.Ref) *topic {
	t := &topic{topics: ts, ref: ref}
	if ts.settings.retain.Match(ref) {
		t.ring = t.newRing()
		t.account = ts.memory.Open(t.shrink)
	}
	return t
}

func (t *topic) newRing() *recent.Ring {
	s := t.topics.settings
	return recent.New(recent.Limits{Signals: s.retainSignals, Bytes: s.retainBytes, ValueBytes: s.maxValueBytes})
}

func (t *topic) shrink(maxBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ring != nil {
		t.ring.Shrink(maxBytes)
		t.account.Set(t.ring.Memory())
	}
}

// Signals implements module.Sink.
func (t *topic) Signals(batch value.Batch) {
	defer t.topics.memory.Enforce()
	t.mu.Lock()
	defer t.mu.Unlock()
	places := t.keep(batch)
	for _, v := range t.views {
		v.addBatch(batch, places)
	}
}

// keep retains a batch, and returns the place of each signal, or nil if the terminal is not retained.
func (t *topic) keep(batch value.Batch) []place {
	if t.ring == nil {
		return nil
	}
	places := t.topics.places[:0]
	for s := range batch.Borrowed() {
		_, kept := t.ring.Add(s)
		places = append(places, place{index: t.ring.Next() - 1, kept: kept})
	}
	t.topics.places = places
	t.account.Set(t.ring.Memory())
	return places
}

// Gone implements module.GoneSink. Wildcards let go of the terminal. A subscription that names it
// stays, for a later terminal of that name, which begins a new run of indices.
func (t *topic) Gone() {
	ts := t.topics
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if ts.byRef[t.ref] != t {
		return
	}
	t.deleted = true
	if t.ring != nil {
		t.ring = t.newRing()
		t.account.Set(0)
	}
	var lanes []*lane
	for _, v := range t.views {
		v.sendAll()
		lanes = append(lanes, v.lanes...)
	}
	for _, l := range lanes {
		switch {
		case l.wildcard:
			t.removeLane(l)
			l.connection.flush(l)
			l.announce(goneFrame(l))
		case l.indexed():
			l.connection.flush(l)
			l.connection.send(resetFrame(l, t.ring.Next()-1))
		}
	}
	ts.closeIfUnused(t)
}

// addLane needs the lock.
func (t *topic) addLane(s *subscription) *lane {
	l := &lane{subscription: s, topic: t}
	if s.wildcard {
		l.label = t.ref.String()
	}
	indexed := s.indexed() && t.ring != nil
	switch {
	case indexed:
		greetAndReplay(l, t.ring)
	case s.wildcard:
		l.announce(matchedFrame(l, 0, nil))
	default:
		s.connection.send(subscribedFrame(s.id, t.ref.Dir, 0))
	}

	key := viewKey{where: s.whereText, indexed: indexed, label: l.label}
	at := slices.IndexFunc(t.views, func(v *view) bool { return v.serves(key, s.interval) })
	if at < 0 {
		at = len(t.views)
		t.views = append(t.views, newView(t, key, &s.options))
	}
	l.view = t.views[at]
	l.view.join(l)
	return l
}

// removeLane needs the lock, and that of the topics.
func (t *topic) removeLane(l *lane) {
	delete(l.lanes, t)
	l.view.leave(l)
	if len(l.view.lanes) == 0 {
		t.views = slices.DeleteFunc(t.views, func(v *view) bool { return v == l.view })
	}
}
