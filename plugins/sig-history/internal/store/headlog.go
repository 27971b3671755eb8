package store

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// headLog is what the writer knows of the table journal, which holds the heads. Its last row is never
// deleted: it tells the next run how far this one came, and when and how it ended.
type headLog struct {
	entries []entry
	bytes   int
	lastID  int64
	// due is the newest row whose records are to be sealed.
	due int64
}

// entry is a row of the journal.
type entry struct {
	id    int64
	bytes int // before compression
	// written is on the monotonic clock.
	written time.Time
}

func (l *headLog) add(id int64, bytes int) {
	l.lastID = id
	if bytes > 0 {
		l.entries = append(l.entries, entry{id, bytes, time.Now()})
		l.bytes += bytes
	}
}

func (l *headLog) dropBefore(id int64) {
	for len(l.entries) > 0 && l.entries[0].id < id {
		l.bytes -= l.entries[0].bytes
		l.entries = l.entries[1:]
	}
}

func (l *headLog) olderThan(age time.Duration) bool {
	return len(l.entries) > 0 && time.Since(l.entries[0].written) > age
}

func appendChunk(dst []byte, name string, reached progress, c *chunk) []byte {
	dst = codec.AppendText(dst, name)
	dst = binary.AppendVarint(dst, reached.lastRun)
	dst = binary.AppendVarint(dst, c.first)
	dst = codec.AppendCount(dst, c.len())
	dst = appendGaps(dst, c.gaps)
	return codec.AppendText(dst, c.signals.Packed())
}

// journaled is a chunk that was read from the journal.
type journaled struct {
	ref terminal.Ref
	progress
	chunk
}

func parseEntry(plain []byte) ([]journaled, error) {
	var all []journaled
	r := codec.NewReader(plain)
	for r.Len() > 0 {
		ref, nameErr := terminal.Parse(string(r.Text()))
		j := journaled{ref: ref}
		j.lastRun = r.Int()
		j.chunk = newChunk(r.Int())
		records := r.Count(math.MaxInt32)
		j.gaps = readGaps(r, records)
		// The copy lets go of the other terminals' chunks.
		signals, signalsErr := value.ParseBatch(r.Text())
		j.signals.Append(signals)
		if nameErr != nil || signalsErr != nil || signals.Lost() > 0 || j.len() != records {
			r.Fail()
		}
		for record := range j.records() {
			if record.Gap != nil {
				j.includeGap(record.Gap)
			} else {
				j.includeSignal(record.Time, record.At)
				j.lastTime = record.Time
			}
		}
		all = append(all, j)
	}
	return all, r.Finish()
}

// replayHeadLog restores the heads, the positions, and when and how the last run ended. The heads end
// at a damaged row, and the first commit writes over it.
func (s *Store) replayHeadLog(tx *transaction) {
	for row := range tx.query(`SELECT signals_epoch, signals_offset, events_epoch, events_offset FROM journal ORDER BY id DESC LIMIT 1`) {
		var n [4]int64
		row(&n[0], &n[1], &n[2], &n[3])
		s.reached = Positions{Position{uint64(n[0]), uint64(n[1])}, Position{uint64(n[2]), uint64(n[3])}}
	}
	for row := range tx.query(`SELECT id, time, stopped, data FROM journal ORDER BY id`) {
		var id, written int64
		var stopped bool
		var data []byte
		row(&id, &written, &stopped, &data)
		plain, err := codec.Expand(data)
		var chunks []journaled
		if err == nil {
			chunks, err = parseEntry(plain)
		}
		if err != nil {
			s.options.Log.Error("the newest part of the history is damaged, and reads as a gap", "error", err)
			s.previous = run{since: cmp.Or(s.previous.since, written-(busyInterval+trickleInterval).Milliseconds()), reason: Damaged}
			return
		}
		for _, j := range chunks {
			s.seriesOf(j.ref).restore(j, id)
		}
		s.log.add(id, len(plain))
		s.previous = run{since: written, reason: Crashed}
		if stopped {
			s.previous.reason = Stopped
		}
	}
	// A module that keeps being restarted must still seal.
	s.log.due = s.log.lastID
}

func (s *Series) restore(j journaled, entry int64) {
	if j.first != s.end() {
		return // It has been sealed.
	}
	s.head = append(s.head, j.chunk)
	s.markSaved(len(s.head), entry)
	s.lastRun = j.lastRun
	if j.signals.Len() > 0 {
		s.lastTime = j.lastTime
	}
	s.store.active[s] = struct{}{}
}
