package store

import (
	"context"
	"errors"
	"os"
	"slices"
)

// setAside renames a damaged file, and returns a new one that has what can be read of the alarms' events.
func setAside(path string, options *Options, damage error) (*database, string, error) {
	aside := path + ".damaged-" + options.Now().UTC().Format("20060102T150405.000")
	for _, suffix := range []string{"-shm", "-wal", ""} {
		if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, "", err
		}
	}
	options.Log.Error("the history is damaged; it has been set aside, and a new one begins", "file", aside, "error", damage)
	db, err := openDatabase(path, options.logBytes(), false)
	if err != nil {
		return nil, "", err
	}
	if err := salvageEvents(aside, db); err != nil {
		options.Log.Error("the alarms' journal could not be taken over whole from the damaged file", "error", err)
	}
	return db, aside, nil
}

// salvageEvents copies events until one cannot be read. Unless it has all, the journal is complete only from now on.
func salvageEvents(damaged string, db *database) error {
	if fileSize(damaged) == 0 {
		return errCutShort
	}
	source, err := connect(damaged, "query_only(1)")
	if err != nil {
		return err
	}
	defer source.Close()
	if err := db.create(); err != nil {
		return err
	}
	var readErr error
	err = db.write(func(tx *transaction) {
		var totals eventTotals
		readErr = transact(context.Background(), source, func(old *transaction) {
			for row := range old.query(`SELECT id, time, since, until, period, rise, data FROM events ORDER BY id`) {
				var e storedEvent
				row(&totals.lastID, &e.time, &e.since, &e.until, &e.period, &e.rise, &e.data)
				if old.err == nil {
					totals.insert(tx, &e)
				}
			}
			totals.completeFrom = old.number(`SELECT complete_from FROM event_totals`)
		})
		totals.save(tx)
	})
	return errors.Join(err, readErr)
}

// replaceDamaged goes on in a new file, with what is in memory. All before that reads as a gap.
func (s *Store) replaceDamaged(damage error) error {
	if s.db != nil {
		_ = s.db.close() // It is given up in any case.
	}
	db, aside, err := setAside(s.path, &s.options, damage)
	if err != nil {
		return err
	}
	var totals eventTotals
	if db.created {
		if err := db.write(totals.load); err != nil {
			return errors.Join(err, db.close())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.db, s.setAside, s.log = db, aside, headLog{}
	s.events.saved = totals
	s.events.saved.completeSince(now)
	damaged := run{since: max(s.horizon(s.options.longestKeep()), 1), started: now, reason: Damaged}
	for ref, series := range s.series {
		if len(series.head) == 0 {
			series.sealed, series.progress = sealedState{}, progress{}
			continue
		}
		for _, gap := range s.runs.outages(ref, series.progress, now) {
			series.addGap(gap)
		}
		series.rebase(newGap(Damaged, damaged.since, series.head[0].times.min))
	}
	s.runs = nil
	s.addRun(damaged)
	return nil
}

// rebase makes the head, after a gap, all that the series has. It is yet to be saved.
func (s *Series) rebase(gap Gap) {
	first := newChunk(0)
	first.addGap(gap)
	s.head = slices.Concat([]chunk{first}, s.head)
	for i := 1; i < len(s.head); i++ {
		s.head[i].first = s.head[i-1].first + int64(s.head[i-1].len())
	}
	s.hold(first.size())
	s.sealed, s.saved, s.lastRun = sealedState{}, 0, 1
}
