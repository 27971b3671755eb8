package store

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// journal is what the writer knows of the table that holds the heads. Its last row is never
// deleted: it tells the next run when and how this one ended.
type journal struct {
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

func (j *journal) add(id int64, bytes int) {
	j.lastID = id
	if bytes > 0 {
		j.entries = append(j.entries, entry{id, bytes, time.Now()})
		j.bytes += bytes
	}
}

func (j *journal) dropBefore(id int64) {
	for len(j.entries) > 0 && j.entries[0].id < id {
		j.bytes -= j.entries[0].bytes
		j.entries = j.entries[1:]
	}
}

func (j *journal) olderThan(age time.Duration) bool {
	return len(j.entries) > 0 && time.Since(j.entries[0].written) > age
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
				j.times.include(record.Gap.From, record.Gap.To)
			} else {
				j.times.include(record.Time, record.Time)
				j.lastTime = record.Time
			}
		}
		all = append(all, j)
	}
	return all, r.Finish()
}

// replayJournal restores the heads, and returns when and how the last run ended. The journal ends at
// a damaged row, and the first commit writes over it.
func (s *Store) replayJournal(tx *transaction) (ended int64, how Reason) {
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
			if ended == 0 {
				ended = written - commitInterval.Milliseconds()
			}
			return ended, Damaged
		}
		for _, j := range chunks {
			s.seriesOf(j.ref).restore(j, id)
		}
		s.journal.add(id, len(plain))
		ended, how = written, Crashed
		if stopped {
			how = Stopped
		}
	}
	// A module that keeps being restarted must still seal.
	s.journal.due = s.journal.lastID
	return ended, how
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
