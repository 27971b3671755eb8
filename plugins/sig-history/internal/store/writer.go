package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/x/journal"
)

const (
	// What arrives is safe in the host's log, so a commit need only keep that short. It begins after
	// busyInterval if busyBytes have arrived by then, and otherwise trickleInterval later.
	busyInterval, trickleInterval = 700 * time.Millisecond, 1300 * time.Millisecond
	busyBytes                     = 128 << 10
	// A head is sealed at sealBytes. All heads are once the journal has journalBytes or is journalAge old.
	sealBytes    = 4 << 20
	journalBytes = 16 << 20
	journalAge   = 10 * time.Minute
	// upkeepBudget is the time that a commit spends on work that can wait for the next one.
	upkeepBudget = 100 * time.Millisecond
	// closeBudget is the same at a stop. What is left stays in the journal.
	closeBudget = 1500 * time.Millisecond
)

// Run commits what arrives and deletes what expires, until ctx ends. While neither happens, it writes
// nothing. It tells confirm whenever more is on disk.
func (s *Store) Run(ctx context.Context, confirm func(Positions)) {
	expiry := time.NewTicker(s.options.expiryInterval())
	defer expiry.Stop()
	confirmed := s.saved
	// The first commit creates the file, or brings it within a limit that has been lowered.
	s.commitOrBackOff(ctx)
	for {
		if s.saved != confirmed {
			confirmed = s.saved
			confirm(confirmed)
		}
		select {
		case <-ctx.Done():
			return
		case <-expiry.C:
			s.expire()
		case <-s.arrived:
			wake.Sleep(ctx, busyInterval, s.hurry)
			if s.isTrickling() {
				wake.Sleep(ctx, trickleInterval, s.hurry)
			}
			s.commitOrBackOff(ctx)
		}
	}
}

func (s *Store) isTrickling() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unsaved < busyBytes && s.problem == nil
}

func (s *Store) commitOrBackOff(ctx context.Context) {
	if ctx.Err() != nil {
		return // Close commits.
	}
	began := time.Now()
	if err := s.Commit(); err != nil {
		// Each try encodes all that waits, which must not take the processor from the host.
		wake.Sleep(ctx, min(5*time.Since(began), 10*time.Second), nil)
	}
}

// Commit puts all that has arrived on disk. After a failure it stays in memory, for the next commit.
func (s *Store) Commit() error {
	if s.log.olderThan(journalAge) || s.log.bytes > s.journalLimit() {
		s.log.due = s.log.lastID
	}
	err := s.commitOrReplace(false)
	s.report(err)
	if err != nil {
		s.arrived.Ring()
	}
	return err
}

// Close commits, seals what it has time for, and closes the file. Nothing may arrive from now on.
// What it cannot save stays in the host's log.
func (s *Store) Close() error {
	return errors.Join(s.commitOrReplace(true), s.db.close())
}

func (s *Store) commitOrReplace(closing bool) error {
	if s.damage == nil {
		err := s.commit(closing)
		if !isDamage(err) {
			return err
		}
		s.damage = err
	}
	if err := s.replaceDamaged(s.damage); err != nil {
		return err
	}
	s.damage = nil
	return s.commit(closing)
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
		s.options.Log.Error("cannot write the history; signals wait in the host, and what does not fit there becomes a gap", "error", err)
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

// frozen is what a commit saves.
type frozen struct {
	// heads has those that have been longest in the journal first.
	heads       []frozenHead
	events      []journal.Event
	runs        runs
	runsChanged int
	reached     Positions
	time        int64
}

// freeze closes the open chunks. entry is the row of the journal that the commit will write.
func (s *Store) freeze(entry int64) *frozen {
	s.mu.Lock()
	f := &frozen{events: slices.Clip(s.events.unsaved), runs: slices.Clone(s.runs), runsChanged: s.runsChanged, reached: s.reached, time: s.now()}
	for series := range s.active {
		series.placePending()
		series.open = false
		head := frozenHead{series: series, chunks: slices.Clip(series.head), progress: series.progress, saved: series.saved, size: series.held, firstEntry: entry}
		if series.saved > 0 {
			head.firstEntry = series.firstEntry
		}
		f.heads = append(f.heads, head)
	}
	s.unsaved = 0
	s.mu.Unlock()
	slices.SortFunc(f.heads, func(a, b frozenHead) int {
		return cmp.Or(cmp.Compare(a.firstEntry, b.firstEntry), cmp.Compare(a.series.name, b.series.name))
	})
	return f
}

func (s *Store) commit(closing bool) error {
	if !s.db.created {
		if err := s.db.create(); err != nil {
			return err
		}
	}
	entry := s.log.lastID + 1
	f := s.freeze(entry)
	var plain []byte
	oldestNeeded := entry
	edit, err := s.edit(func(e *editor) {
		if f.runsChanged != s.runsSaved {
			saveRuns(e.tx, f.runs)
			e.events.save(e.tx) // With the first run, the alarms' journal begins.
		}
		for i := range f.events {
			e.saveEvent(&f.events[i])
		}
		s.sealHeads(e, f.heads, closing)
		for _, head := range f.heads {
			if head.sealed {
				continue
			}
			oldestNeeded = min(oldestNeeded, head.firstEntry)
			for i := head.saved; i < len(head.chunks); i++ {
				plain = appendChunk(plain, head.series.name, head.progress, &head.chunks[i])
			}
		}
		signals, events := f.reached.Signals, f.reached.Events
		e.tx.exec(`DELETE FROM journal WHERE id < ? OR id >= ?`, oldestNeeded, entry)
		e.tx.exec(`INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, entry, f.time, closing, codec.Compress(plain),
			int64(signals.Epoch), int64(signals.Offset), int64(events.Epoch), int64(events.Offset))
		e.evict()
	})
	if err != nil {
		return err
	}
	s.runsSaved, s.saved = f.runsChanged, f.reached
	s.log.dropBefore(oldestNeeded)
	s.log.add(entry, len(plain))
	s.settleCommit(edit, f, entry)
	return s.shrink(closing)
}

func (s *Store) sealHeads(e *editor, heads []frozenHead, closing bool) {
	deadline := time.Now().Add(upkeepBudget)
	if closing {
		deadline = time.Now().Add(closeBudget)
	}
	// Nothing can be evicted from the journal, so keeping it near its limit goes before the budget.
	grown := s.log.bytes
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
		due := closing || head.firstEntry <= s.log.due
		if overfull || s.isLarge(head) || (due && time.Now().Before(deadline)) {
			e.seal(head)
			head.sealed = true
		}
	}
}

func (s *Store) journalLimit() int { return int(min(journalBytes, s.options.MaxBytes/8)) }

func (s *Store) isLarge(head *frozenHead) bool { return head.size >= min(sealBytes, s.journalLimit()) }

// settleCommit brings memory in line with a commit, in one step for queries.
func (s *Store) settleCommit(e *editor, f *frozen, entry int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.apply()
	s.events.unsaved = slices.Clone(s.events.unsaved[len(f.events):])
	for _, head := range f.heads {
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
