package store

import (
	"cmp"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
)

// segment is consecutive records of one terminal, on disk. It has one or more parts, each for a
// span of own times, and a part's signals are spread over its blocks by key.
type segment struct {
	terminal int64
	// end is the position after the last record.
	end            int64
	records        int
	signals, bytes int64
	times          span
	// closed says that it is too large to be merged.
	closed bool
	// ownTimes says that its blocks have each key's signals in the order of their own times.
	ownTimes bool
	// The blocks of all parts follow one another.
	firstBlock, blockCount int64
	gaps                   []byte
	// blocks are those that have been fetched.
	blocks []storedBlock
}

// storedBlock has its data, or its summary where that is enough for the query.
type storedBlock struct{ summary, data []byte }

// findSegments returns segments without their blocks.
func findSegments(tx *transaction, condition string, args ...any) (found []segment) {
	const columns = `terminal, end_at, records, signals, bytes, min_time, max_time, closed, own_times, first_block, blocks, gaps`
	for row := range tx.query(`SELECT `+columns+` FROM segments WHERE `+condition, args...) {
		var s segment
		row(&s.terminal, &s.end, &s.records, &s.signals, &s.bytes, &s.times.min, &s.times.max, &s.closed, &s.ownTimes, &s.firstBlock, &s.blockCount, &s.gaps)
		found = append(found, s)
	}
	return found
}

func (s *segment) first() int64 { return s.end - int64(s.records) }

func (s *segment) record(row *block.Row) Record {
	return Record{Time: row.Time, At: row.At, Value: row.Value, position: s.first() + row.Ordinal}
}

func (s *segment) parseGaps() ([]placedGap, error) {
	if s.records <= 0 || s.records > maxSegmentRecords {
		return nil, codec.ErrDamaged
	}
	if len(s.gaps) == 0 {
		return nil, nil
	}
	plain, err := codec.Expand(s.gaps)
	if err != nil {
		return nil, err
	}
	r := codec.NewReader(plain)
	gaps := readGaps(r, s.records)
	return gaps, r.Finish()
}

// segmentReader decodes segments. A result is good until its next call.
type segmentReader struct {
	block   block.Block
	rows    []block.Row
	records []Record
}

// load fetches all blocks of a segment, and returns its records.
func (r *segmentReader) load(tx *transaction, s *segment) ([]Record, error) {
	for row := range tx.query(`SELECT data FROM blocks WHERE id >= ? AND id < ?`, s.firstBlock, s.firstBlock+s.blockCount) {
		var b storedBlock
		row(&b.data)
		s.blocks = append(s.blocks, b)
	}
	return r.all(s)
}

// all returns every record of a segment, by ordinal.
func (r *segmentReader) all(s *segment) ([]Record, error) {
	gaps, err := s.parseGaps()
	if err != nil {
		return nil, err
	}
	r.records = slices.Grow(r.records[:0], s.records)[:s.records]
	for i := range gaps {
		r.records[gaps[i].ordinal] = gaps[i].record(s.first())
	}
	found := len(gaps)
	for _, stored := range s.blocks {
		if stored.data == nil {
			continue
		}
		if err := r.block.Decode(stored.data); err != nil {
			return nil, err
		}
		r.rows = r.block.Rows(r.rows[:0], 0, len(r.block.Times))
		for _, row := range r.rows {
			if uint64(row.Ordinal) >= uint64(s.records) {
				return nil, codec.ErrDamaged
			}
			r.records[row.Ordinal] = s.record(&row)
		}
		found += len(r.rows)
	}
	if found != s.records {
		return nil, codec.ErrDamaged
	}
	return r.records, nil
}

// some returns the gaps, and the signals of f's key in the blocks that were fetched. By own time it
// leaves out those beyond the span, and keeps no order.
func (r *segmentReader) some(s *segment, f *Filter) ([]Record, error) {
	gaps, err := s.parseGaps()
	if err != nil {
		return nil, err
	}
	r.rows, r.records = r.rows[:0], r.records[:0]
	for _, stored := range s.blocks {
		if err := r.block.Decode(stored.data); err != nil {
			return nil, err
		}
		for _, group := range r.block.Groups {
			if f.wants(group.Key) {
				r.addGroup(group, f)
			}
		}
	}
	for i := range r.rows {
		r.records = append(r.records, s.record(&r.rows[i]))
	}
	for i := range gaps {
		r.records = append(r.records, gaps[i].record(s.first()))
	}
	if !f.byOwnTime && (s.ownTimes || len(gaps) > 0) {
		slices.SortFunc(r.records, func(a, b Record) int { return cmp.Compare(a.position, b.position) })
	}
	return r.records, nil
}

// addGroup builds the values of a group, which costs much more than to decode them.
func (r *segmentReader) addGroup(group block.Group, f *Filter) {
	start, end := group.Start, group.End
	for f.byOwnTime && start < end && !f.covers(r.block.Times[start]) {
		start++
	}
	for f.byOwnTime && start < end && !f.covers(r.block.Times[end-1]) {
		end--
	}
	if start < end {
		r.rows = r.block.Rows(r.rows, start, end)
	}
}
