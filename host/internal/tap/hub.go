// Package tap carries the signals of watched terminals to modules. Each terminal crosses once for
// each module, and a module that is slow gets counted gaps, never a say in a service's pace.
package tap

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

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
}

// Hub holds the taps of all modules. Locks are taken in this order: a stream's registry, the hub,
// those of [Terminals], a source's, a stream's list of ready buffers.
type Hub struct {
	terminals Terminals
	dropped   atomic.Uint64

	mu      sync.Mutex
	sources map[terminal.Ref]*source
	streams []*stream // replaced, never changed
}

// NewHub returns a hub without taps.
func NewHub(terminals Terminals) *Hub {
	h := &Hub{terminals: terminals, sources: map[terminal.Ref]*source{}}
	terminals.OnStart(h.offer)
	return h
}

// Tapped counts the terminals that are tapped now.
func (h *Hub) Tapped() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sources)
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
}

// offer runs in a service's start, and never waits for a module.
func (h *Hub) offer(terminals iter.Seq[terminal.Ref]) {
	for _, s := range h.openStreams() {
		s.offer(terminals)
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
	if s := h.sources[b.ref]; s != nil {
		s.attach(b)
		return
	}
	s := &source{hub: h}
	s.attach(b)
	h.sources[b.ref] = s
	h.terminals.Watch(b.ref, []flow.Observer{s})
}

// detach ends the filling of a buffer, which keeps what it holds.
func (h *Hub) detach(b *buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := b.source.detach(b)
	if left == 0 {
		delete(h.sources, b.ref)
		h.terminals.Watch(b.ref, nil)
	}
}
