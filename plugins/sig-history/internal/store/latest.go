package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/terminal"
)

type keyed struct {
	key string
	Record
}

// Latest visits, by key, each key's last recorded signal before f.To, however old, if it meets f's
// condition. Where a key has later signals, it searches back as far as f.From.
func (v *View) Latest(ctx context.Context, f Filter, visit func(Record) error) error {
	earlier, err := v.latestBefore(ctx, v.settle(f))
	if err != nil {
		return err
	}
	f.From, f.horizon = math.MinInt64, math.MinInt64
	visit = f.apply(visit)
	return v.eachLatest(ctx, f.Key, func(k keyed) error {
		if r, found := earlier[k.key]; found {
			return visit(r)
		}
		return visit(k.Record)
	})
}

// latestBefore finds the last signal in the span for the keys whose newest signal is after it.
func (v *View) latestBefore(ctx context.Context, f Filter) (map[string]Record, error) {
	if f.To == Forever {
		return nil, nil
	}
	wanted, found := map[string]bool{}, map[string]Record{}
	err := v.eachLatest(ctx, f.Key, func(k keyed) error {
		if f.TimeOf(&k.Record) >= f.To {
			wanted[k.key] = true
		}
		return nil
	})
	f.Where = nil
	note := f.apply(func(r Record) error {
		key := block.KeyOf(r.Value)
		if r.Gap == nil && wanted[key] && r.position >= found[key].position {
			r.Value = r.Value.Clone()
			found[strings.Clone(key)] = r
		}
		return nil
	})
	for part := range v.backwards() {
		if err != nil || len(wanted) == 0 {
			break
		}
		err = part.scan(ctx, &f, nil, note)
		maps.DeleteFunc(wanted, func(key string, _ bool) bool {
			_, isFound := found[key]
			return isFound
		})
	}
	return found, err
}

// Newest is [View.Records] for only the last count signals, and the gaps after the first of them.
func (v *View) Newest(ctx context.Context, f Filter, count int, visit func(Record) error) (err error) {
	f = v.settle(f)
	tail, surplus := *v, -count
	if f.byOwnTime {
		f.From, err = v.countBackInTime(ctx, f, &surplus)
	} else {
		tail.start, err = v.countBack(ctx, f, &surplus)
	}
	if err != nil {
		return err
	}
	return tail.Records(ctx, f, func(r Record) error {
		if r.Gap == nil {
			surplus--
		}
		if surplus >= 0 {
			return nil
		}
		return visit(r)
	})
}

// countBack adds signals to a count, newest first, until it is no longer negative. It returns the position that it has reached.
func (v *View) countBack(ctx context.Context, f Filter, count *int) (int64, error) {
	for part := range v.backwards() {
		if err := part.count(ctx, f, count); err != nil || *count >= 0 {
			return part.start, err
		}
	}
	return v.start, nil
}

// countBackInTime is countBack by own time, and returns the time that it has reached.
func (v *View) countBackInTime(ctx context.Context, f Filter, count *int) (reached int64, err error) {
	earliest := f.From
	for parts := 1; err == nil && *count < 0 && f.To > earliest; parts *= 2 {
		f.From = earliest
		if v.sealed.id != 0 {
			err = v.db.read(ctx, func(tx *transaction) {
				for row := range tx.query(`SELECT max(min_at, ?1) FROM parts INDEXED BY parts_by_time
					WHERE terminal = ?2 AND max_at >= ?1 AND min_at < ?3 ORDER BY max_at DESC LIMIT 1 OFFSET ?4`, earliest, v.sealed.id, f.To, parts-1) {
					row(&f.From)
				}
			})
		}
		if err == nil {
			err = v.count(ctx, f, count)
		}
		f.To = f.From
	}
	return f.From, err
}

func (v *View) count(ctx context.Context, f Filter, count *int) error {
	return v.scan(ctx, &f, nil, f.apply(func(r Record) error {
		if r.Gap == nil {
			*count++
		}
		return nil
	}))
}

// backwards yields the view in parts, newest first, each twice as long as the one before it.
func (v *View) backwards() iter.Seq[*View] {
	return func(yield func(*View) bool) {
		part := *v
		for length := int64(minSegmentRecords); part.end > v.start; length *= 2 {
			part.start = max(part.end-length, v.start)
			if !yield(&part) {
				return
			}
			part.end = part.start
		}
	}
}

