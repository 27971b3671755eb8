package store

import (
	"maps"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
)

// steadyClock follows the wall clock, but believes a step forward only once it has lasted, so that
// a clock which is wrong for a moment does not delete the history.
type steadyClock struct {
	wall     int64
	believed time.Time // when wall was read, on the monotonic clock
}

func (c *steadyClock) read(wall int64, now time.Time) int64 {
	const tolerance, probation = time.Minute, time.Hour
	elapsed := now.Sub(c.believed)
	if elapsed < probation && wall > c.wall+(elapsed+tolerance).Milliseconds() {
		return c.wall + elapsed.Milliseconds()
	}
	c.wall, c.believed = wall, now
	return wall
}

// expire deletes segments whose records are all too old. Queries leave those out already, so after a
// failure the next call is soon enough.
func (s *Store) expire() {
	if s.journal.olderThan(s.options.Keep) {
		s.journal.due = s.journal.lastID
		_ = s.Commit() // It reports a failure, and has Run try again.
	}
	for more := s.db.created; more; {
		more = s.expireSome()
		if more && len(s.arrived) > 0 {
			_ = s.Commit()
		}
	}
}

func (s *Store) expireSome() (more bool) {
	const batch = 64
	s.mu.Lock()
	horizon := s.horizon()
	s.mu.Unlock()
	edit, err := s.edit(func(e *editor) {
		expired := findSegments(e.tx, `terminal IN (SELECT id FROM terminals) AND max_time < ? LIMIT ?`, horizon, batch)
		if len(expired) == 0 {
			return
		}
		byID := map[int64]*Series{}
		for _, series := range s.allSeries() {
			byID[series.sealed.id] = series
		}
		for i := range expired {
			e.deleteSegment(e.change(byID[expired[i].terminal]), &expired[i])
		}
		more = len(expired) == batch
		e.shrink()
	})
	if err != nil {
		return false
	}
	s.settle(edit, nil, 0)
	s.db.trimLog()
	return more
}

func (s *Store) allSeries() []*Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.series))
}

// shrink gives free pages back to the file system, but for those that new data will soon fill.
func (e *editor) shrink() {
	const maxPages = 4096 // in one commit
	pages := e.tx.number(`PRAGMA page_count`)
	free := e.tx.number(`PRAGMA freelist_count`)
	tooLarge := pages*pageBytes > e.store.fileLimit()
	if !tooLarge && free < pages/4 {
		return
	}
	// The statement frees one page at each step.
	freed := 0
	for range e.tx.query(`PRAGMA incremental_vacuum`) {
		freed++
		if freed == maxPages {
			break
		}
	}
}

// fileLimit leaves room for the write-ahead log.
func (s *Store) fileLimit() int64 { return s.options.MaxBytes - 2*s.db.logBytes }

// evict deletes until the store fits its limit: the oldest segments of the terminal that takes most,
// and when no segment is left, the oldest of the keys' newest signals.
func (e *editor) evict() {
	tooLarge := func() bool {
		used := e.tx.number(`PRAGMA page_count`) - e.tx.number(`PRAGMA freelist_count`)
		return used*pageBytes > e.store.fileLimit()
	}
	var all []*Series
	for tooLarge() {
		if all == nil {
			all = e.store.allSeries()
		}
		evicted := e.evictSegment(all)
		if !evicted {
			evicted = e.evictKeys(all)
		}
		if !evicted {
			break
		}
	}
	if len(e.changed) > 0 {
		e.shrink()
	}
}

func (e *editor) evictSegment(all []*Series) bool {
	var largest *Series
	var most int64
	for _, series := range all {
		bytes := series.sealed.bytes
		if state := e.changed[series]; state != nil {
			bytes = state.bytes
		}
		if bytes > most {
			largest, most = series, bytes
		}
	}
	if largest == nil {
		return false
	}
	state := e.change(largest)
	oldest := findSegments(e.tx, `terminal = ? ORDER BY end_at LIMIT 1`, state.id)
	if len(oldest) == 0 {
		return false
	}
	s := &oldest[0]
	e.deleteSegment(state, s)
	e.tx.exec(`UPDATE terminals SET evicted_end = ?1, evicted_from = min(coalesce(evicted_from, ?2), ?2),
		evicted_to = max(coalesce(evicted_to, ?3), ?3) WHERE id = ?4`, s.end, s.times.min, s.times.max, state.id)
	return true
}

func (e *editor) evictKeys(all []*Series) bool {
	id := e.tx.number(`SELECT terminal FROM latest GROUP BY terminal ORDER BY sum(length(key) + length(value)) DESC LIMIT 1`)
	for _, series := range all {
		state := e.changed[series]
		if state == nil {
			state = &series.sealed
		}
		if id != 0 && state.id == id {
			e.forgetKeys(series, state.keys/8+1)
			return true
		}
	}
	return false
}

// forgetKeys deletes the newest signals of the count keys that have been silent longest.
func (e *editor) forgetKeys(series *Series, count int64) {
	state := e.change(series)
	e.tx.exec(`DELETE FROM latest WHERE terminal = ?1 AND key IN (SELECT key FROM latest WHERE terminal = ?1 ORDER BY time LIMIT ?2)`, state.id, count)
	state.keys = e.tx.number(`SELECT count(*) FROM latest WHERE terminal = ? AND key != ?`, state.id, block.NoKey)
	e.store.options.Log.Warn("the history has no room for the newest signal of every key, and forgets the keys that have been silent longest",
		"terminal", series.name, "forgotten", count, "kept", state.keys)
}
