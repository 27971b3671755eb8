package store

import (
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
)

// seal moves a head into segments, merged with the small segments before it.
func (e *editor) seal(head *frozenHead) {
	state := e.change(head.series)
	count, times := 0, emptySpan
	for i := range head.chunks {
		count += head.chunks[i].len()
		times.include(head.chunks[i].times.min, head.chunks[i].times.max)
	}
	newFrom := state.end
	latest := map[string]Record{}
	add := func(r Record) {
		e.cutter.add(r)
		if e.cutter.isFull() {
			e.writeSegment(state, newFrom, latest)
		}
	}
	for _, r := range e.takeTail(head.series, count, times) {
		add(r)
	}
	for i := range head.chunks {
		for r := range head.chunks[i].records() {
			add(r)
		}
	}
	if len(e.cutter.records) > 0 {
		e.writeSegment(state, newFrom, latest)
	}
	state.progress = head.progress
	e.saveLatest(head.series, latest)
}

// takeTail deletes the newest segments that are worth merging with so many new records, and returns
// their records. A segment is merged only with at least half as much, so a record is rewritten a few times at most.
func (e *editor) takeTail(series *Series, count int, times span) []Record {
	state := e.change(series)
	var tail []Record
	var reader segmentReader
	size := 0
	for count > 0 && size < maxSegmentBytes {
		found := findSegments(e.tx, `terminal = ? AND end_at = ?`, state.id, state.end)
		if len(found) == 0 {
			break
		}
		s := &found[0]
		times.include(s.times.min, s.times.max)
		tooLong := times.max-times.min > series.keep/spansKept
		if s.closed || tooLong || s.records > max(2*count, blockRecords/4) {
			break
		}
		records, err := reader.load(e.tx, s)
		if err != nil {
			break // It stays, and reads as a gap.
		}
		for _, r := range records {
			size += r.Value.Size()
		}
		tail = slices.Concat(records, tail)
		count += s.records
		state.end = s.first()
		e.deleteSegment(state, s)
	}
	return tail
}

func (e *editor) deleteSegment(state *sealedState, s *segment) {
	e.tx.exec(`DELETE FROM blocks WHERE id >= ? AND id < ?`, s.firstBlock, s.firstBlock+s.blockCount)
	e.tx.exec(`DELETE FROM parts WHERE terminal = ? AND end_at = ?`, state.id, s.end)
	e.tx.exec(`DELETE FROM segments WHERE terminal = ? AND end_at = ?`, state.id, s.end)
	state.signals -= s.signals
	state.bytes -= s.bytes
}

// rowOverhead is about what the rows of a segment, or of a further part, take.
const rowOverhead = 64

// writeSegment empties the cutter into a segment, and notes each key's newest signal from the position newFrom on.
func (e *editor) writeSegment(state *sealedState, newFrom int64, latest map[string]Record) {
	c := e.cutter
	for _, run := range c.keys {
		if state.end+int64(run.last) >= newFrom {
			latest[run.key] = c.records[run.last]
		}
	}
	state.end += int64(len(c.records))
	state.ownTimes = state.ownTimes || c.ownTimes
	parts, gaps := c.divide(state.ownTimes)
	var storedGaps []byte
	if len(gaps) > 0 {
		storedGaps = codec.Compress(appendGaps(nil, gaps))
	}
	bytes := len(storedGaps)
	firstBlock := e.tx.number(`SELECT coalesce(max(id), 0) + 1 FROM blocks`)
	nextBlock := firstBlock
	for number, p := range parts {
		blocks := c.arrange(p.members)
		e.tx.exec(`INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, state.id, state.end, number, p.whens.min, p.whens.max, p.revised, nextBlock, len(blocks))
		bytes += rowOverhead + e.writeBlocks(nextBlock, blocks, state.ownTimes)
		nextBlock += int64(len(blocks))
	}
	signals := len(c.records) - len(gaps)
	state.signals += int64(signals)
	state.bytes += int64(bytes)
	e.tx.exec(`INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, state.id, state.end, len(c.records), signals, bytes,
		c.times.min, c.times.max, c.isHalfFull(), firstBlock, nextBlock-firstBlock, storedGaps, state.ownTimes)
	c.reset()
}

// writeBlocks stores the rows that the cutter has arranged, and returns their size.
func (e *editor) writeBlocks(firstID int64, blocks [][]block.Group, ownTimes bool) (bytes int) {
	c := e.cutter
	rows := c.rows
	for i, groups := range blocks {
		if len(groups) == 0 {
			continue
		}
		count := groups[len(groups)-1].End
		c.block.Build(groups, rows[:count], ownTimes)
		rows = rows[count:]
		summary, data := c.block.Summary(), c.block.Encode()
		e.tx.exec(`INSERT INTO blocks VALUES (?, ?, ?)`, firstID+int64(i), summary, data)
		bytes += len(summary) + len(data)
	}
	if len(blocks) > 0 && len(blocks[len(blocks)-1]) == 0 {
		// An empty row keeps the next segment out of this one's ids.
		e.tx.exec(`INSERT INTO blocks (id) VALUES (?)`, firstID+int64(len(blocks)-1))
	}
	clear(c.rows) // They point into chunks.
	return bytes
}

// maxKeys bounds the keys of a terminal whose newest signal outlives the rest, so that keys which
// never repeat cannot fill the store.
const maxKeys = 250_000

func (e *editor) saveLatest(series *Series, latest map[string]Record) {
	state := e.change(series)
	for key, r := range latest {
		packed := value.BatchOf(r.Value).Packed()
		changed, _ := e.tx.exec(`UPDATE latest SET time = ?, at = ?, value = ? WHERE terminal = ? AND key = ?`, r.Time, r.At, packed, state.id, key)
		if changed == 0 {
			e.tx.exec(`INSERT INTO latest VALUES (?, ?, ?, ?, ?)`, state.id, key, r.Time, packed, r.At)
			if key != block.NoKey {
				state.keys++
			}
		}
	}
	if state.keys > maxKeys {
		e.forgetKeys(series, state.keys-maxKeys*4/5)
	}
}
