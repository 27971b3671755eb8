package tap

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wake"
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
	matched  []*pb.WatchEvent // to be sent before any signal of their taps

	// Owned by the pump.
	turns   []*buffer
	watches map[uint64]*buffer
	out     sender
}

// Serve answers a module's watches and sends their signals, until the module ends the stream.
// It sends whatever has gathered as soon as the last send is done: a lone signal leaves at once,
// and a flood batches itself.
func (h *Hub) Serve(to pb.Host_WatchServer) error {
	s := &stream{hub: h, wake: wake.New(), buffers: map[terminal.Ref]*buffer{}, watches: map[uint64]*buffer{}, out: sender{to: to}}
	defer s.closeAll()

	var receiveErr error
	requests := make(chan *pb.WatchRequest, 64)
	go func() {
		defer close(requests)
		for {
			var request *pb.WatchRequest
			if request, receiveErr = to.Recv(); receiveErr != nil {
				return
			}
			select {
			case requests <- request:
			case <-to.Context().Done():
			}
		}
	}()

	for s.out.err == nil {
		select {
		case <-s.wake:
			s.takeTurns()
		case request, open := <-requests:
			if !open {
				if errors.Is(receiveErr, io.EOF) {
					return nil
				}
				return receiveErr
			}
			s.handle(request)
		}
		s.out.flush()
	}
	return s.out.err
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
	s.sendMatched()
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