// CountKeys counts the keys whose newest signal is no older than since.
func (v *View) CountKeys(ctx context.Context, since int64) (count int, err error) {
	err = v.eachLatest(ctx, nil, func(k keyed) error {
		if k.key != block.NoKey && k.Time >= since {
			count++
		}
		return nil
	})
	return count, err
}

// eachLatest merges the head's newest signals with the sealed ones.
func (v *View) eachLatest(ctx context.Context, only *string, visit func(keyed) error) error {
	newer := v.latestInHead(only)
	for from, more := "", v.sealed.id != 0; more; {
		page, err := v.fetchLatest(ctx, only, from)
		if err != nil {
			return err
		}
		more = len(page) > 0 && only == nil
		for _, k := range page {
			from = k.key + "\x00"
			replaced := false
			for ; len(newer) > 0 && newer[0].key <= k.key && err == nil; newer = newer[1:] {
				replaced = newer[0].key == k.key
				err = visit(newer[0])
			}
			if err == nil && !replaced {
				err = visit(k)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, k := range newer {
		if err := visit(k); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) latestInHead(only *string) []keyed {
	latest := map[string]keyed{}
	for i := range v.head {
		for r := range v.head[i].records() {
			key := block.KeyOf(r.Value)
			if r.Gap == nil && (only == nil || key == *only) {
				latest[key] = keyed{key, r}
			}
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b keyed) int { return strings.Compare(a.key, b.key) })
}

func (v *View) fetchLatest(ctx context.Context, only *string, from string) (page []keyed, err error) {
	query := `SELECT key, time, at, value FROM latest WHERE terminal = ? AND key >= ? ORDER BY key`
	if only != nil {
		query, from = `SELECT key, time, at, value FROM latest WHERE terminal = ? AND key = ?`, *only
	}
	err = v.db.read(ctx, func(tx *transaction) {
		size := 0
		for row := range tx.query(query, v.sealed.id, from) {
			var k keyed
			var packed []byte
			row(&k.key, &k.Time, &k.At, &packed)
			var whole bool
			k.Value, whole = unpack(packed)
			if !whole {
				tx.fail(fmt.Errorf("the newest signal of the key %.100q: %w", k.key, codec.ErrDamaged))
			}
			page = append(page, k)
			size += 128 + len(packed)
			if size >= fetchBytes {
				break
			}
		}
	})
	return page, err
}

// Extent says what is kept of a terminal.
type Extent struct {
	// From is the time of the oldest record, by own time where there is one. To is when the newest signal was observed.
	From, To             int64
	Signals, Keys, Bytes int64
}

// Terminals lists those that have records, by name.
func (s *Store) Terminals() []terminal.Ref {
	var refs []terminal.Ref
	s.mu.Lock()
	for ref, series := range s.series {
		if series.end() > 0 {
			refs = append(refs, ref)
		}
	}
	s.mu.Unlock()
	slices.SortFunc(refs, func(a, b terminal.Ref) int { return strings.Compare(a.String(), b.String()) })
	return refs
}

// Extent measures the view.
func (v *View) Extent(ctx context.Context) (Extent, error) {
	e := Extent{From: v.lastTime, To: v.lastTime, Signals: v.sealed.signals, Keys: v.sealed.keys, Bytes: v.sealed.bytes}
	for i := range v.head {
		c := &v.head[i]
		e.Signals += int64(c.signals.Len())
		e.Bytes += int64(len(c.signals.Packed()))
		if c.signals.Len() > 0 {
			e.From = min(e.From, c.whens.min)
		}
	}
	if e.Signals > v.sealed.signals {
		keys, err := v.CountKeys(ctx, math.MinInt64)
		if err != nil {
			return e, err
		}
		e.Keys = int64(keys)
	}
	var err error
	if v.sealed.signals > 0 {
		err = v.db.read(ctx, func(tx *transaction) {
			oldest := `SELECT min_at FROM parts WHERE terminal = ? ORDER BY end_at LIMIT 1`
			if v.ownTimes {
				oldest = `SELECT min_at FROM parts WHERE terminal = ? ORDER BY min_at LIMIT 1`
			}
			e.From = min(e.From, cmp.Or(tx.number(oldest, v.sealed.id), e.From))
		})
	}
	if !v.ownTimes {
		e.From = min(max(e.From, v.horizon), e.To)
	}
	return e, err
}
