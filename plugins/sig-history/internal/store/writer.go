package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
)

const (
	// commitInterval is the longest that a signal waits for its commit to begin. The rest of its second is for the disk.
	commitInterval = 700 * time.Millisecond
	// A head is sealed at sealBytes. All heads are once the journal has journalBytes or is journalAge old.
	sealBytes    = 4 << 20
	journalBytes = 16 << 20
	journalAge   = 10 * time.Minute
	// upkeepBudget is the time that a commit spends on work that can wait for the next one.
	upkeepBudget = 100 * time.Millisecond
	// closeBudget is the same at a stop. What is left stays in the journal.
	closeBudget = 1500 * time.Millisecond
)

// Run commits what arrives and deletes what expires, until ctx ends. While neither happens, it writes nothing.
func (s *Store) Run(ctx context.Context) {
	expiry := time.NewTicker(min(max(s.options.Keep/10, time.Second), time.Minute))
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-expiry.C:
			s.expire()
		case <-s.arrived:
			pause(ctx, commitInterval, s.hurry)
			s.commitOrBackOff(ctx)
		}
	}
}

func (s *Store) commitOrBackOff(ctx context.Context) {
	if ctx.Err() != nil {
		return // Close commits.
	}
	began := time.Now()
	if err := s.Commit(); err != nil {
		// Each try encodes all that waits, which must not take the processor from the host.
		pause(ctx, min(5*time.Since(began), 10*time.Second), nil)
	}
}

func pause(ctx context.Context, length time.Duration, early <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(length):
	}
}

// Commit puts all that has arrived on disk. After a failure it stays in memory, for the next commit.
func (s *Store) Commit() error {
	if s.journal.olderThan(journalAge) || s.journal.bytes > s.journalLimit() {
		s.journal.due = s.journal.lastID
	}
	err := s.commit(false)
	s.report(err)
	if err != nil {
		s.arrived.Ring()
	}
	return err
}

// Close commits, seals what it has time for, and closes the file. No signal may arrive from now on.
func (s *Store) Close() error {
	s.report(nil) // So that pending gaps are saved.
	err := s.commit(true)
	if err == nil {
		_, _ = s.db.writer.Exec("PRAGMA incremental_vacuum(4096)") // It only gives back room.
	} else {
		err = fmt.Errorf("the newest signals could not be saved, and will read as a gap: %w", err)
	}
	return errors.Join(err, s.db.close())
}

func (s *Store) report(err error) {
	if isDiskTrouble(err) {
		err = fmt.Errorf("the disk is full or failing: %w", err)
	}
	s.mu.Lock()
	before := s.problem
	s.problem = err
	s.mu.Unlock()
	if before == nil && err != nil {
		s.options.Log.Error("cannot write the history; signals wait in memory, and what does not fit becomes a gap", "error", err)
	}
}

// frozenHead is the part of a head that a commit works on. Nothing else changes those chunks.
type frozenHead struct {
	series *Series
	chunks []chunk
	progress
	saved, size int
	// firstEntry is the oldest row of the journal that the series needs, if it stays unsealed.
	firstEntry int64
	sealed     bool
}

// freeze closes the open chunks, and returns the heads that have been longest in the journal first.
func (s *Store) freeze(entry int64) (heads []frozenHead, all runs, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for series := range s.active {
		// While commits fail, one gap grows instead.
		if series.pending.Lost.Count > 0 && s.problem == nil {
			series.addGap(series.pending)
			series.pending = Gap{}
		}
		series.open = false
		head := frozenHead{series: series, chunks: slices.Clip(series.head), progress: series.progress, saved: series.saved, size: series.held, firstEntry: entry}
		if series.saved > 0 {
			head.firstEntry = series.firstEntry
		}
		heads = append(heads, head)
	}
	s.unsaved = 0
	now = s.now()
	if s.problem != nil {
		now = s.oldestPending(now)
	}
	return heads, slices.Clone(s.runs), now
}

// oldestPending returns the time up to which all is accounted for, if the pending gaps are not saved.
func (s *Store) oldestPending(now int64) int64 {
	for series := range s.active {
		if series.pending.Lost.Count > 0 {
			now = min(now, series.pending.From)
			s.arrived.Ring()
		}
	}
	return now
}

