package wire

import "sync"

// Backlog holds the messages that one goroutine has read from a stream until another handles them.
// The reader bounds it.
type Backlog[T any] struct {
	mu       sync.Mutex
	changed  sync.Cond
	messages []*T
	err      error
}

// NewBacklog returns an empty one.
func NewBacklog[T any]() *Backlog[T] {
	b := &Backlog[T]{}
	b.changed.L = &b.mu
	return b
}

// Put adds a message, and never blocks.
func (b *Backlog[T]) Put(message *T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append(b.messages, message)
	b.changed.Signal()
}

// End gives the error that Next returns after the last message.
func (b *Backlog[T]) End(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = err
	b.changed.Signal()
}

// Next waits for the oldest message, or the end.
func (b *Backlog[T]) Next() (*T, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.messages) == 0 && b.err == nil {
		b.changed.Wait()
	}
	if len(b.messages) == 0 {
		return nil, b.err
	}
	message := b.messages[0]
	b.messages[0] = nil
	b.messages = b.messages[1:]
	return message, nil
}
