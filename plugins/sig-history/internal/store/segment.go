package store

import (
	"cmp"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
)

// segment is consecutive records of one terminal, on disk. Its signals are spread over its blocks by key.
type segment struct {
	terminal int64
	// end is the position after the last record.
	end            int64
	records        int
	signals, bytes int64
	times          span
	// closed says that it is too large to be merged.
	closed                 bool
	firstBlock, blockCount int64
	gaps                   []byte
	// blocks are those that have been fetched.
	blocks []storedBlock
}

// storedBlock has its data, or its summary where that is enough for the query.
type storedBlock struct{ summary, data []byte }

const segmentColumns = `terminal, end_at, records, signals, bytes, min_time, max_time, closed, first_block, blocks, gaps`

func (s *segment) targets() []any {
	return []any{&s.terminal, &s.end, &s.records, &s.signals, &s.bytes, &s.times.min, &s.times.max, &s.closed, &s.firstBlock, &s.blockCount, &s.gaps}
}

// findSegments returns segments without their blocks.
func findSegments(tx *transaction, condition string, args ...any) (found []segment) {
	for row := range tx.query(`SELECT `+segmentColumns+` FROM segments WHERE `+condition, args...) {
		var s segment
		row(s.targets()...)
		found = append(found, s)
	}
	return found
}

func (s *segment) first() int64 { return s.end - int64(s.records) }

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

// all returns every record of a segment, by ordinal.
func (r *segmentReader) all(s *segment) ([]Record, error) {
	gaps, err := s.parseGaps()
	if err != nil {
		return nil, err
	}
	r.records = slices.Grow(r.records[:0], s.records)[:s.records]
	for i := range gaps {
		r.records[gaps[i].ordinal] = Record{Gap: &gaps[i].Gap}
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
			r.records[row.Ordinal] = Record{Time: row.Time, Value: row.Value}
		}
		found += len(r.rows)
	}
	if found != s.records {
		return nil, codec.ErrDamaged
	}
	return r.records, nil
}

// ofKey returns the gaps, and the signals of one key, whose ordinals are from start to before end.
func (r *segmentReader) ofKey(s *segment, key string, start, end int) ([]Record, error) {
	gaps, err := s.parseGaps()
	if err != nil {
		return nil, err
	}
	r.rows = r.rows[:0]
	for _, stored := range s.blocks {
		if err := r.block.Decode(stored.data); err != nil {
			return nil, err
		}
		for _, group := range r.block.Groups {
			if group.Key == key {
				r.rows = r.block.Rows(r.rows, group.Start, group.End)
			}
		}
	}
	r.records = r.records[:0]
	add := func(ordinal int, record Record) {
		if ordinal >= start && ordinal < end {
			r.records = append(r.records, record)
		}
	}
	rows := r.rows
	addRowsBefore := func(ordinal int) {
		count, _ := slices.BinarySearchFunc(rows, int64(ordinal), func(row block.Row, ordinal int64) int { return cmp.Compare(row.Ordinal, ordinal) })
		for _, row := range rows[:count] {
			add(int(row.Ordinal), Record{Time: row.Time, Value: row.Value})
		}
		rows = rows[count:]
	}
	for i := range gaps {
		addRowsBefore(gaps[i].ordinal)
		add(gaps[i].ordinal, Record{Gap: &gaps[i].Gap})
	}
	addRowsBefore(s.records)
	return r.records, nil
}
