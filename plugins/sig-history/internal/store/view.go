package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// fetchBytes is about how much a query fetches in one transaction.
const fetchBytes = 1 << 20

// Forever is the end of a span that has none.
const Forever = math.MaxInt64

// Filter selects signals. Gaps are selected by time alone, since nobody knows what they hide.
type Filter struct {
	// The span is from From to before To.
	From, To int64
	// Key, unless it is nil, is the one key to read.
	Key *string
	// Where, unless it is nil, is a condition. Its error ends the query.
	Where func(value.Value) (bool, error)
}

func (f *Filter) overlaps(times span) bool { return times.max >= f.From && times.min < f.To }

// View is a terminal's history at one moment. It holds no lock and no transaction, and follows records
// by position, so merges meanwhile do it no harm. One goroutine at a time may use it.
type View struct {
	db     *database
	sealed sealedState
	// head ends with the gaps that are not yet among the records.
	head     []chunk
	lastTime int64
	horizon  int64
	// Only the records at the positions from start to before end are read.
	start, end int64
	reader     *segmentReader
}

// View returns the history of a terminal, and whether that has any record.
func (s *Store) View(ref terminal.Ref) (view *View, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	series := s.series[ref]
	if series == nil {
		series = &Series{}
	}
	unplaced := newChunk(series.end())
	if series.pending.Lost.Count > 0 {
		unplaced.addGap(series.pending)
	}
	for _, gap := range s.runs.outages(ref, series.progress, s.now()) {
		unplaced.addGap(gap)
	}
	head := append(slices.Clone(series.head), unplaced)
	view = &View{
		db: s.db, sealed: series.sealed, head: head, lastTime: series.lastTime, horizon: s.horizon(),
		end: unplaced.first + int64(unplaced.len()), reader: new(segmentReader),
	}
	return view, series.end() > 0
}

// Records visits the signals and gaps that pass f, in the order of their recording. A gap is cut to
// the span. A value is good only during its visit.
func (v *View) Records(ctx context.Context, f Filter, visit func(Record) error) error {
	f.From = max(f.From, v.horizon)
	return v.scan(ctx, &f, 0, nil, f.apply(visit))
}

// apply returns a visitor that passes on what is in the span and meets the condition.
func (f *Filter) apply(visit func(Record) error) func(Record) error {
	return func(r Record) error {
		if r.Gap != nil {
			if !f.overlaps(span{r.Gap.From, r.Gap.To}) {
				return nil
			}
			cut := *r.Gap
			cut.From, cut.To = max(cut.From, f.From), min(cut.To, f.To)
			return visit(Record{Gap: &cut})
		}
		if r.Time < f.From || r.Time >= f.To {
			return nil
		}
		if f.Where != nil {
			holds, err := f.Where(r.Value)
			if !holds {
				return err
			}
		}
		return visit(r)
	}
}

