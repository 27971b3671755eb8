package store

import (
	"cmp"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// chunkBytes is the size at which a chunk is closed.
	chunkBytes = 256 << 10
	// floodBytes is the size from which a batch is kept as it is, with times finer than needed.
	floodBytes = 16 << 10
	// hurryBytes is how much may arrive before a commit begins without waiting for its time.
	hurryBytes = 8 << 20
)

// Series is the history of one terminal. Its older records are sealed in segments. The newer ones
// are its head, which is in memory and in the journal. The store's mutex guards all but the names.
type Series struct {
	store *Store
	ref   terminal.Ref
	name  string
	// keep is the age at which its signals are deleted.
	keep int64

	// sealed is replaced by the writer after a commit.
	sealed sealedState

	// head has the records from sealed.end on. The first saved chunks are in the journal, from the row
	// firstEntry on. Append changes only the last chunk, and only while it is open.
	head       []chunk
	saved      int
	firstEntry int64
	open       bool
	held       int // the size of head

	progress
	// pending is a gap after the head that may still grow. Its count is 0 if there is none.
	pending Gap
}

// progress is what a series must remember about its newest record.
type progress struct {
	// lastTime is that of the newest signal, or 0.
	lastTime int64
	// lastRun is the newest run whose outage is among the records.
	lastRun int64
}

// sealedState is a row of the table of terminals.
type sealedState struct {
	id  int64 // 0 until there is a row
	end int64 // the position after the last sealed record
	progress
	signals, bytes, keys int64
	// ownTimes says that a sealed signal has had one. All segments from then on are stored by own time.
	ownTimes bool
}

// Append records a terminal's signals, which end at a position of the host's log. It never waits for
// the disk. The host bounds what is not yet confirmed, and so what waits in memory.
func (s *Store) Append(ref terminal.Ref, batch value.Batch, reached Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Received.Add(uint64(batch.Len()))
	now := s.now()
	if s.isInOutage() {
		for first := range batch.Borrowed() {
			s.endOutage(cmp.Or(first.Time/nanosPerMilli, now))
			break
		}
	}
	series := s.seriesOf(ref.With(""))
	if series.lastRun < s.runs.current() {
		series.placePending()
		for _, gap := range s.runs.outages(series.ref, series.progress, now) {
			series.addGap(gap)
		}
		series.lastRun = s.runs.current()
	}
	series.add(batch, now)
	s.active[series] = struct{}{}
	s.reached.Signals, s.newest = reached, max(s.newest, series.lastTime)
	s.noteArrival(len(batch.Packed()))
}

func (s *Store) noteArrival(bytes int) {
	s.arrived.Ring()
	s.unsaved += bytes
	if s.unsaved > hurryBytes {
		s.hurry.Ring()
	}
}

func (s *Series) add(batch value.Batch, now int64) {
	if len(batch.Packed()) >= floodBytes && batch.Lost() == 0 && s.pending.Lost.Count == 0 {
		s.addWhole(batch)
		return
	}
	c := s.openChunk()
	before := c.size()
	for signal := range batch.Borrowed() {
		if signal.Lost > 0 {
			s.lose(signal.Gap(), cmp.Or(s.lastTime, signal.Time/nanosPerMilli, now), now)
			continue
		}
		s.lastTime = cmp.Or(signal.Time/nanosPerMilli, now)
		if s.pending.Lost.Count > 0 {
			// The loss lies before this signal, however late the log has told of it.
			s.pending.To = min(s.pending.To, max(s.lastTime, s.pending.From))
			c.addGap(s.pending)
			s.pending = Gap{}
		}
		c.addSignal(s.lastTime, signal.At/nanosPerMilli, signal.Value)
	}
	s.hold(c.size() - before)
}

// addWhole makes a batch without gaps a chunk, in one copy. The host gives every signal a time.
func (s *Series) addWhole(batch value.Batch) {
	c := newChunk(s.end())
	c.signals.Append(batch)
	for signal := range batch.Borrowed() {
		s.lastTime = signal.Time / nanosPerMilli
		c.includeSignal(s.lastTime, signal.At/nanosPerMilli)
	}
	s.head, s.open = append(s.head, c), false
	s.hold(c.size())
}

func (s *Series) lose(lost value.Gap, from, to int64) {
	gap := newGap(Lost, from, to)
	gap.Lost = lost
	if s.pending.Lost.Count == 0 {
		s.pending = gap
	} else {
		s.pending.extend(gap)
	}
}

func (s *Series) placePending() {
	if s.pending.Lost.Count > 0 {
		s.addGap(s.pending)
		s.pending = Gap{}
	}
}

func (s *Series) addGap(gap Gap) {
	c := s.openChunk()
	before := c.size()
	c.addGap(gap)
	s.hold(c.size() - before)
}

func (s *Series) openChunk() *chunk {
	if !s.open || s.head[len(s.head)-1].size() >= chunkBytes {
		c := newChunk(s.end())
		s.head = append(s.head, c)
		s.open = true
		s.hold(c.size())
	}
	return &s.head[len(s.head)-1]
}

// end returns the position of the next record.
func (s *Series) end() int64 {
	if len(s.head) == 0 {
		return s.sealed.end
	}
	last := &s.head[len(s.head)-1]
	return last.first + int64(last.len())
}

func (s *Series) hold(bytes int) {
	s.held += bytes
	s.store.held += bytes
}

// markSaved notes that the first count chunks are in the journal, and joins the small ones among them.
func (s *Series) markSaved(count int, entry int64) {
	if s.saved == 0 {
		s.firstEntry = entry
	}
	head := s.head[:s.saved]
	for _, c := range s.head[s.saved:count] {
		if len(head) > 0 && head[len(head)-1].size()+c.size() < chunkBytes {
			head[len(head)-1].join(c)
		} else {
			head = append(head, c)
		}
	}
	s.saved = len(head)
	s.setHead(append(head, s.head[count:]...))
}

// markSealed forgets the first count chunks.
func (s *Series) markSealed(count int) {
	s.saved = 0
	s.setHead(append([]chunk(nil), s.head[count:]...))
}

// setHead takes a head that is no longer than the present one.
func (s *Series) setHead(head []chunk) {
	clear(s.head[len(head):])
	s.head = head
	size := 0
	for i := range head {
		size += head[i].size()
	}
	s.hold(size - s.held)
}
