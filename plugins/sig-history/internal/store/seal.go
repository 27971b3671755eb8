package store

import (
	"hash/crc32"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
)

// A segment grows with its keys, so that each key has a run of signals in it that compresses well
// and is worth fetching. The upper limits bound the memory of a query.
const (
	minSegmentRecords, recordsPerKey, maxSegmentRecords = 4096, 256, block.MaxRows
	minSegmentBytes, bytesPerKey, maxSegmentBytes       = 1 << 20, 64 << 10, 8 << 20
	// blockRecords is what a query for one key decodes of each segment.
	blockRecords = 512
	// spansKept is the number of segments that a slow terminal's history has at least, since they expire whole.
	spansKept = 7
)

// keyHash picks the block that holds a key: the hash modulo the segment's blocks.
func keyHash(key string) int64 { return int64(crc32.ChecksumIEEE([]byte(key))) }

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
		if e.cutter.fill() >= 1 {
			e.writeSegment(state, newFrom, latest)
		}
	}
	for _, r := range e.takeTail(state, count, times) {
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
func (e *editor) takeTail(state *sealedState, count int, times span) []Record {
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
		tooLong := times.max-times.min > e.store.options.Keep.Milliseconds()/spansKept
		if s.closed || tooLong || s.records > max(2*count, blockRecords/4) {
			break
		}
		for row := range e.tx.query(`SELECT data FROM blocks WHERE id >= ? AND id < ?`, s.firstBlock, s.firstBlock+s.blockCount) {
			var b storedBlock
			row(&b.data)
			s.blocks = append(s.blocks, b)
		}
		records, err := reader.all(s)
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
	e.tx.exec(`DELETE FROM segments WHERE terminal = ? AND end_at = ?`, state.id, s.end)
	state.signals -= s.signals
	state.bytes -= s.bytes
}

// cutter gathers the records of one segment.
type cutter struct {
	records []Record
	bytes   int
	// keyOf has, for each record, an index into keys, or -1 for a gap.
	keyOf   []int32
	keys    []keyRun
	indexOf map[string]int32
	lastKey int32

	rows  []block.Row
	block block.Block
}

// keyRun is the signals of one key in a segment.
type keyRun struct {
	key         string
	count, last int
	// next is the key's next place in rows.
	next int
}

func (c *cutter) add(r Record) {
	index := int32(-1)
	if r.Gap == nil {
		index = c.keyIndex(block.KeyOf(r.Value))
		c.keys[index].count++
		c.keys[index].last = len(c.records)
		c.bytes += r.Value.Size()
	}
	c.records = append(c.records, r)
	c.keyOf = append(c.keyOf, index)
}

func (c *cutter) keyIndex(key string) int32 {
	if len(c.keys) > 0 && c.keys[c.lastKey].key == key {
		return c.lastKey
	}
	index, known := c.indexOf[key]
	if !known {
		if c.indexOf == nil {
			c.indexOf = map[string]int32{}
		}
		index = int32(len(c.keys))
		c.indexOf[key] = index
		c.keys = append(c.keys, keyRun{key: key})
	}
	c.lastKey = index
	return index
}

// fill returns the share of its limits that the segment has reached.
func (c *cutter) fill() float32 {
	records := min(max(len(c.keys)*recordsPerKey, minSegmentRecords), maxSegmentRecords)
	bytes := min(max(len(c.keys), minSegmentBytes/bytesPerKey), maxSegmentBytes/bytesPerKey) * bytesPerKey
	return max(float32(len(c.records))/float32(records), float32(c.bytes)/float32(bytes))
}

// arrange sorts the signals into rows by block, key and order. It returns the groups of each block,
// whose rows follow those of the block before it.
func (c *cutter) arrange() (blocks [][]block.Group, gaps []placedGap, times span) {
	blocks = make([][]block.Group, min(len(c.keys), max(len(c.records)/blockRecords, 1)))
	members := make([][]*keyRun, len(blocks))
	for i := range c.keys {
		at := keyHash(c.keys[i].key) % int64(len(blocks))
		members[at] = append(members[at], &c.keys[i])
	}
	total := 0
	for at, runs := range members {
		start := 0
		for _, run := range runs {
			blocks[at] = append(blocks[at], block.Group{Key: run.key, Start: start, End: start + run.count})
			run.next = total + start
			start += run.count
		}
		total += start
	}
	c.rows = slices.Grow(c.rows[:0], total)[:total]
	times = emptySpan
	for ordinal, r := range c.records {
		if r.Gap != nil {
			gaps = append(gaps, placedGap{ordinal, *r.Gap})
			times.include(r.Gap.From, r.Gap.To)
			continue
		}
		run := &c.keys[c.keyOf[ordinal]]
		c.rows[run.next] = block.Row{Time: r.Time, Ordinal: int64(ordinal), Value: r.Value}
		run.next++
		times.include(r.Time, r.Time)
	}
	return blocks, gaps, times
}

// writeSegment empties the cutter into a segment, and notes each key's newest signal from the position newFrom on.
func (e *editor) writeSegment(state *sealedState, newFrom int64, latest map[string]Record) {
	c := &e.cutter
	blocks, gaps, times := c.arrange()
	var storedGaps []byte
	if len(gaps) > 0 {
		storedGaps = codec.Compress(appendGaps(nil, gaps))
	}
	const rowOverhead = 64
	bytes := rowOverhead + len(storedGaps)
	firstBlock := e.tx.number(`SELECT coalesce(max(id), 0) + 1 FROM blocks`)
	rows := c.rows
	for i, groups := range blocks {
		if len(groups) == 0 {
			continue
		}
		count := groups[len(groups)-1].End
		c.block.Build(groups, rows[:count])
		rows = rows[count:]
		summary, data := c.block.Summary(), c.block.Encode()
		e.tx.exec(`INSERT INTO blocks VALUES (?, ?, ?)`, firstBlock+int64(i), summary, data)
		bytes += len(summary) + len(data)
	}
	if len(blocks) > 0 && len(blocks[len(blocks)-1]) == 0 {
		// An empty row keeps the next segment out of this one's ids.
		e.tx.exec(`INSERT INTO blocks (id) VALUES (?)`, firstBlock+int64(len(blocks)-1))
	}
	for _, run := range c.keys {
		if state.end+int64(run.last) >= newFrom {
			latest[run.key] = c.records[run.last]
		}
	}
	state.end += int64(len(c.records))
	state.signals += int64(len(c.rows))
	state.bytes += int64(bytes)
	e.tx.exec(`INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, state.id, state.end, len(c.records), len(c.rows), bytes,
		times.min, times.max, c.fill() >= 0.5, firstBlock, len(blocks), storedGaps)

	c.records, c.keyOf, c.keys, c.bytes = c.records[:0], c.keyOf[:0], c.keys[:0], 0
	clear(c.indexOf)
}

// maxKeys bounds the keys of a terminal whose newest signal outlives the rest, so that keys which
// never repeat cannot fill the store.
const maxKeys = 250_000

func (e *editor) saveLatest(series *Series, latest map[string]Record) {
	state := e.change(series)
	for key, r := range latest {
		packed := value.BatchOf(r.Value).Packed()
		changed, _ := e.tx.exec(`UPDATE latest SET time = ?, value = ? WHERE terminal = ? AND key = ?`, r.Time, packed, state.id, key)
		if changed == 0 {
			e.tx.exec(`INSERT INTO latest VALUES (?, ?, ?, ?)`, state.id, key, r.Time, packed)
			if key != block.NoKey {
				state.keys++
			}
		}
	}
	if state.keys > maxKeys {
		e.forgetKeys(series, state.keys-maxKeys*4/5)
	}
}
