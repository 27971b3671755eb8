package client

import (
	"context"
	"sync"

	"github.com/sighost/sighost/sdk/x/wake"
)

// queue lies between a connection's reader, which never waits, and a subscription's consumer.
type queue struct {
	maxSignals, maxBytes int
	arrived              wake.Bell

	mu      sync.Mutex
	waiting []Event
	bytes   int
	err     error

	lent []Event // with the consumer
}

func newQueue(maxSignals, maxBytes int) *queue {
	return &queue{maxSignals: maxSignals, maxBytes: maxBytes, arrived: wake.New()}
}

// push copies events to the end, and counts the signals that find no room.
func (q *queue) push(events []Event) {
	q.mu.Lock()
	for i := range events {
		switch event := &events[i]; {
		case event.Gap != NoGap:
			q.addGap(event.Gap, event.Count)
		case len(q.waiting) >= q.maxSignals || q.bytes >= q.maxBytes:
			q.addGap(Overflow, 1)
		default:
			q.waiting = append(q.waiting, *event)
			q.bytes += event.Value.Size()
		}
	}
	q.mu.Unlock()
	q.arrived.Ring()
}

// addGap keeps one gap of each kind between two signals, so gaps cannot outgrow the bound.
func (q *queue) addGap(gap Gap, count uint64) {
	for i := len(q.waiting) - 1; i >= 0 && q.waiting[i].Gap != NoGap; i-- {
		if q.waiting[i].Gap == gap {
			q.waiting[i].Count += count
			return
		}
	}
	q.waiting = append(q.waiting, Event{Gap: gap, Count: count})
}

// fail makes err follow the events that are waiting.
func (q *queue) fail(err error) {
	q.mu.Lock()
	q.err = err
	q.mu.Unlock()
	q.arrived.Ring()
}

func (q *queue) read() Reading {
	q.mu.Lock()
	defer q.mu.Unlock()
	fill := max(float64(len(q.waiting))/float64(q.maxSignals), float64(q.bytes)/float64(q.maxBytes))
	return Reading{Backlog: len(q.waiting), Fill: fill}
}

func (q *queue) next(ctx context.Context) ([]Event, error) {
	clear(q.lent)
	q.lent = q.lent[:0]
	for ctx.Err() == nil {
		q.mu.Lock()
		q.lent, q.waiting, q.bytes = q.waiting, q.lent, 0
		err := q.err
		q.mu.Unlock()
		if len(q.lent) > 0 {
			return q.lent, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-q.arrived:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}
