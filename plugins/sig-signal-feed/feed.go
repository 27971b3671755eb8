package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/ws"
)

const (
	stopReason = "the feed is stopping"
	// At a stop, clients get this long to take what is unsent, and then a moment to answer the close.
	stopFlushLimit  = time.Second
	stopAnswerLimit = 100 * time.Millisecond
)

// feed admits connections.
type feed struct {
	module   *module.Module
	settings *settings
	topics   *topics
	memory   *budget.Budget
	shared   shared

	subscriptions atomic.Int64

	mu          sync.Mutex
	connections map[*connection]struct{}
	stopping    bool
}

// shared is what all connections use.
type shared struct {
	waitBudget waitBudget
	writers    writers
	// chunks is the memory of all that waits to be sent.
	chunks *budget.Account
	// filtering counts the connections that have a subscription with a condition.
	filtering          atomic.Int64
	delivered, dropped *atomic.Uint64
}

func newFeed(m *module.Module, s *settings) *feed {
	f := &feed{module: m, settings: s, memory: budget.Declare(m), connections: map[*connection]struct{}{}}
	f.shared.chunks = f.memory.Open(f.shed)
	f.topics = &topics{settings: s, memory: f.memory, chunks: f.shared.chunks, byRef: map[terminal.Ref]*topic{}}
	f.shared.delivered = m.Counter("delivered_total", "Signals sent to subscriptions.")
	f.shared.dropped = m.Counter("dropped_total", "Signals that subscriptions were told they had lost.")
	m.Gauge("subscriptions", "Live subscriptions.", func() float64 { return float64(f.subscriptions.Load()) })
	m.Gauge("connections", "Open connections.", func() float64 { return float64(len(f.open())) })
	return f
}

func (f *feed) serve(w http.ResponseWriter, r *http.Request) {
	socket, early, err := ws.AcceptRaw(w, r)
	if err != nil {
		return // The library has answered.
	}
	c := newConnection(socket, f.settings, &f.shared, f.release)
	code, reason := f.admit(c)
	if code != 0 {
		c.close(code, reason)
	}
	go newSession(access.CallerOf(r.Context()), f, c, early).read()
}

// admit returns how to close a connection that it has no room for.
func (f *feed) admit(c *connection) (ws.CloseCode, string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.stopping:
		return ws.CloseGoingAway, stopReason
	case len(f.connections) >= f.settings.maxConnections:
		return ws.CloseTryAgainLater, fmt.Sprintf("the limit of %d connections is reached; %s", f.settings.maxConnections, raise("max_connections"))
	}
	f.connections[c] = struct{}{}
	return 0, ""
}

func (f *feed) release(c *connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.connections, c)
}

func (f *feed) open() []*connection {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.connections))
}

// shed drops what waits for slow clients, until all that waits takes at most maxBytes. The slowest lose
// first. Small chunks go last, so that a rare signal survives. A quarter of the budget stays, however
// much retention wants.
func (f *feed) shed(maxBytes int) {
	const smallChunk = 4 << 10
	maxBytes = max(maxBytes, f.memory.Limit()/4)
	if f.shared.chunks.Bytes() <= maxBytes {
		return
	}
	connections, unsent := f.open(), map[*connection]int{}
	for _, c := range connections {
		unsent[c] = c.unsent()
	}
	slices.SortFunc(connections, func(a, b *connection) int { return cmp.Compare(unsent[b], unsent[a]) })
	for _, minBytes := range []int{smallChunk, 0} {
		for _, c := range connections {
			if f.shared.chunks.Bytes() <= maxBytes {
				return
			}
			c.shed(minBytes)
		}
	}
}

func (f *feed) stop(ctx context.Context) {
	f.mu.Lock()
	f.stopping = true
	f.mu.Unlock()
	f.topics.flush()
	connections := f.open()
	for _, c := range connections {
		c.close(ws.CloseGoingAway, stopReason)
	}
	waitForAll := func(limit time.Duration, event func(*connection) <-chan struct{}) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		for _, c := range connections {
			select {
			case <-event(c):
			case <-ctx.Done():
			}
		}
	}
	waitForAll(stopFlushLimit, func(c *connection) <-chan struct{} { return c.flushed })
	waitForAll(stopAnswerLimit, func(c *connection) <-chan struct{} { return c.gone })
}
