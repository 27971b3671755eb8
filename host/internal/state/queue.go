package state

import (
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// entryOverhead makes a bound in bytes bound the count of entries too.
const entryOverhead = 128

// Entry is signals in a [Queue].
type Entry struct {
	// Label says whose signals they are, in a queue of several terminals.
	Label   string
	Signals value.Batch
	// End is the offset after them. Each value counts one, and so does an entry without any.
	// Epoch and an offset together are never used twice, also not after the log was lost.
	Epoch, End uint64
}

// Start returns the offset of the first value.
func (e Entry) Start() uint64 { return e.End - e.span() }

func (e Entry) span() uint64 { return uint64(max(e.Signals.Len(), 1)) }

// Size is what the entry counts as in a bound.
func (e Entry) Size() int { return len(e.Signals.Packed()) + entryOverhead }

// QueueUser is a capsule in the host that has a queue. The service's goroutine calls it.
type QueueUser interface {
	// UseQueue is called right after New.
	UseQueue(q *Queue)
	// Cut adds what it has appended and trimmed to the service's record.
	Cut(key Key, r *Record)
}

// Queue is signals that wait for one reader: a sink, an import or a follower. Records change it, and the
// reader sees an entry once that is committed. Any goroutine may use it.
type Queue struct {
	epoch uint64

	mu        sync.Mutex
	entries   []Entry
	head      uint64 // all before it has been trimmed
	end       uint64
	committed uint64
	bytes     int
	passed    uint64 // the reader is done with all before it
	unpassed  int    // the size of the rest
	notify    func() // nil without a reader
	holdLimit int
	releases  []func() // of those who wait for the reader
}

func newQueue() *Queue { return &Queue{epoch: rand.Uint64() | 1} }

// Notify has fn called whenever there is more to read, in place of the last one given. It must not block.
// Nil says that there is no reader.
func (q *Queue) Notify(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.notify = fn
	q.release()
}

// HoldForReader calls hold if there is a reader whose backlog has that many bytes, and the function that
// it returns once that is no longer so. Neither may block.
func (q *Queue) HoldForReader(limit int, hold func() (release func())) (hasReader bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.notify != nil && q.unpassed >= limit {
		q.holdLimit, q.releases = limit, append(q.releases, hold())
	}
	return q.notify != nil
}

func (q *Queue) release() {
	if q.notify != nil && q.unpassed >= q.holdLimit {
		return
	}
	for _, release := range q.releases {
		release()
	}
	q.releases = nil
}

// Committed returns the offset up to which the reader may read.
func (q *Queue) Committed() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.committed
}

// Extent returns the offsets of the first signal and after the last, committed or not, and their size.
func (q *Queue) Extent() (head, end uint64, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.head, q.end, q.bytes
}

// Read returns the committed entries from an offset on, until they have enough bytes.
func (q *Queue) Read(offset uint64, enough int) (entries []Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	offset = max(offset, q.head)
	for _, e := range q.entries[q.search(offset):] {
		if e.End > q.committed || enough <= 0 {
			break
		}
		entries = append(entries, e.from(offset))
		enough -= e.Size()
	}
	return entries
}

// search returns the index of the first entry that ends after the offset.
func (q *Queue) search(offset uint64) int {
	return sort.Search(len(q.entries), func(i int) bool { return q.entries[i].End > offset })
}

// from leaves out the values before an offset.
func (e Entry) from(offset uint64) Entry {
	at := e.Start()
	if offset <= at {
		return e
	}
	var rest value.Batch
	var queued int64
	for s := range e.Signals.Borrowed() {
		if at >= offset {
			if s.Time != queued {
				queued = s.Time
				rest.SetTime(queued)
			}
			rest.AppendSignal(s)
		}
		if s.Lost == 0 {
			at++
		}
	}
	e.Signals = rest
	return e
}

// Pass says that the reader is done with all before the offset, ahead of the record that trims it.
func (q *Queue) Pass(offset uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pass(offset)
}

// Rewind is for a new reader, which begins where the records have trimmed to.
func (q *Queue) Rewind() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.passed, q.unpassed = q.head, q.bytes
}

