package sink

import "iter"

// itemOverhead is added to the size of each item, so that a bound in bytes bounds their count too.
const itemOverhead = 64

// maxSpareEntries is the largest array that an empty backlog keeps: that of a sink which holds its sources.
const maxSpareEntries = 4 * busyBytes / itemOverhead

// entry is an item in the backlog.
type entry struct {
	Item
	serial uint64 // its place among all of the instance's items
	part   uint64 // the part of the state that holds it; 0 until it is saved
}

func (e entry) size() int { return len(e.Address) + len(e.Body) + itemOverhead }

// backlog is what has not been sent yet, oldest first.
type backlog struct {
	round   []entry // being sent, or to be retried
	waiting []entry
	bytes   int     // of waiting
	store   []entry // the whole array of waiting
	items   []Item  // for offer
	pushed  uint64  // the next serial

	ripe     uint64 // the serials below it have waited long enough to be saved
	saved    uint64 // the serials below it are in parts
	lastPart uint64
	shrunk   map[uint64]bool // the parts that have lost an entry since they were last taken
}

func (b *backlog) count() int { return len(b.round) + len(b.waiting) }

func (b *backlog) push(item Item) {
	e := entry{Item: item, serial: b.pushed}
	if len(b.waiting) == cap(b.waiting) {
		b.makeRoom()
	}
	b.waiting = append(b.waiting, e)
	b.bytes += e.size()
	b.pushed++
}

func (b *backlog) pop() entry {
	oldest := b.waiting[0]
	b.waiting[0] = entry{}
	b.waiting = b.waiting[1:]
	b.bytes -= oldest.size()
	if len(b.waiting) == 0 && len(b.store) > maxSpareEntries {
		b.waiting, b.store = nil, nil
	}
	return oldest
}

// makeRoom moves what waits to the front of its array, or to a larger one if it would fill more than half.
func (b *backlog) makeRoom() {
	count := len(b.waiting)
	if 2*count >= len(b.store) {
		b.store = make([]entry, 2*count+16)
	}
	copy(b.store, b.waiting)
	clear(b.store[count:])
	b.waiting = b.store[:count]
}

func (b *backlog) dropOldest() { b.forget(b.pop()) }

// forget notes that an entry has left the backlog.
func (b *backlog) forget(e entry) {
	if e.part == 0 {
		return
	}
	if b.shrunk == nil {
		b.shrunk = map[uint64]bool{}
	}
	b.shrunk[e.part] = true
}

// offer returns the items to send next: the first of the round, which it fills unless there are retries.
func (b *backlog) offer(maxItems int) []Item {
	if len(b.round) == 0 {
		before := b.bytes
		for len(b.waiting) > 0 && len(b.round) < maxItems && before-b.bytes < roundBytes {
			b.round = append(b.round, b.pop())
		}
	}
	b.items = b.items[:0]
	for _, e := range b.round[:min(len(b.round), maxItems)] {
		b.items = append(b.items, e.Item)
	}
	return b.items
}

// from yields the entries from that serial on.
func (b *backlog) from(serial uint64) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for i := range b.round {
			if b.round[i].serial >= serial && !yield(&b.round[i]) {
				return
			}
		}
		firstWaiting := b.pushed - uint64(len(b.waiting))
		for i := max(serial, firstWaiting) - firstWaiting; i < uint64(len(b.waiting)); i++ {
			if !yield(&b.waiting[i]) {
				return
			}
		}
	}
}
