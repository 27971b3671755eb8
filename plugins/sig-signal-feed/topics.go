package main

import (
	"context"
	"sync"

	"github.com/sighost/sighost/plugins/internal/budget"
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
