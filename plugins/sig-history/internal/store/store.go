// Package store keeps the signals of terminals in one SQLite file.
//
// A signal's way through it: [Series.Signals] appends it to its terminal's head, in memory. Within a
// second the writer saves what is new in all heads as one row of the journal, so a commit writes
// little, however many terminals there are. A head that is large or old is sealed into segments of
// compressed blocks, together with the small segments before it, and leaves the journal. A query reads
// a snapshot of the head and the segments before it.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/terminal"
)

// FileName is the store's name in its folder.
const FileName = "history.db"

// Options say what a store keeps.
type Options struct {
	// Terminals are those that the caller records. For the others, this run is a gap.
	Terminals terminal.Patterns
	Keep      time.Duration
	MaxBytes  int64
	Log       hclog.Logger
	// Now is the wall clock, which may step.
	Now func() time.Time
	// Received counts all signals, Saved those put on disk, and Dropped those that became gaps for want of room.
	Received, Saved, Dropped *atomic.Uint64
}

// Store may be used from any goroutine, except that one at a time calls Begin, Run, Commit and Close: the writer.
type Store struct {
	options        Options
	db             *database
	arrived, hurry wake.Bell

	mu      sync.Mutex
	series  map[terminal.Ref]*Series
	active  map[*Series]struct{} // those with a head or a pending gap
	runs    runs
	held    int // the size of all heads
	unsaved int // bytes that have arrived since the last commit began
	clock   steadyClock
	problem error // why the last commit failed

	// Owned by the writer.
	journal   journal
	runsSaved bool
}

// Open opens the store in dir, or begins one. A damaged file is set aside. It writes nothing else,
// so it works on a full disk.
func Open(dir string, options Options) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, FileName))
	if err != nil {
		return nil, err
	}
	s, err := open(path, options, false)
	if isDiskTrouble(err) {
		options.Log.Warn("the disk seems full, so other programs cannot read the history until its next start", "error", err)
		s, err = open(path, options, true)
	}
	if isDamage(err) {
		s, err = replaceDamaged(path, options, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return s, nil
}

func replaceDamaged(path string, options Options, damage error) (*Store, error) {
	aside := path + ".damaged-" + options.Now().UTC().Format("20060102T150405.000")
	for _, suffix := range []string{"-shm", "-wal", ""} {
		if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	options.Log.Error("the history is damaged; it has been set aside, and a new one begins", "file", aside, "error", damage)
	s, err := open(path, options, false)
	if err == nil {
		s.runs[0].since, s.runs[0].reason = max(s.horizon(), 1), Damaged
	}
	return s, err
}

func open(path string, options Options, alone bool) (*Store, error) {
	db, err := openDatabase(path, min(options.MaxBytes/16, 1<<20), alone)
	if err != nil {
		return nil, err
	}
	s := &Store{
		options: options, db: db, arrived: wake.New(), hurry: wake.New(),
		series: map[terminal.Ref]*Series{}, active: map[*Series]struct{}{},
	}
	next := run{terminals: options.Terminals}
	err = db.checkFormat()
	if err == nil && db.created {
		err = db.write(func(tx *transaction) {
			s.loadTerminals(tx)
			s.loadRuns(tx)
			next.since, next.reason = s.replayJournal(tx)
		})
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	s.runs = s.runs.begin(next, s.horizon())
	return s, nil
}

func (s *Store) loadTerminals(tx *transaction) {
	for row := range tx.query(`SELECT name, id, sealed_end, last_time, last_run, signals, bytes, keys FROM terminals`) {
		var name string
		var state sealedState
		row(&name, &state.id, &state.end, &state.lastTime, &state.lastRun, &state.signals, &state.bytes, &state.keys)
		ref, err := terminal.Parse(name)
		tx.fail(err)
		series := s.seriesOf(ref)
		series.sealed, series.progress = state, state.progress
	}
}

func (s *Store) loadRuns(tx *transaction) {
	for row := range tx.query(`SELECT id, since, started, min(max(reason, 0), ?), terminals FROM runs ORDER BY id`, Damaged) {
		var r run
		var patterns string
		row(&r.id, &r.since, &r.started, &r.reason, &patterns)
		terminals, err := terminal.ParsePatterns(strings.Fields(patterns))
		tx.fail(err)
		r.terminals = terminals
		s.runs = append(s.runs, r)
	}
}

func saveRuns(tx *transaction, all runs) {
	tx.exec(`DELETE FROM runs`)
	for _, r := range all {
		tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?, ?)`, r.id, r.since, r.started, r.reason, strings.Join(r.terminals.Strings(), " "))
	}
}

// Series returns the history of an output, to record into.
func (s *Store) Series(ref terminal.Ref) *Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seriesOf(ref.With(""))
}

func (s *Store) seriesOf(ref terminal.Ref) *Series {
	if s.series[ref] == nil {
		s.series[ref] = &Series{store: s, ref: ref, name: ref.String()}
	}
	return s.series[ref]
}

// Begin ends the outage before this run, and makes the first commit, so that a crash from now on
// is noticed. Call it once the terminals are tapped.
func (s *Store) Begin() {
	s.mu.Lock()
	s.runs[len(s.runs)-1].started = s.now()
	s.mu.Unlock()
	_ = s.Commit() // It reports a failure, and has Run try again.
}

// Problem says why nothing can be written now, or returns nil.
func (s *Store) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// Held returns the bytes that the heads take in memory.
func (s *Store) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}

// Size returns the bytes that the store takes on disk.
func (s *Store) Size() int64 { return fileSize(s.db.path) + fileSize(s.db.path+"-wal") }

func (s *Store) now() int64 { return s.options.Now().UnixMilli() }

// horizon returns the time before which nothing is kept. The caller holds the mutex.
func (s *Store) horizon() int64 {
	return s.clock.read(s.now(), time.Now()) - s.options.Keep.Milliseconds()
}
