package main

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

// trayBytes is about the most that is emitted in one turn of the service.
const trayBytes = 256 << 10

type delivery struct {
	jetstream.Msg
	meta *jetstream.MsgMetadata // nil if the message is none of a stream
}

// tray passes messages, in bulk, from the library's goroutine to a reading's.
type tray struct {
	filled, emptied wake.Bell

	mu       sync.Mutex
	messages []delivery
	bytes    int
}

func newTray() *tray { return &tray{filled: wake.New(), emptied: wake.New()} }

// put waits while the tray is full, so that the library asks the server for no more.
func (t *tray) put(ctx context.Context, m jetstream.Msg) {
	meta, _ := m.Metadata()
	t.mu.Lock()
	t.messages = append(t.messages, delivery{m, meta})
	t.bytes += len(m.Subject()) + len(m.Data()) + broker.MessageOverhead
	isFirst, isFull := len(t.messages) == 1, t.bytes >= trayBytes
	t.mu.Unlock()
	if isFirst {
		t.filled.Ring()
	}
	if isFull {
		select {
		case <-t.emptied:
		case <-ctx.Done():
		}
	}
}

func (t *tray) take() []delivery {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytes >= trayBytes {
		t.emptied.Ring()
	}
	taken := t.messages
	t.messages, t.bytes = make([]delivery, 0, len(taken)), 0
	return taken
}
