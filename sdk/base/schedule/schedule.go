// Package schedule keeps items in the order of the times at which they are due.
package schedule

import (
	"container/heap"
	"iter"
	"math"
	"time"
)

// Never is later than any time.
const Never = time.Duration(math.MaxInt64)

// Slot is the part of an item that says where it stands in a [Queue]. The zero Slot stands in none.
type Slot struct {
	// Order settles which of two items that are due together comes first: the lower.
	Order uint32

	position int32 // in the heap, from 1
	due      time.Duration
}

// Waiting reports whether the item is in a queue.
func (s *Slot) Waiting() bool { return s.position > 0 }

// Due returns the time that was last set.
func (s *Slot) Due() time.Duration { return s.due }

// Queue holds items of any type, each with its [Slot]. Times count from an epoch of the caller's
// choice. The zero Queue is empty.
type Queue[T any] struct{ entries entries[T] }

// Len counts the items.
func (q *Queue[T]) Len() int { return len(q.entries) }

// First returns the item that is due first. The queue must not be empty.
func (q *Queue[T]) First() T { return q.entries[0].item }

// Next returns when the first item is due, or [Never].
func (q *Queue[T]) Next() time.Duration {
	if len(q.entries) == 0 {
		return Never
	}
	return q.entries[0].slot.due
}

// All yields the items and their times, in no order. The queue must not change meanwhile.
func (q *Queue[T]) All() iter.Seq2[T, time.Duration] {
	return func(yield func(T, time.Duration) bool) {
		for _, e := range q.entries {
			more := yield(e.item, e.slot.due)
			if !more {
				return
			}
		}
	}
}

// Set adds an item, or moves it.
func (q *Queue[T]) Set(item T, slot *Slot, due time.Duration) {
	if !slot.Waiting() {
		q.entries = append(q.entries, entry[T]{slot: slot, item: item})
		slot.position = int32(len(q.entries))
	}
	slot.due = due
	heap.Fix(&q.entries, int(slot.position-1))
}

// Remove takes an item out, if it is in.
func (q *Queue[T]) Remove(slot *Slot) {
	if slot.Waiting() {
		heap.Remove(&q.entries, int(slot.position-1))
	}
}

type entry[T any] struct {
	slot *Slot
	item T
}

type entries[T any] []entry[T]

func (h entries[T]) Len() int { return len(h) }

func (h entries[T]) Less(i, j int) bool {
	a, b := h[i].slot, h[j].slot
	return a.due < b.due || (a.due == b.due && a.Order < b.Order)
}

func (h entries[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot.position, h[j].slot.position = int32(i+1), int32(j+1)
}

// Push is never called: Set appends, which spares boxing the entry.
func (h *entries[T]) Push(any) {}

func (h *entries[T]) Pop() any {
	last := len(*h) - 1
	(*h)[last].slot.position = 0
	(*h)[last] = entry[T]{}
	*h = (*h)[:last]
	return nil
}
