package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
)

// fetchBytes is about how much a query fetches in one transaction.
const fetchBytes = 1 << 20

// cursor walks the sealed records from position to before end.
type cursor struct {
	view   *View
	filter *Filter
	// window, unless it is nil, sums up whole pieces.
	window        *window
	position, end int64
	narrowed      bool
}

// piece is what a query reads at a time: a segment, or by own time one part of it. It has of the
// segment only what is needed to decode it, and the earliest time of observation.
type piece struct {
	segment
	part int
	// span is in the times that the query goes by.
	span    span
	revised bool
}

// timeQueries are the queries for one of the two times.
type timeQueries struct{ evicted, narrow, fetch string }

// A block's data is left out where its summary will do: the query wants all of it, for one step.
// The + keeps SQLite from using an index by time, which would need a sort.
const fetchQuery = `
SELECT p.end_at, records, min_time, own_times, PART, MIN, MAX, REVISED, CASE WHEN part = 0 THEN gaps END, summary,
  CASE WHEN ?6 > 0 AND summary IS NOT NULL AND own_times = OWN AND p.end_at - records >= ?2 AND p.end_at <= ?3
    AND min_time >= ?10 AND MIN >= ?4 AND MAX < ?5 AND (MIN - ?9) / ?6 = (MAX - ?9) / ?6
  THEN NULL ELSE data END
FROM parts p CROSS JOIN segments s ON s.terminal = p.terminal AND s.end_at = p.end_at LEFT JOIN blocks
  ON id BETWEEN p.first_block + coalesce(?7 % p.blocks, 0) AND p.first_block + coalesce(?7 % p.blocks, p.blocks - 1)
WHERE p.terminal = ?1 AND p.end_at > ?2 AND p.end_at < ?3 + ?8 AND +MAX >= ?4 AND +MIN < ?5
ORDER BY p.end_at, part`

var byObservation = timeQueries{
	evicted: `SELECT evicted_end, evicted_from, evicted_to FROM terminals WHERE id = ? AND evicted_end > ?`,
	narrow: `SELECT min(end_at - records), max(end_at) FROM segments INDEXED BY segments_by_time
		WHERE terminal = ? AND max_time >= ? AND min_time < ?`,
	fetch: strings.NewReplacer("PART", "0", "MIN", "min_time", "MAX", "max_time", "REVISED", "0", "OWN", "0").Replace(fetchQuery),
}

var byOwnTime = timeQueries{
	evicted: `SELECT evicted_end, evicted_from_at, evicted_to_at FROM terminals WHERE id = ?1 AND evicted_end > ?2`,
	narrow: `SELECT (SELECT end_at - records FROM segments WHERE terminal = ?1 AND end_at = first_end), last_end
		FROM (SELECT min(end_at) AS first_end, max(end_at) AS last_end FROM parts INDEXED BY parts_by_time
			WHERE terminal = ?1 AND max_at >= ?2 AND min_at < ?3)`,
	fetch: strings.NewReplacer("PART", "part", "MIN", "min_at", "MAX", "max_at", "REVISED", "revised", "OWN", "1").Replace(fetchQuery),
}

// advance visits what one transaction fetches.
func (c *cursor) advance(ctx context.Context, visit func(Record) error) error {
	queries := &byObservation
	if c.filter.byOwnTime {
		queries = &byOwnTime
	}
	var evicted *Gap
	var pieces []piece
	var more bool
	err := c.view.db.read(ctx, func(tx *transaction) {
		for row := range tx.query(queries.evicted, c.view.sealed.id, c.position) {
			evicted = &Gap{Reason: Evicted}
			row(&c.position, &evicted.From, &evicted.To)
		}
		if !c.narrowed {
			c.narrow(tx, queries.narrow)
		}
		pieces, more = c.fetch(tx, queries.fetch)
	})
	if err == nil && evicted != nil {
		err = visit(Record{Gap: evicted, position: -1})
	}
	for i := 0; i < len(pieces) && err == nil; i++ {
		err = c.read(&pieces[i], visit)
		if err == nil {
			err = ctx.Err()
		}
	}
	c.position = c.end
	if more {
		c.position = pieces[len(pieces)-1].end
	}
	return err
}

// narrow moves both ends of the cursor in to the segments that overlap the span.
func (c *cursor) narrow(tx *transaction, query string) {
	c.narrowed = true
	var first, end sql.NullInt64
	for row := range tx.query(query, c.view.sealed.id, c.filter.From, c.filter.To) {
		row(&first, &end)
	}
	c.position, c.end = max(c.position, first.Int64), min(c.end, end.Int64)
}

// fetch returns the pieces of the next segments, and whether more segments follow.
func (c *cursor) fetch(tx *transaction, query string) (pieces []piece, more bool) {
	f := c.filter
	var hash any
	if f.Key != nil {
		hash = keyHash(*f.Key)
	}
	var origin, step int64
	if c.window != nil {
		origin, step = c.window.origin, c.window.length
	}
	var p piece
	var b storedBlock
	targets := []any{&p.end, &p.records, &p.times.min, &p.ownTimes, &p.part, &p.span.min, &p.span.max, &p.revised, &p.gaps, &b.summary, &b.data}
	last, size := &piece{}, 0
	for row := range tx.query(query, c.view.sealed.id, c.position, c.end, f.From, f.To, step, hash, maxSegmentRecords, origin, f.horizon) {
		row(targets...)
		if p.first() >= c.end {
			break
		}
		if p.end != last.end && size >= fetchBytes {
			return pieces, true
		}
		if p.end != last.end || p.part != last.part {
			pieces = append(pieces, p)
			last = &pieces[len(pieces)-1]
		}
		if b.summary != nil || b.data != nil {
			last.blocks = append(last.blocks, b)
		}
		size += 256 + len(p.gaps) + len(b.summary) + len(b.data)
	}
	return pieces, false
}

func (c *cursor) read(p *piece, visit func(Record) error) error {
	if !c.filter.overlaps(p.span) {
		return nil // The span has shrunk.
	}
	var records []Record
	var err error
	switch {
	case c.canSumUp(p):
		err = c.window.addPiece(p)
	case c.filter.Key != nil || c.filter.byOwnTime:
		records, err = c.view.reader.some(&p.segment, c.filter)
	default:
		records, err = c.view.reader.all(&p.segment)
	}
	if errors.Is(err, codec.ErrDamaged) {
		return visit(Record{Gap: &Gap{From: p.span.min, To: p.span.max, Reason: Damaged}, position: p.first()})
	}
	for i := 0; i < len(records) && err == nil; i++ {
		if r := &records[i]; r.position >= c.position && r.position < c.end {
			err = visit(*r)
		}
	}
	return err
}

// canSumUp reports whether the times in p's blocks alone decide which signals count.
func (c *cursor) canSumUp(p *piece) bool {
	if c.window == nil || p.first() < c.position || p.end > c.end {
		return false
	}
	if c.filter.byOwnTime {
		return p.times.min >= c.filter.horizon
	}
	return !p.ownTimes
}