func (s *Store) commit(closing bool) error {
	if !s.db.created {
		if err := s.db.create(); err != nil {
			return err
		}
	}
	entry := s.journal.lastID + 1
	heads, allRuns, now := s.freeze(entry)
	slices.SortFunc(heads, func(a, b frozenHead) int {
		return cmp.Or(cmp.Compare(a.firstEntry, b.firstEntry), cmp.Compare(a.series.name, b.series.name))
	})
	var plain []byte
	oldestNeeded := entry
	edit, err := s.edit(func(e *editor) {
		if !s.runsSaved {
			saveRuns(e.tx, allRuns)
		}
		s.sealHeads(e, heads, closing)
		for _, head := range heads {
			if head.sealed {
				continue
			}
			oldestNeeded = min(oldestNeeded, head.firstEntry)
			for i := head.saved; i < len(head.chunks); i++ {
				plain = appendChunk(plain, head.series.name, head.progress, &head.chunks[i])
			}
		}
		e.tx.exec(`DELETE FROM journal WHERE id < ? OR id >= ?`, oldestNeeded, entry)
		e.tx.exec(`INSERT INTO journal VALUES (?, ?, ?, ?)`, entry, now, closing, codec.Compress(plain))
		e.evict()
	})
	if err != nil {
		return err
	}
	s.runsSaved = true
	s.journal.dropBefore(oldestNeeded)
	s.journal.add(entry, len(plain))
	s.settle(edit, heads, entry)
	s.db.trimLog()
	return nil
}

func (s *Store) sealHeads(e *editor, heads []frozenHead, closing bool) {
	deadline := time.Now().Add(upkeepBudget)
	if closing {
		deadline = time.Now().Add(closeBudget)
	}
	// Nothing can be evicted from the journal, so keeping it near its limit goes before the budget.
	grown := s.journal.bytes
	for i := range heads {
		if !s.isLarge(&heads[i]) {
			for _, c := range heads[i].chunks[heads[i].saved:] {
				grown += c.size()
			}
		}
	}
	overfull := grown > 2*s.journalLimit()
	for i := range heads {
		head := &heads[i]
		due := closing || head.firstEntry <= s.journal.due
		if overfull || s.isLarge(head) || (due && time.Now().Before(deadline)) {
			e.seal(head)
			head.sealed = true
		}
	}
}

func (s *Store) journalLimit() int { return int(min(journalBytes, s.options.MaxBytes/8)) }

func (s *Store) isLarge(head *frozenHead) bool { return head.size >= min(sealBytes, s.journalLimit()) }

// settle brings memory in line with a commit, in one step for queries.
func (s *Store) settle(e *editor, heads []frozenHead, entry int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for series, state := range e.changed {
		series.sealed = *state
	}
	for _, head := range heads {
		series := head.series
		for _, c := range head.chunks[head.saved:] {
			s.options.Saved.Add(uint64(c.signals.Len()))
		}
		switch {
		case head.sealed:
			series.markSealed(len(head.chunks))
		case head.saved < len(head.chunks):
			series.markSaved(len(head.chunks), entry)
		}
		if len(series.head) == 0 && series.pending.Lost.Count == 0 {
			delete(s.active, series)
		}
	}
}

// editor changes the sealed part of the store in one transaction.
type editor struct {
	store *Store
	tx    *transaction
	// changed is what the series' sealed states will be after the commit.
	changed map[*Series]*sealedState
	cutter  *cutter
}

// edit runs work in a transaction. If that succeeds, the caller must settle the editor.
func (s *Store) edit(work func(*editor)) (*editor, error) {
	e := &editor{store: s, changed: map[*Series]*sealedState{}, cutter: cutters.Get().(*cutter)}
	defer cutters.Put(e.cutter)
	err := s.db.write(func(tx *transaction) {
		e.tx = tx
		work(e)
		for _, state := range e.changed {
			tx.exec(`UPDATE terminals SET sealed_end = ?, last_time = ?, last_run = ?, signals = ?, bytes = ?, keys = ? WHERE id = ?`,
				state.end, state.lastTime, state.lastRun, state.signals, state.bytes, state.keys, state.id)
		}
	})
	return e, err
}

// change returns the state of a series, to be changed.
func (e *editor) change(series *Series) *sealedState {
	if e.changed[series] == nil {
		state := series.sealed
		if state.id == 0 {
			_, state.id = e.tx.exec(`INSERT INTO terminals (name) VALUES (?)`, series.name)
		}
		e.changed[series] = &state
	}
	return e.changed[series]
}
