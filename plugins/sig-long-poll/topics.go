package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// topics opens a topic at its first request, and releases it when it has been idle.
type topics struct {
	settings *settings
	module   *module.Module
	lost     *atomic.Uint64

	mu sync.Mutex
	// byRef holds each topic under its terminal with the direction, and also without if it was asked for so.
	byRef map[terminal.Ref]*lease
	open  int
}

// lease is a topic, and what keeps it open. topics.mu guards it.
type lease struct {
	*topic
	tap      *module.Tap
	users    int
	lastUsed time.Time
}

// discard takes the signals of a tap that is about to be closed.
type discard struct{}

func (discard) Signals(value.Batch) {}

func newTopics(s *settings, m *module.Module, lost *atomic.Uint64) *topics {
	return &topics{settings: s, module: m, lost: lost, byRef: map[terminal.Ref]*lease{}}
}

// acquire returns the terminal's topic, which stays open until release. It does not check the
// caller's rights to a topic that is already open.
func (ts *topics) acquire(ctx context.Context, ref terminal.Ref) (*lease, error) {
	ts.mu.Lock()
	l := ts.byRef[ref]
	if l != nil {
		l.users++
	}
	ts.mu.Unlock()
	if l != nil {
		return l, nil
	}

	// Requests that race here each get a tap on the same topic; only the first tap is kept.
	var first bool
	tap, err := ts.module.TapShared(ctx, ref, func(settled terminal.Ref) module.Sink {
		if l, first = ts.attach(ref, settled); l == nil {
			return discard{}
		}
		return l.topic
	})
	if err != nil {
		return nil, err
	}
	if first {
		l.tap = tap
		time.AfterFunc(ts.settings.idleTimeout, func() { ts.closeIfIdle(l) })
		return l, nil
	}
	if tap.Close(); l == nil {
		return nil, fault.New(fault.Unavailable, "%d terminals are being polled, which is the limit; raise long_poll.max_topics", ts.settings.maxTopics)
	}
	return l, nil
}

// attach returns nil past the limit.
func (ts *topics) attach(asked, settled terminal.Ref) (l *lease, first bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if l = ts.byRef[settled]; l == nil {
		if ts.open >= ts.settings.maxTopics {
			return nil, false
		}
		ts.open++
		l, first = &lease{topic: newTopic(ts.settings, ts.lost)}, true
	}
	ts.byRef[asked], ts.byRef[settled] = l, l
	l.users++
	return l, first
}

func (ts *topics) release(l *lease) {
	now := time.Now()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	l.users, l.lastUsed = l.users-1, now
}

// closeIfIdle runs on a timer, which it sets again for as long as the topic is in use.
func (ts *topics) closeIfIdle(l *lease) {
	ts.mu.Lock()
	wait := ts.settings.idleTimeout
	if l.users == 0 {
		wait -= time.Since(l.lastUsed)
	}
	if wait > 0 {
		ts.mu.Unlock()
		time.AfterFunc(wait, func() { ts.closeIfIdle(l) })
		return
	}
	ref := l.tap.Terminal()
	if delete(ts.byRef, ref); ts.byRef[ref.With("")] == l {
		delete(ts.byRef, ref.With(""))
	}
	ts.open--
	ts.mu.Unlock()
	l.tap.Close()
}

func (ts *topics) count() int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open
}
