package store

import (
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

// expire deletes the segments and events that are too old. Queries leave those out already, so after a
// failure the next call is soon enough.
func (s *Store) expire() {
	if s.log.olderThan(s.options.Keep) {
		s.log.due = s.log.lastID
		_ = s.Commit() // It reports a failure, and has Run try again.
	}
	var err error
	for todo, more := s.allSeries(), s.db.created; more && err == nil; {
		todo, more, err = s.expireSome(todo)
		if more && len(s.arrived) > 0 {
			_ = s.Commit()
		}
	}
	if err == nil && s.db.created {
		err = s.shrink(false)
	}
	if isDamage(err) {
		s.damage = err
		_ = s.Commit()
	}
}

// expireSome does what fits in a short transaction, and returns the series that it has not finished.
func (s *Store) expireSome(todo []*Series) (rest []*Series, more bool, err error) {
	const batch = 64
	s.mu.Lock()
	now := s.horizon(0)
	s.mu.Unlock()
	edit, err := s.edit(func(e *editor) {
		for room := batch; room > 0 && len(todo) > 0; {
			series := todo[0]
			expired := findSegments(e.tx, `terminal = ? AND max_time < ? LIMIT ?`, series.sealed.id, now-series.keep, room)
			for i := range expired {
				e.deleteSegment(e.change(series), &expired[i])
			}
			room -= len(expired)
			if room > 0 {
				todo = todo[1:]
			}
		}
		hadEvents := e.deleteEvents(now - s.options.KeepAlarms.Milliseconds() - 1)
		more = hadEvents || len(todo) > 0
	})
	if err == nil {
		s.settle(edit)
	}
	return todo, more, err
}

// shrink gives free pages back to the file system, but for those that new data will soon fill. Each
// transaction moves only a few, so that SQLite's log needs little room.
func (s *Store) shrink(closing bool) (err error) {
	const maxPages = 1024
	deadline := time.Now().Add(closeBudget)
	for freed := maxPages; freed == maxPages && err == nil; s.db.trimLog(freed > 0) {
		if time.Now().After(deadline) {
			s.arrived.Ring() // The next commit goes on.
			break
		}
		freed = 0
		err = s.db.write(func(tx *transaction) {
			pages, free := tx.number(`PRAGMA page_count`), tx.number(`PRAGMA freelist_count`)
			if !closing && pages*pageBytes <= s.options.fileLimit() && free < pages/4 {
				return
			}
			// The statement frees one page at each step.
			for range tx.query(`PRAGMA incremental_vacuum`) {
				freed++
				if freed == maxPages {
					break
				}
			}
		})
	}
	if isDamage(err) {
		return err
	}
	return nil // Any other failure only leaves the room taken.
}

// evict deletes until the store fits its limit: the oldest segments of the terminal that takes most,
// and when no segment is left, the oldest of the keys' newest signals. The alarms' events go only
// while they take more than half of the limit themselves.
func (e *editor) evict() {
	limit := e.store.options.fileLimit()
	tooLarge := func() bool {
		used := e.tx.number(`PRAGMA page_count`) - e.tx.number(`PRAGMA freelist_count`)
		return used*pageBytes > limit
	}
	var all []*Series
	for evicted := true; evicted && tooLarge(); {
		if all == nil {
			all = e.store.allSeries()
		}
		evicted = false
		if e.events.bytes > limit/2 {
			evicted = e.evictEvents()
		}
		if !evicted {
			evicted = e.evictSegment(all)
		}
		if !evicted {
			evicted = e.evictKeys(all)
		}
	}
}

func (e *editor) evictEvents() bool {
	found := e.deleteEvents(Forever)
	if found && !e.store.warnedOfEvents {
		e.store.warnedOfEvents = true
		e.store.options.Log.Warn("the alarms' journal takes half of history.max_bytes, and loses its oldest events")
	}
	return found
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
	e.tx.exec(`UPDATE terminals SET evicted_end = ?1,
		evicted_from = min(coalesce(evicted_from, ?2), ?2), evicted_to = max(coalesce(evicted_to, ?3), ?3),
		evicted_from_at = min(coalesce(evicted_from_at, first), first), evicted_to_at = max(coalesce(evicted_to_at, last), last)
		FROM (SELECT min(min_at) AS first, max(max_at) AS last FROM parts WHERE terminal = ?4 AND end_at = ?1)
		WHERE id = ?4`, s.end, s.times.min, s.times.max, state.id)
	e.deleteSegment(state, s)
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

func (e *editor) countKeys(state *sealedState) {
	state.keys = e.tx.number(`SELECT count(*) FROM latest WHERE terminal = ? AND key != ?`, state.id, block.NoKey)
}

// forgetKeys deletes the newest signals of the count keys that have been silent longest.
func (e *editor) forgetKeys(series *Series, count int64) {
	state := e.change(series)
	e.tx.exec(`DELETE FROM latest WHERE terminal = ?1 AND key IN (SELECT key FROM latest WHERE terminal = ?1 ORDER BY time LIMIT ?2)`, state.id, count)
	e.countKeys(state)
	e.store.options.Log.Warn("the history has no room for the newest signal of every key, and forgets the keys that have been silent longest",
		"terminal", series.name, "forgotten", count, "kept", state.keys)
}
