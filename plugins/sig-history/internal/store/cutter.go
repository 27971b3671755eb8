package store

import (
	"hash/crc32"
	"slices"
	"sync"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
)

// A segment grows with its keys, so that each key has a run of signals in it that compresses well
// and is worth fetching. The upper limits bound the memory of a query.
const (
	minSegmentRecords, recordsPerKey, maxSegmentRecords = 4096, 256, block.MaxRows
	minSegmentBytes, bytesPerKey, maxSegmentBytes       = 1 << 20, 64 << 10, 8 << 20
	// A query by steps decodes each segment in which a step ends, so one that lasts longSegment is cut sooner.
	longSegment, longSegmentRecords = 60_000, 1024
	// blockRecords is what a query for one key decodes of each segment.
	blockRecords = 512
	// spansKept is the number of segments that a slow terminal's history has at least, since they expire whole.
	spansKept = 7
)

// keyHash picks the block that holds a key: the hash modulo the segment's blocks.
func keyHash(key string) int64 { return int64(crc32.ChecksumIEEE([]byte(key))) }

// cutter gathers the records of one segment.
type cutter struct {
	records []Record
	bytes   int
	times   span
	// keyOf has, for each record, an index into keys, or -1 for a gap.
	keyOf   []int32
	keys    []keyRun
	indexOf map[string]int32
	lastKey int32

	rows  []block.Row
	block block.Block
}

// cutters keeps an empty cutter's memory from one commit of a flood to the next.
var cutters = sync.Pool{New: func() any { return &cutter{times: emptySpan, indexOf: map[string]int32{}} }}

// keyRun is the signals of one key in a segment.
type keyRun struct {
	key         string
	count, last int
	// next is the key's next place in rows.
	next int
}

func (c *cutter) add(r Record) {
	index := int32(-1)
	if r.Gap != nil {
		c.times.include(r.Gap.From, r.Gap.To)
	} else {
		c.times.include(r.Time, r.Time)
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
		index = int32(len(c.keys))
		c.indexOf[key] = index
		c.keys = append(c.keys, keyRun{key: key})
	}
	c.lastKey = index
	return index
}

// limits returns the records and the bytes at which the segment is cut.
func (c *cutter) limits() (records, bytes int) {
	records = minSegmentRecords
	if c.times.max-c.times.min >= longSegment {
		records = longSegmentRecords
	}
	keys := min(len(c.keys), maxSegmentRecords/recordsPerKey)
	return max(keys*recordsPerKey, records), min(max(keys*bytesPerKey, minSegmentBytes), maxSegmentBytes)
}

func (c *cutter) isFull() bool {
	records, bytes := c.limits()
	return len(c.records) >= records || c.bytes >= bytes
}

func (c *cutter) isHalfFull() bool {
	records, bytes := c.limits()
	return 2*len(c.records) >= records || 2*c.bytes >= bytes
}

func (c *cutter) reset() {
	clear(c.records) // They point into chunks.
	clear(c.rows)
	c.records, c.keyOf, c.keys = c.records[:0], c.keyOf[:0], c.keys[:0]
	c.bytes, c.times = 0, emptySpan
	clear(c.indexOf)
}

// arrange sorts the signals into rows by block, key and order. It returns the groups of each block,
// whose rows follow those of the block before it.
func (c *cutter) arrange() (blocks [][]block.Group, gaps []placedGap) {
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
	for ordinal, r := range c.records {
		if r.Gap != nil {
			gaps = append(gaps, placedGap{ordinal, *r.Gap})
			continue
		}
		run := &c.keys[c.keyOf[ordinal]]
		c.rows[run.next] = block.Row{Time: r.Time, Ordinal: int64(ordinal), Value: r.Value}
		run.next++
	}
	return blocks, gaps
}
