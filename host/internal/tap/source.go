package tap

import (
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// source is a tapped terminal's observer. It gives a signal one time, and copies it to each module's
// buffer. The service's goroutine calls it, and never waits for more than the lock.
type source struct {
	hub *Hub

	mu      sync.Mutex // also guards the buffers
	buffers []*buffer
	clock   floodClock
}

func (s *source) Observe(v value.Value) {
	s.mu.Lock()
	now := s.clock.read()
	for _, b := range s.buffers {
		b.add(now, v)
	}
	s.mu.Unlock()
}

func (s *source) ObserveBatch(batch value.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().UnixNano() // Under the lock, so that a new tap is preceded by all that is stamped before it.
	s.clock.expire()             // A later signal must not get an earlier time.
	tooLarge := batch.Len()
	for piece := range wire.Split(batch) {
		tooLarge -= piece.Len()
		for _, b := range s.buffers {
			b.addBatch(now, piece)
		}
	}
	if tooLarge > 0 {
		s.hub.dropped.Add(uint64(tooLarge * len(s.buffers)))
	}
}

func (s *source) attach(b *buffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.source = s
	s.buffers = append(s.buffers, b)
}

// detach returns how many buffers are left.
func (s *source) detach(b *buffer) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers = slices.DeleteFunc(s.buffers, func(other *buffer) bool { return other == b })
	return len(s.buffers)
}