func (q *Queue) pass(offset uint64) {
	if offset <= q.passed {
		return
	}
	for _, e := range q.entries[q.search(q.passed):q.search(offset)] {
		q.unpassed -= e.Size()
	}
	q.passed = offset
	q.release()
}

// Backlog is what the reader of a queue is not done with.
type Backlog struct {
	Signals uint64
	Bytes   int
}

// Backlog includes what is not yet committed.
func (q *Queue) Backlog() Backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Backlog{Signals: q.end - min(q.passed, q.end), Bytes: q.unpassed}
}

// Age returns for how long the oldest signal of the backlog has been in it.
func (q *Queue) Age() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := q.search(q.passed)
	if first == len(q.entries) {
		return 0
	}
	for s := range q.entries[first].from(q.passed).Signals.Borrowed() {
		return max(time.Since(time.Unix(0, s.Time)), 0)
	}
	return 0
}

// Newest returns the offset from which the backlog has fewer bytes than that, or only one entry.
func (q *Queue) Newest(bytes int) (offset uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.newest(bytes)
}

func (q *Queue) newest(bytes int) (offset uint64) {
	offset = q.passed
	left := q.unpassed
	for i := q.search(q.passed); left >= bytes && i < len(q.entries)-1; i++ {
		left -= q.entries[i].Size()
		offset = q.entries[i].End
	}
	return offset
}

// Find returns the offset after the last entry that a reader at this position has had.
func (q *Queue) Find(epoch, offset uint64) (after uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range slices.Backward(q.entries[:q.search(offset)]) {
		if e.Epoch == epoch {
			return e.End
		}
	}
	return q.head
}

// Shed keeps a backlog within that many bytes. It turns its oldest committed entries from an offset on
// into one gap for each label, and returns how many values they had. The file keeps them until it is
// written anew, which does no harm.
func (q *Queue) Shed(from uint64, limit int) (values int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.unpassed <= limit {
		return 0
	}
	before, first := q.bytes, q.search(max(from, q.passed))
	last := first
	for excess := q.unpassed - limit*7/8; excess > 0 && last < len(q.entries) && q.entries[last].End <= q.committed; last++ {
		excess -= q.entries[last].Size()
	}
	if first >= last {
		return 0
	}
	var labels []string
	lost := map[string]value.Gap{}
	for _, e := range q.entries[first:last] {
		if _, known := lost[e.Label]; !known {
			labels = append(labels, e.Label)
		}
		lost[e.Label] = lost[e.Label].Plus(e.Signals.Gap()).Plus(value.Gap{Count: uint64(e.Signals.Len())})
		values += e.Signals.Len()
		q.bytes -= e.Size()
	}
	newest := q.entries[last-1]
	gaps := make([]Entry, len(labels))
	for i, label := range labels {
		gaps[i] = Entry{Label: label, Epoch: newest.Epoch, End: newest.End - uint64(len(labels)-1-i)}
		gaps[i].Signals.AddGap(lost[label])
		q.bytes += gaps[i].Size()
	}
	q.unpassed += q.bytes - before
	q.entries = slices.Replace(q.entries, first, last, gaps...)
	return values
}

// add gives a new entry its place. One from the file has that already.
func (q *Queue) add(e Entry) Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.End == 0 {
		e.Epoch, e.End = q.epoch, q.end+e.span()
	}
	q.entries = append(q.entries, e)
	q.end = e.End
	q.bytes += e.Size()
	if e.End > q.passed {
		q.unpassed += e.Size()
	}
	return e
}

func (q *Queue) trim(offset uint64) (changed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if offset <= q.head {
		return false
	}
	q.pass(offset)
	count := q.search(offset)
	for _, e := range q.entries[:count] {
		q.bytes -= e.Size()
	}
	clear(q.entries[:count])
	q.entries = q.entries[count:]
	q.head, q.end = offset, max(q.end, offset)
	return true
}

// commit lets the reader have all up to the offset.
func (q *Queue) commit(offset uint64) {
	q.mu.Lock()
	q.committed = max(q.committed, offset)
	notify := q.notify
	q.mu.Unlock()
	if notify != nil {
		notify()
	}
}

func (q *Queue) list() (head uint64, entries []Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.head, slices.Clone(q.entries)
}
