package main

import (
	"context"
	"slices"
	"sync"

	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// topics holds a topic for each terminal that has subscriptions or is retained.
// Locks are taken in this order: topics, topic, connection.
type topics struct {
	module   *module.Module
	settings *settings

	mu    sync.Mutex
	byRef map[terminal.Ref]*topic
}

// topic takes one terminal's signals from the host.
type topic struct {
	ref terminal.Ref

	mu       sync.Mutex
	views    []*view
	retained *recent.Ring // nil unless the terminal is retained
}

func newTopics(m *module.Module, s *settings) *topics {
	return &topics{module: m, settings: s, byRef: map[terminal.Ref]*topic{}}
}

// retain keeps a tap on every terminal that the setting names, also in services that come later.
func (ts *topics) retain(ctx context.Context) error {
	return ts.module.TapMatching(ctx, ts.settings.retain, "", func(ref terminal.Ref) module.Sink {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		return ts.find(ref)
	})
}

func (ts *topics) find(ref terminal.Ref) *topic {
	t := ts.byRef[ref]
	if t == nil {
		t = &topic{ref: ref}
		if s := ts.settings; s.retain.Match(ref) {
			t.retained = recent.New(recent.Limits{Signals: s.retainSignals, Bytes: s.retainBytes, ValueBytes: s.maxValueBytes})
		}
		ts.byRef[ref] = t
	}
	return t
}

// join confirms a subscription and gives it what it asked for of the past. It runs between two
// batches, so the live signals follow with no gap or repeat.
func (ts *topics) join(ref terminal.Ref, sub *subscription, o options) *topic {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.find(ref)
	t.mu.Lock()
	defer t.mu.Unlock()

	sub.connection.send(subscribedFrame(sub.id, ref.Dir))
	if o.indexed() {
		replay(t.retained, sub, o)
	}
	at := slices.IndexFunc(t.views, func(v *view) bool { return v.serves(o) })
	if at < 0 {
		at, t.views = len(t.views), append(t.views, newView(o, ts.settings.maxValueBytes, &t.mu))
	}
	t.views[at].join(sub)
	return t
}

func (ts *topics) leave(t *topic, sub *subscription) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.views = slices.DeleteFunc(t.views, func(v *view) bool { return v.remove(sub) })
	if len(t.views) == 0 && t.retained == nil {
		delete(ts.byRef, t.ref)
	}
}

// flush sends what views are holding back.
func (ts *topics) flush() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byRef {
		t.mu.Lock()
		for _, v := range t.views {
			v.release()
		}
		t.mu.Unlock()
	}
}

func (t *topic) Signals(batch value.Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range batch.Borrowed() {
		var index int64
		if t.retained != nil {
			index, _ = t.retained.Add(s)
		}
		for _, v := range t.views {
			v.add(&s, index)
		}
	}
	for _, v := range t.views {
		v.endBatch()
	}
}
