// Package tap carries the signals of watched terminals to modules. Each terminal crosses once for
// each module, and a module that is slow gets counted gaps, never a say in a service's pace.
// It also records outputs in the commit log, for the modules that follow that and for imports.
package tap

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Terminals is the services' side of a tap.
type Terminals interface {
	// Resolve settles a terminal's direction, or says why it does not exist.
	Resolve(terminal.Ref) (terminal.Ref, error)
	// Watch replaces a terminal's observers, now and in later runs of its service.
	Watch(terminal.Ref, []flow.Observer)
	// Terminals lists those of the services that have run, and OnStart tells of those that are about to.
	Terminals() []terminal.Ref
	OnStart(func(iter.Seq[terminal.Ref]))
	Log
}

// Log is the services' side of a recording.
type Log interface {
	// Graph returns that of a service's current or last run.
	Graph(service string) *flow.Graph
	// Store is the commit log, and Commit commits a record after the cuts that are being made.
	Store() *state.Store
	Commit(ctx context.Context, fill func(*state.Record)) error
}

// Hub holds the taps of all modules. Locks are taken in this order: a stream's registry, the hub,
// an observer's, those of [Terminals], a stream's list of ready buffers.
type Hub struct {
	terminals Terminals
	dropped   atomic.Uint64

	mu        sync.Mutex
	observers map[terminal.Ref]*observer
	streams   []*stream // replaced, never changed

	recordings map[state.Key]*recording
	recorders  map[string][]*recorder // by service
	followers  map[state.Key]*follower
}

// NewHub returns a hub without taps.
func NewHub(terminals Terminals) *Hub {
	h := &Hub{
		terminals: terminals, observers: map[terminal.Ref]*observer{},
		recordings: map[state.Key]*recording{}, recorders: map[string][]*recorder{}, followers: map[state.Key]*follower{},
	}
	terminals.OnStart(h.offer)
	return h
}

// Tapped counts the terminals that are tapped now.
func (h *Hub) Tapped() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.observers)
}

// Dropped counts the signals that became gaps here.
func (h *Hub) Dropped() uint64 { return h.dropped.Load() }

// Gone ends the taps of terminals that were deleted, after the signals that they still hold. Call it
// once they emit no more and [Terminals.Terminals] no longer lists them, and before a terminal of the
// same name can start. It calls [Terminals.Watch], and never waits for a module.
func (h *Hub) Gone(terminals []terminal.Ref) {
	for _, s := range h.openStreams() {
		s.retire(terminals)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, ref := range terminals {
		for _, recording := range h.recordings {
			if r := recording.recorders[ref]; r != nil {
				h.removeRecorder(r)
			}
		}
	}
}

// offer runs in a service's start, and never waits for a module.
func (h *Hub) offer(terminals iter.Seq[terminal.Ref]) {
	for _, s := range h.openStreams() {
		s.offer(terminals)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, recording := range h.recordings {
		h.addRecorders(recording, terminals)
	}
}

func (h *Hub) openStreams() []*stream {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streams
}

func (h *Hub) addStream(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streams = append(slices.Clip(h.streams), s)
}

func (h *Hub) removeStream(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streams = slices.DeleteFunc(slices.Clone(h.streams), func(other *stream) bool { return other == s })
}

func (h *Hub) attach(b *buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.change(b.ref, func(o *observer) { b.observer, o.buffers = o, append(o.buffers, b) })
}

// detach ends the filling of a buffer, which keeps what it holds.
func (h *Hub) detach(b *buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.change(b.ref, func(o *observer) {
		o.buffers = slices.DeleteFunc(o.buffers, func(other *buffer) bool { return other == b })
	})
}

// change alters a terminal's observer, which watches it for as long as anybody takes its signals.
// It needs the lock.
func (h *Hub) change(ref terminal.Ref, change func(*observer)) {
	o, known := h.observers[ref]
	if !known {
		o = &observer{hub: h}
	}
	o.mu.Lock()
	change(o)
	wanted := len(o.buffers)+len(o.recorders) > 0
	o.mu.Unlock()
	switch {
	case wanted && !known:
		h.observers[ref] = o
		h.terminals.Watch(ref, []flow.Observer{o})
	case known && !wanted:
		delete(h.observers, ref)
		h.terminals.Watch(ref, nil)
	}
}