// scan visits the records of f's key that may be in its span. If there is a shortcut, that gets each
// segment that is wanted whole instead, with only the summaries of those that lie within one step.
func (v *View) scan(ctx context.Context, f *Filter, step int64, shortcut func(*segment) error, visit func(Record) error) error {
	if f.From >= f.To {
		return nil
	}
	c := cursor{view: v, filter: f, step: step, position: v.start, end: min(v.end, v.sealed.end)}
	for c.position < c.end {
		segments, evicted, err := c.fetch(ctx)
		if err == nil && evicted != nil {
			err = visit(Record{Gap: evicted})
		}
		for i := 0; i < len(segments) && err == nil; i++ {
			err = c.read(&segments[i], shortcut, visit)
			if err == nil {
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
	return v.scanHead(ctx, f, visit)
}

// cursor walks the sealed records from position to before end.
type cursor struct {
	view          *View
	filter        *Filter
	step          int64
	position, end int64
	narrowed      bool
}

// The + keeps SQLite from using the index by time, which would need a sort.
const fetchQuery = `
SELECT ` + segmentColumns + `, summary, CASE WHEN ?6 > 0 AND summary IS NOT NULL
    AND end_at - records >= ?2 AND end_at <= ?3 AND min_time >= max(?4, 0) AND max_time < ?5 AND min_time / ?6 = max_time / ?6
  THEN NULL ELSE data END
FROM segments LEFT JOIN blocks
  ON id BETWEEN first_block + coalesce(?7 % blocks, 0) AND first_block + coalesce(?7 % blocks, blocks - 1)
WHERE terminal = ?1 AND end_at > ?2 AND end_at < ?3 + ?8 AND +max_time >= ?4 AND +min_time < ?5
ORDER BY end_at`

// fetch returns the next segments, and a gap for records before them that have been evicted.
func (c *cursor) fetch(ctx context.Context) (segments []segment, evicted *Gap, err error) {
	id, f := c.view.sealed.id, c.filter
	var hash any
	if f.Key != nil {
		hash = keyHash(*f.Key)
	}
	err = c.view.db.read(ctx, func(tx *transaction) {
		for row := range tx.query(`SELECT evicted_end, evicted_from, evicted_to FROM terminals WHERE id = ? AND evicted_end > ?`, id, c.position) {
			evicted = &Gap{Reason: Evicted}
			row(&c.position, &evicted.From, &evicted.To)
		}
		if !c.narrowed {
			c.narrow(tx)
		}
		size := 0
		for row := range tx.query(fetchQuery, id, c.position, c.end, f.From, f.To, c.step, hash, maxSegmentRecords) {
			var s segment
			var b storedBlock
			row(append(s.targets(), &b.summary, &b.data)...)
			if len(segments) == 0 || segments[len(segments)-1].end != s.end {
				if size >= fetchBytes || s.first() >= c.end {
					break
				}
				segments = append(segments, s)
			}
			if b.summary != nil || b.data != nil {
				last := &segments[len(segments)-1]
				last.blocks = append(last.blocks, b)
			}
			size += 256 + len(s.gaps) + len(b.summary) + len(b.data)
		}
	})
	if len(segments) == 0 {
		c.position = c.end
	}
	return segments, evicted, err
}

// narrow moves both ends of the cursor in to the segments that overlap the span.
func (c *cursor) narrow(tx *transaction) {
	c.narrowed = true
	var first, end sql.NullInt64
	for row := range tx.query(`SELECT min(end_at - records), max(end_at) FROM segments INDEXED BY segments_by_time
		WHERE terminal = ? AND max_time >= ? AND min_time < ?`, c.view.sealed.id, c.filter.From, c.filter.To) {
		row(&first, &end)
	}
	c.position, c.end = max(c.position, first.Int64), min(c.end, end.Int64)
}

func (c *cursor) read(s *segment, shortcut func(*segment) error, visit func(Record) error) error {
	start, end := int(max(c.position-s.first(), 0)), int(min(c.end, s.end)-s.first())
	c.position = s.end
	var records []Record
	var err error
	switch {
	case shortcut != nil && start == 0 && end == s.records:
		err = shortcut(s)
	case c.filter.Key != nil:
		records, err = c.view.reader.ofKey(s, *c.filter.Key, start, end)
	default:
		records, err = c.view.reader.all(s)
		if err == nil {
			records = records[start:end]
		}
	}
	if errors.Is(err, codec.ErrDamaged) {
		return visit(Record{Gap: &Gap{From: s.times.min, To: s.times.max, Reason: Damaged}})
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = visit(records[i])
	}
	return err
}

func (v *View) scanHead(ctx context.Context, f *Filter, visit func(Record) error) error {
	for i := range v.head {
		c := &v.head[i]
		if !f.overlaps(c.times) || c.first >= v.end || c.first+int64(c.len()) <= v.start {
			continue
		}
		position := c.first - 1
		for r := range c.records() {
			position++
			otherKey := r.Gap == nil && f.Key != nil && block.KeyOf(r.Value) != *f.Key
			if otherKey || position < v.start || position >= v.end {
				continue
			}
			if err := visit(r); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
