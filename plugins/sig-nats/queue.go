package main

import (
	"sync"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

// queue passes frames, in bulk, to the goroutine that publishes them from others that must never wait.
type queue struct {
	ready wake.Bell

	mu     sync.Mutex
	frames []outgoing
	bytes  int
}

type outgoing struct {
	export *export
	frame  frame
}

// put adds a frame, unless the queue is full.
func (q *queue) put(o outgoing) (accepted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes >= broker.BufferLimit {
		return false
	}
	q.frames = append(q.frames, o)
	q.bytes += headerSize + len(o.frame.signals.Packed()) + broker.MessageOverhead
	q.ready.Ring()
	return true
}

func (q *queue) take() []outgoing {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.frames
	q.frames, q.bytes = nil, 0
	return taken
}
