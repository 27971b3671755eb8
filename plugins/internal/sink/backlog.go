package sink

import "iter"

// itemOverhead is added to the size of each item, so that a bound in bytes bounds their count too.
const itemOverhead = 64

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
	bytes   int    // of waiting
	pushed  uint64 // the next serial

	ripe     uint64 // the serials below it have waited long enough to be saved
	saved    uint64 // the serials below it are in parts
	lastPart uint64
	shrunk   map[uint64]bool // the parts that have lost an entry since they were last taken
}

func (b *backlog) count() int { return len(b.round) + len(b.waiting) }

func (b *backlog) push(item Item) {
	e := entry{Item: item, serial: b.pushed}
	b.waiting = append(b.waiting, e)
	b.bytes += e.size()
	b.pushed++
}

func (b *backlog) pop() entry {
	oldest := b.waiting[0]
	b.waiting[0] = entry{}
	b.waiting = b.waiting[1:]
	b.bytes -= oldest.size()
	if len(b.waiting) == 0 && cap(b.waiting) > roundBytes/itemOverhead {
		b.waiting = nil
	}
	return oldest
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
	items := make([]Item, min(len(b.round), maxItems))
	for i := range items {
		items[i] = b.round[i].Item
	}
	return items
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
