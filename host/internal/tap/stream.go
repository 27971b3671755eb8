package tap

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/terminal"
)

// stream is one module's taps. The goroutine in Serve is its pump.
type stream struct {
	hub  *Hub
	wake wake.Bell
	lent atomic.Int64

	mu    sync.Mutex
	ready []*buffer

	// registry is never held over a send, because a starting service may need it.
	registry sync.Mutex
	buffers  map[terminal.Ref]*buffer // nil once the stream has ended
	lastID   uint64
	matchers map[uint64]*matcher // by watch
	changes  []terminalChange

	// Owned by the pump.
	turns   []*buffer
	watches map[uint64]terminal.Ref
	greeted bool // the first request has come
	out     sender
}

// terminalChange tells the module that a terminal has come or gone. Only one of its fields is set.
type terminalChange struct {
	matched *pb.WatchEvent
	retired *buffer
}

// Serve answers a module's watches and sends their signals, until the module ends the stream.
// It sends whatever has gathered as soon as the last send is done: a lone signal leaves at once,
// and a flood batches itself.
func (h *Hub) Serve(to pb.Host_WatchServer) error {
	s := &stream{
		hub: h, wake: wake.New(), out: sender{to: to},
		buffers: map[terminal.Ref]*buffer{}, matchers: map[uint64]*matcher{}, watches: map[uint64]terminal.Ref{},
	}
	h.addStream(s)
	defer s.closeAll()

	requests := make(chan *pb.WatchRequest, 64)
	var receiveErr error // set before requests is closed
	go func() {
		defer close(requests)
		receiveErr = receive(to, requests)
	}()

	for s.out.err == nil {
		select {
		case <-s.wake:
			s.takeTurns()
		case request, open := <-requests:
			if !open {
				return receiveErr
			}
			s.handle(request)
		}
		s.out.flush()
	}
	return s.out.err
}

// receive returns nil when the module closes its side of the stream.
func receive(from pb.Host_WatchServer, requests chan<- *pb.WatchRequest) error {
	for {
		request, err := from.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case requests <- request:
		case <-from.Context().Done():
		}
	}
}

// notify queues a change. The caller holds the registry lock.
func (s *stream) notify(n terminalChange) {
	s.changes = append(s.changes, n)
	s.wake.Ring()
}

// sendChanges must come before the signals of any buffer that was made since it last ran.
func (s *stream) sendChanges() {
	s.registry.Lock()
	changes := s.changes
	s.changes = nil
	s.registry.Unlock()
	for _, n := range changes {
		if n.matched != nil {
			s.out.add(n.matched)
			continue
		}
		s.out.addRuns(n.retired, n.retired.takeAll()...)
		if s.out.knowsGone {
			s.out.add(&pb.WatchEvent{Tap: n.retired.id, Gone: true})
		}
	}
}

func (s *stream) markReady(b *buffer) {
	s.mu.Lock()
	s.ready = append(s.ready, b)
	s.mu.Unlock()
	s.wake.Ring()
}

// takeTurns sends one run of each terminal that has any.
func (s *stream) takeTurns() {
	s.mu.Lock()
	s.turns, s.ready = s.ready, s.turns[:0]
	s.mu.Unlock()
	s.sendChanges()
	for _, b := range s.turns {
		run, found, more := b.takeTurn()
		if found {
			s.out.addRuns(b, run)
		}
		if more {
			s.markReady(b)
		}
	}
	clear(s.turns)
}
