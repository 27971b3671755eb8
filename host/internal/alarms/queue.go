package alarms

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

type item interface {
	stored() value.Value
	size() int
}

// queue holds items in order, each with an offset that only grows. Each is a part of the list's table.
type queue[T item] struct {
	table string
	first int64 // the offset of items[0]
	items []T
	bytes int
	// The table has the offsets from storedFirst to before storedEnd.
	storedFirst, storedEnd int64
}

func (q *queue[T]) end() int64 { return q.first + int64(len(q.items)) }

func (q *queue[T]) push(next T) {
	q.items = append(q.items, next)
	q.bytes += next.size()
}

func (q *queue[T]) pop() T {
	oldest := q.items[0]
	clear(q.items[:1])
	q.items = q.items[1:]
	q.first++
	q.bytes -= oldest.size()
	return oldest
}

// from returns the items from an offset on, and how many before them are no longer held.
func (q *queue[T]) from(offset int64) (items []T, missed int64) {
	start := min(max(offset, q.first), q.end())
	return q.items[start-q.first:], max(start-offset, 0)
}

// appendChanges brings the table up to date. What has come and gone since the last call is never written.
func (q *queue[T]) appendChanges(parts []capsule.Part) []capsule.Part {
	for offset := q.storedFirst; offset < min(q.first, q.storedEnd); offset++ {
		parts = append(parts, capsule.Part{Name: numbered(q.table, offset), Gone: true})
	}
	for offset := max(q.first, q.storedEnd); offset < q.end(); offset++ {
		parts = append(parts, capsule.Part{Name: numbered(q.table, offset), Value: q.items[offset-q.first].stored()})
	}
	q.storedFirst, q.storedEnd = q.first, q.end()
	return parts
}

// beginAt sets the offset of the next item, unless there are items already.
func (q *queue[T]) beginAt(offset int64) {
	if len(q.items) == 0 {
		q.first, q.storedFirst, q.storedEnd = offset, offset, offset
	}
}

// restore takes the stored items in their order.
func (q *queue[T]) restore(offset int64, next T) {
	q.beginAt(offset)
	q.push(next)
	q.storedEnd = q.end()
}
