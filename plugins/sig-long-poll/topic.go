package main

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

// maxAhead is how far past the next index a poll may wait. It bounds a topic's promises.
const maxAhead = 1000

var errGone = fault.New(fault.NotFound, "the terminal has been deleted")

// topic is the buffer of one terminal, and the polls that wait on it.
type topic struct {
	settings *settings
	lost     *atomic.Uint64
	epoch    int64
	// closed is closed with the topic, under mu.
	closed chan struct{}

	mu       sync.Mutex
	account  *budget.Account
	ring     *recent.Ring
	encoded  messageCache
	pins     pins
	promises []*promise // by index
	// exactFrom is the index after the newest signal that follows a loss which indices do not count.
	exactFrom int64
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

func (p *promise) isSettled() bool { return wake.Closed(p.settled) }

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
	t := &topic{
		settings: s, lost: lost, epoch: ring.Epoch(), closed: make(chan struct{}),
		ring: ring, pins: pins{maxBytes: s.buffer.Bytes}, exactFrom: ring.Epoch(),
	}
	t.account = s.memory.Open(t.shrink)
	return t
}

// unlock ends a change under mu. It notes the topic's size, and holds the module to its budget.
func (t *topic) unlock() {
	t.noteSize()
	t.mu.Unlock()
	t.settings.memory.Enforce()
}

func (t *topic) noteSize() {
	if !t.isClosed() {
		t.account.Set(t.ring.Memory() + t.encoded.bytes + t.pins.bytes)
	}
}

// shrink leaves at least half of maxBytes to the signals themselves.
func (t *topic) shrink(maxBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pins.trim(maxPins, maxBytes/4)
	t.encoded.trim(0, maxBytes/4)
	t.ring.Shrink(maxBytes - t.pins.bytes - t.encoded.bytes)
	t.encoded.trim(t.ring.Floor(), math.MaxInt)
	t.noteSize()
}

// close ends the polls that wait, and gives the topic's memory back. It may be called again.
func (t *topic) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isClosed() {
		close(t.closed)
		t.account.Close()
	}
}

func (t *topic) isClosed() bool { return wake.Closed(t.closed) }

// Signals implements module.Sink.
func (t *topic) Signals(batch value.Batch) {
	t.mu.Lock()
	defer t.unlock()
	if t.isClosed() {
		return // These are from a new terminal of the same name.
	}
	t.lost.Add(batch.Lost())
	for signal := range batch.Borrowed() {
		t.add(signal)
	}
	t.settle(nil)
	t.encoded.trim(t.ring.Floor(), math.MaxInt)
}

func (t *topic) add(signal value.Signal) {
	index, kept := t.ring.Add(signal)
	if !kept {
		if signal.Lost == 0 {
			t.lost.Add(1)
		}
		return
	}
	if followsUncountedLoss(t.ring.At(t.ring.Len() - 1)) {
		t.exactFrom = index + 1
	}
	if len(t.promises) > 0 && t.promises[0].index <= index {
		t.settle(t.from(index))
	}
}

func followsUncountedLoss(entry recent.Entry) bool { return entry.Inexact || entry.Unindexed > 0 }

// settle ends the promises of all indices that have been taken.
func (t *topic) settle(with *message) {
	count := 0
	for ; count < len(t.promises) && t.promises[count].index < t.ring.Next(); count++ {
		p := t.promises[count]
		p.message = with
		if with != nil && time.Now().Before(p.pinUntil) {
			t.pins.set(pin{p.index, with, p.pinUntil})
		}
		close(p.settled)
	}
	t.promises = slices.Delete(t.promises, 0, count)
}

// poll looks for an index. found is the message of its settled promise, if the caller has waited.
func (t *topic) poll(index int64, found *message) (outcome, error) {
	t.mu.Lock()
	defer t.unlock()
	next := t.ring.Next()
	if index > next+maxAhead {
		return outcome{}, fault.New(fault.BadRequest, "the index %d is far ahead of the next one, %d; ask for Next", index, next)
	}
	if index >= next {
		return outcome{promise: t.promise(index)}, nil
	}
	if found == nil {
		found = t.pins.get(index)
	}
	if found == nil && (index >= t.ring.Floor() || t.settings.expired == toOldest) {
		found = t.from(index)
	}
	if found == nil || found.index != index {
		return t.redirect(found), nil
	}
	return outcome{message: found, newest: t.newest()}, nil
}

// next redirects past the newest message.
func (t *topic) next() outcome {
	t.mu.Lock()
	defer t.unlock()
	return t.redirect(nil)
}

// last redirects to the newest message.
func (t *topic) last() outcome {
	t.mu.Lock()
	defer t.unlock()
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
	t.pins.set(pin{to.index, to, until})
	return outcome{redirect: to.index}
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
	position := t.ring.Search(index)
	if position == t.ring.Len() {
		return nil
	}
	entry := t.ring.At(position)
	m := t.encoded.get(entry.Index)
	if m == nil {
		m = newMessage(entry, t.exactFromBefore(position))
		t.encoded.add(m)
	}
	return m
}

// exactFromBefore returns what exactFrom was just before the buffered signal at a position came.
func (t *topic) exactFromBefore(position int) int64 {
	if t.exactFrom <= t.ring.At(position).Index {
		return t.exactFrom
	}
	for earlier := position - 1; earlier >= 0; earlier-- {
		entry := t.ring.At(earlier)
		if followsUncountedLoss(entry) {
			return entry.Index + 1
		}
	}
	return t.ring.ExactFrom()
}

// newest returns the highest buffered index, or 0.
func (t *topic) newest() int64 {
	if t.ring.Len() == 0 {
		return 0
	}
	return t.ring.At(t.ring.Len() - 1).Index
}
