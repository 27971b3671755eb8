package main

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

// maxAhead is how far past the next index a poll may wait. It bounds a topic's promises.
const maxAhead = 1000

// topic is the buffer of one terminal, and the polls that wait on it.
type topic struct {
	settings *settings
	lost     *atomic.Uint64
	epoch    int64

	mu       sync.Mutex
	ring     *recent.Ring
	pins     pins
	promises []*promise // by index
}

// promise is an index that is asked for, or named by a redirect, before its signal has come.
type promise struct {
	index    int64
	pinUntil time.Time
	settled  chan struct{}
	// message is the first at or after index, or nil if there was none yet. It is kept here because a
	// burst may push it out of the buffer before any poll has woken.
	message *message
}

// outcome is the answer to a poll: a message, or else a promise, or else a redirect.
type outcome struct {
	message  *message
	newest   int64
	promise  *promise
	redirect int64
}

// state is the answer to State.
type state struct {
	First    *int64 `json:"first"`
	Last     *int64 `json:"last"`
	Next     int64  `json:"next"`
	Capacity int    `json:"capacity"`
	Epoch    int64  `json:"epoch"`
	Time     int64  `json:"t"`
}

func newTopic(s *settings, lost *atomic.Uint64) *topic {
	ring := recent.New(s.buffer)
	return &topic{settings: s, lost: lost, epoch: ring.Epoch(), ring: ring, pins: pins{maxBytes: s.buffer.Bytes}}
}

// Signals implements module.Sink.
func (t *topic) Signals(batch value.Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lost.Add(batch.Lost())
	for signal := range batch.Borrowed() {
		index, kept := t.ring.Add(signal)
		if !kept && signal.Lost == 0 {
			t.lost.Add(1)
		} else if kept && len(t.promises) > 0 && t.promises[0].index <= index {
			t.settle(&message{Entry: t.ring.At(t.ring.Len() - 1)})
		}
	}
	t.settle(nil)
}

// settle ends the promises of all indices that have been taken.
func (t *topic) settle(with *message) {
	count := 0
	for ; count < len(t.promises) && t.promises[count].index < t.ring.Next(); count++ {
		p := t.promises[count]
		if p.message = with; with != nil && time.Now().Before(p.pinUntil) {
			t.pins.set(pin{p.index, with, p.pinUntil})
		}
		close(p.settled)
	}
	t.promises = slices.Delete(t.promises, 0, count)
}

// poll looks for an index. found is the message of its settled promise, if the caller has waited.
func (t *topic) poll(index int64, found *message) (outcome, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if next := t.ring.Next(); index > next+maxAhead {
		return outcome{}, fault.New(fault.BadRequest, "the index %d is far ahead of the next one, %d; ask for Next", index, next)
	} else if index >= next {
		return outcome{promise: t.promise(index)}, nil
	}
	if found == nil {
		found = t.pins.get(index)
	}
	if found == nil && (index >= t.ring.Floor() || t.settings.expired == toOldest) {
		found = t.from(index)
	}
	if found == nil || found.Index != index {
		return t.redirect(found), nil
	}
	return outcome{message: found, newest: t.newest()}, nil
}

// next redirects past the newest message.
func (t *topic) next() outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.redirect(nil)
}

// last redirects to the newest message.
func (t *topic) last() outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.redirect(t.from(t.newest()))
}

func (t *topic) state() state {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := state{Next: t.ring.Next(), Capacity: t.settings.buffer.Signals, Epoch: t.epoch, Time: time.Now().UnixMilli()}
	if t.ring.Len() > 0 {
		s.First, s.Last = new(t.ring.At(0).Index), new(t.newest())
	}
	return s
}

// redirect names a message, or the next index if it is nil, and keeps that fetchable for pinTime.
func (t *topic) redirect(to *message) outcome {
	until := time.Now().Add(pinTime)
	if to == nil {
		t.promise(t.ring.Next()).pinUntil = until
		return outcome{redirect: t.ring.Next()}
	}
	t.pins.set(pin{to.Index, to, until})
	return outcome{redirect: to.Index}
}

func (t *topic) promise(index int64) *promise {
	position, found := slices.BinarySearchFunc(t.promises, index, func(p *promise, index int64) int { return cmp.Compare(p.index, index) })
	if !found {
		t.promises = slices.Insert(t.promises, position, &promise{index: index, settled: make(chan struct{})})
	}
	return t.promises[position]
}

// from returns the first buffered message at or after index, or nil.
func (t *topic) from(index int64) *message {
	for entry := range t.ring.From(index) {
		return &message{Entry: entry}
	}
	return nil
}

// newest returns the highest buffered index, or 0.
func (t *topic) newest() int64 {
	if t.ring.Len() == 0 {
		return 0
	}
	return t.ring.At(t.ring.Len() - 1).Index
}
