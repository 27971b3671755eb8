package tap

import (
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// source is a tapped terminal's observer. It gives a signal one time, and copies it to each module's
// buffer. The service's goroutine calls it, and never waits for more than the lock.
type source struct {
	hub *Hub

	mu        sync.Mutex // also guards the buffers and the recorders
	buffers   []*buffer
	recorders []*recorder
	clock     floodClock
}

func (s *source) Observe(v value.Value) {
	s.mu.Lock()
	now := s.clock.read()
	for _, b := range s.buffers {
		b.add(now, v)
	}
	for _, r := range s.recorders {
		r.add(now, v)
	}
	s.mu.Unlock()
}

func (s *source) ObserveBatch(batch value.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().UnixNano() // Under the lock, so that a new tap is preceded by all that is stamped before it.
	s.clock.expire()             // A later signal must not get an earlier time.
	tooLarge := batch.Len()
	for piece := range wire.Split(batch.WithoutWaited()) {
		tooLarge -= piece.Len()
		for _, b := range s.buffers {
			b.addBatch(now, piece)
		}
		for _, r := range s.recorders {
			r.addBatch(now, piece)
		}
	}
	if tooLarge > 0 {
		s.hub.dropped.Add(uint64(tooLarge * len(s.buffers)))
	}
}
