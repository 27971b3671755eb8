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

// topics opens a topic at its first request, and releases it when it has been idle or its terminal is deleted.
type topics struct {
	settings *settings
	module   *module.Module
	lost     *atomic.Uint64

	mu sync.Mutex
	// byRef holds each topic under its terminal with the direction, and also without if it was asked for so.
	byRef map[terminal.Ref]*openTopic
	open  int
}

// openTopic is a topic, and what keeps it open. It is the sink of the topic's tap.
type openTopic struct {
	*topic
	topics   *topics
	terminal terminal.Ref // with its direction

	// Guarded by topics.mu.
	users    int
	lastUsed time.Time
}

// Gone implements module.GoneSink.
func (l *openTopic) Gone() {
	l.topics.mu.Lock()
	l.topics.remove(l)
	l.topics.mu.Unlock()
	l.close()
}

// discard takes the signals of a tap that is about to be closed.
type discard struct{}

func (discard) Signals(value.Batch) {}

func newTopics(s *settings, m *module.Module, lost *atomic.Uint64) *topics {
	return &topics{settings: s, module: m, lost: lost, byRef: map[terminal.Ref]*openTopic{}}
}

// acquire returns the terminal's topic, which stays open until release. It does not check the
// caller's rights to a topic that is already open.
func (ts *topics) acquire(ctx context.Context, ref terminal.Ref) (*openTopic, error) {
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
		l, first = ts.attach(ref, settled)
		if l == nil {
			return discard{}
		}
		return l
	})
	if err != nil {
		return nil, err
	}
	if first {
		go ts.keep(l, tap)
		return l, nil
	}
	tap.Close()
	if l == nil {
		return nil, fault.New(fault.Unavailable, "%d terminals are being polled, which is the limit; raise long_poll.max_topics", ts.settings.maxTopics)
	}
	return l, nil
}

// attach returns nil past the limit.
func (ts *topics) attach(asked, settled terminal.Ref) (l *openTopic, first bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	l = ts.byRef[settled]
	if l == nil {
		if ts.open >= ts.settings.maxTopics {
			return nil, false
		}
		ts.open++
		l, first = &openTopic{topic: newTopic(ts.settings, ts.lost), topics: ts, terminal: settled}, true
	}
	ts.byRef[asked], ts.byRef[settled] = l, l
	l.users++
	return l, first
}

func (ts *topics) release(l *openTopic) {
	now := time.Now()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	l.users, l.lastUsed = l.users-1, now
}

// keep owns a topic's tap, until the topic has been idle for long enough or its terminal is deleted.
func (ts *topics) keep(l *openTopic, tap *module.Tap) {
	defer tap.Close()
	defer l.close()
	for wait := ts.settings.idleTimeout; wait > 0; {
		select {
		case <-time.After(wait):
			wait = ts.removeIfIdle(l)
		case <-l.closed:
			return
		}
	}
}

// removeIfIdle returns how much longer the topic must be kept. If that is not above 0, it has removed it.
func (ts *topics) removeIfIdle(l *openTopic) time.Duration {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	wait := ts.settings.idleTimeout
	if l.users == 0 {
		wait -= time.Since(l.lastUsed)
	}
	if wait <= 0 {
		ts.remove(l)
	}
	return wait
}

// remove makes the next request for l's terminal open a new topic. The caller holds mu.
func (ts *topics) remove(l *openTopic) {
	if ts.byRef[l.terminal] != l {
		return
	}
	delete(ts.byRef, l.terminal)
	if ts.byRef[l.terminal.With("")] == l {
		delete(ts.byRef, l.terminal.With(""))
	}
	ts.open--
}

func (ts *topics) count() int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open
}
