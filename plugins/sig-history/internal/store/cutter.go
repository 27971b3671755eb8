package store

import (
	"cmp"
	"hash/crc32"
	"math/bits"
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
	// A segment with own times is this many times as large, so that its few late signals make a part of some size.
	partsPerSegment = 8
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
	// ownTimes says that a signal has one.
	ownTimes bool
	// keyOf has, for each record, an index into keys, or -1 for a gap.
	keyOf   []int32
	keys    []keyRun
	indexOf map[string]int32
	lastKey int32

	order []int32
	rows  []block.Row
	block block.Block
}

// cutters keeps an empty cutter's memory from one commit of a flood to the next.
var cutters = sync.Pool{New: func() any { return &cutter{times: emptySpan, indexOf: map[string]int32{}} }}

// keyRun is the signals of one key in a segment.
type keyRun struct {
	key  string
	last int
	// count is that in the part which is being arranged, and next the key's next place in rows.
	count, next int
}

func (c *cutter) add(r Record) {
	index := int32(-1)
	if r.Gap != nil {
		c.times.include(r.Gap.From, r.Gap.To)
	} else {
		c.times.include(r.Time, r.Time)
		index = c.keyIndex(block.KeyOf(r.Value))
		c.keys[index].last = len(c.records)
		c.bytes += r.Value.Size()
		c.ownTimes = c.ownTimes || r.At != 0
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

// partRecords returns the most signals for a part with those times.
func (c *cutter) partRecords(times span) int {
	records := minSegmentRecords
	if times.max-times.min >= longSegment {
		records = longSegmentRecords
	}
	return min(max(len(c.keys)*recordsPerKey, records), maxSegmentRecords)
}

// limits returns the records and the bytes at which the segment is cut.
func (c *cutter) limits() (records, bytes int) {
	records, bytes = c.partRecords(c.times), max(min(len(c.keys), maxSegmentBytes/bytesPerKey)*bytesPerKey, minSegmentBytes)
	if c.ownTimes {
		return min(partsPerSegment*records, maxSegmentRecords), min(partsPerSegment*bytes, maxSegmentBytes)
	}
	return records, bytes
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
	c.records, c.keyOf, c.keys = c.records[:0], c.keyOf[:0], c.keys[:0]
	c.bytes, c.times, c.ownTimes = 0, emptySpan, false
	clear(c.indexOf)
}

// part is signals of a segment whose own times lie close together, so that a query by own time
// reads a few late signals without the many around them.
type part struct {
	// members are indexes into the cutter's records.
	members []int32
	whens   span
	revised bool
}

// lane classes a signal by its lateness: within a minute, within 16, and so on by factors of 16. Early ones are below 0.
func lane(r *Record) int {
	minutes := (r.Time - r.when()) / 60_000
	if minutes < 0 {
		return -(bits.Len64(uint64(-minutes)) + 3) / 4
	}
	return (bits.Len64(uint64(minutes)) + 3) / 4
}

// divide returns at least one part. The first one's span covers the gaps.
func (c *cutter) divide(byOwnTime bool) (parts []part, gaps []placedGap) {
	c.order = c.order[:0]
	for i := range c.records {
		if gap := c.records[i].Gap; gap != nil {
			gaps = append(gaps, placedGap{i, *gap})
		} else {
			c.order = append(c.order, int32(i))
		}
	}
	if !byOwnTime || len(c.order) == 0 {
		return []part{{members: c.order, whens: c.times}}, gaps
	}
	for _, members := range c.lanes() {
		slices.SortFunc(members, func(a, b int32) int {
			return cmp.Or(cmp.Compare(c.records[a].when(), c.records[b].when()), cmp.Compare(a, b))
		})
		limit := c.partRecords(c.whens(members))
		count := (len(members) + limit - 1) / limit
		for members := range slices.Chunk(members, (len(members)+count-1)/count) {
			revised := slices.ContainsFunc(members, func(i int32) bool { return c.records[i].isRevised() })
			parts = append(parts, part{members, c.whens(members), revised})
		}
	}
	for _, gap := range gaps {
		parts[0].whens.include(gap.From, gap.To)
	}
	return parts, gaps
}

// lanes returns the signals of each lane that has some, the latest lane last.
func (c *cutter) lanes() [][]int32 {
	const most = 16 // on either side of 0
	lanes := make([][]int32, 2*most+1)
	for _, i := range c.order {
		at := most + lane(&c.records[i])
		lanes[at] = append(lanes[at], i)
	}
	return slices.DeleteFunc(lanes, func(members []int32) bool { return members == nil })
}

func (c *cutter) whens(sorted []int32) span {
	return span{c.records[sorted[0]].when(), c.records[sorted[len(sorted)-1]].when()}
}

// arrange sorts a part's signals into rows by block and key. It returns the groups of each block,
// whose rows follow those of the block before it.
func (c *cutter) arrange(members []int32) [][]block.Group {
	var present []*keyRun
	for _, i := range members {
		run := &c.keys[c.keyOf[i]]
		if run.count == 0 {
			present = append(present, run)
		}
		run.count++
	}
	blocks := make([][]block.Group, min(len(present), max(len(members)/blockRecords, 1)))
	runsOf := make([][]*keyRun, len(blocks))
	for _, run := range present {
		at := keyHash(run.key) % int64(len(blocks))
		runsOf[at] = append(runsOf[at], run)
	}
	total := 0
	for at, runs := range runsOf {
		start := 0
		for _, run := range runs {
			blocks[at] = append(blocks[at], block.Group{Key: run.key, Start: start, End: start + run.count})
			run.next = total + start
			start += run.count
			run.count = 0
		}
		total += start
	}
	c.rows = slices.Grow(c.rows[:0], total)[:total]
	for _, i := range members {
		r, run := &c.records[i], &c.keys[c.keyOf[i]]
		c.rows[run.next] = block.Row{Time: r.Time, At: r.At, Ordinal: int64(i), Value: r.Value}
		run.next++
	}
	return blocks
}
