package broker

import (
	"sync"

	"github.com/sighost/sighost/sdk/x/wake"
)

const (
	// bufferLimit bounds what waits for one capsule, or for the broker, in bytes.
	bufferLimit = 16 << 20
	// itemOverhead is added to the size of each item, so that bufferLimit bounds their count too.
	itemOverhead = 64
)

// Queue passes items, in bulk, to one goroutine from others that must never wait.
type Queue[T any] struct {
	ready wake.Bell

	mu      sync.Mutex
	items   []T
	bytes   int
	refused uint64
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{ready: wake.New()} }

// Put adds an item of that many bytes, unless the queue is full.
func (q *Queue[T]) Put(item T, size int) (accepted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes >= bufferLimit {
		q.refused++
		return false
	}
	q.items, q.bytes = append(q.items, item), q.bytes+size+itemOverhead
	q.ready.Ring()
	return true
}

// Ready receives once there may be something to take.
func (q *Queue[T]) Ready() <-chan struct{} { return q.ready }

// Take empties the queue. What was refused came after all of the items.
func (q *Queue[T]) Take() (items []T, refused uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, refused = q.items, q.refused
	q.items, q.bytes, q.refused = nil, 0, 0
	return items, refused
}
