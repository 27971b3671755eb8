package tap

import (
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// observer watches a tapped terminal. It gives a signal one time, and copies it to each module's
// buffer. The service's goroutine calls it, and never waits for more than the lock.
type observer struct {
	hub *Hub

	mu        sync.Mutex // also guards the buffers and the recorders
	buffers   []*buffer
	recorders []*recorder
}

func (o *observer) Observe(v value.Value) {
	o.mu.Lock()
	now := time.Now().UnixNano()
	for _, b := range o.buffers {
		b.add(now, v)
	}
	for _, r := range o.recorders {
		r.add(now, v)
	}
	o.mu.Unlock()
}

func (o *observer) ObserveBatch(batch value.Batch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now().UnixNano() // Under the lock, so that a new tap is preceded by all that is stamped before it.
	tooLarge := batch.Len()
	for piece := range wire.Split(batch.WithoutWaited()) {
		tooLarge -= piece.Len()
		for _, b := range o.buffers {
			b.addBatch(now, piece)
		}
		for _, r := range o.recorders {
			r.addBatch(now, piece)
		}
	}
	if tooLarge > 0 {
		o.hub.dropped.Add(uint64(tooLarge * len(o.buffers)))
	}
}
