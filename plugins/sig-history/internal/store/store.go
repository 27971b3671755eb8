// Package store keeps the signals of terminals, and the alarms' events, in one SQLite file.
//
// A signal's way through it: [Store.Append] adds it to its terminal's head, in memory. The writer then
// saves what is new in all heads as one row of the table journal, with the position in the host's log
// that this reaches. So a commit writes little, however many terminals there are, and the host can
// trim its log within seconds. A head that is large or old is sealed into segments of compressed
// blocks, together with the small segments before it, and leaves that table. A query reads a snapshot
// of the head and the segments before it.
package store

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/terminal"
)

// FileName is the store's name in its folder.
const FileName = "history.db"

// Position is a place in a log of the host.
type Position struct{ Epoch, Offset uint64 }

// Positions says how far the store has the signals and the alarms' events.
type Positions struct{ Signals, Events Position }

// Store may be used from any goroutine, except that one at a time calls Run, Commit and Close: the writer.
type Store struct {
	options        Options
	path           string
	arrived, hurry wake.Bell

	mu sync.Mutex
	// db is replaced by the writer when it is damaged.
	db     *database
	series map[terminal.Ref]*Series
	active map[*Series]struct{} // those with a head or a pending gap
	events events
	runs   runs
	// runsChanged counts the changes of runs.
	runsChanged int
	reached     Positions
	newest      int64 // when the last signal that has arrived was observed
	held        int   // the size of all heads
	unsaved     int   // bytes that have arrived since the last commit began
	clock       steadyClock
	problem     error  // why the last commit failed
	setAside    string // the damaged file that this store replaces

	// previous is when and how the store was last closed before it was opened.
	previous run

	// Owned by the writer.
	log       headLog
	runsSaved int // runsChanged, at the last commit
	saved     Positions
	// damage is why the file must be replaced before the next commit.
	damage         error
	warnedOfEvents bool
}

// Open opens the store in dir, or begins one. A damaged file is set aside, and one of an older format
// is upgraded. It writes nothing else, so it works on a full disk.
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
		s = newStore(path, options)
		err = s.replaceDamaged(err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return s, nil
}

func newStore(path string, options Options) *Store {
	return &Store{
		options: options, path: path, arrived: wake.New(), hurry: wake.New(),
		series: map[terminal.Ref]*Series{}, active: map[*Series]struct{}{},
	}
}

func open(path string, options Options, alone bool) (*Store, error) {
	s := newStore(path, options)
	var err error
	s.db, err = openDatabase(path, options.logBytes(), alone)
	if err != nil {
		return nil, err
	}
	format, err := s.db.checkFormat()
	if err == nil && s.db.created {
		err = s.load(format)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.close())
	}
	s.saved = s.reached
	s.events.saved.completeSince(s.now())
	if format < FormatVersion || len(s.runs) == 0 || s.previous.reason == Damaged {
		s.Missed() // The host's log does not go on from what the file has.
	}
	return s, nil
}

func (s *Store) load(format int) error {
	e, err := s.edit(func(e *editor) {
		if format < FormatVersion {
			upgrade(e.tx, format)
		}
		s.loadTerminals(e.tx)
		s.runs = loadRuns(e.tx)
		s.events.saved.load(e.tx)
		e.events = s.events.saved
		if format == 1 {
			for _, series := range s.series {
				e.respellKeys(series)
			}
		}
		s.replayHeadLog(e.tx)
	})
	if err == nil {
		s.settle(e)
	}
	return err
}

func (s *Store) loadTerminals(tx *transaction) {
	for row := range tx.query(`SELECT name, id, sealed_end, last_time, last_run, signals, bytes, keys, own_times FROM terminals`) {
		var name string
		var state sealedState
		row(&name, &state.id, &state.end, &state.lastTime, &state.lastRun, &state.signals, &state.bytes, &state.keys, &state.ownTimes)
		ref, err := terminal.Parse(name)
		tx.failAsDamaged(err)
		series := s.seriesOf(ref)
		series.sealed, series.progress = state, state.progress
	}
}

func (s *Store) newSeries(ref terminal.Ref) *Series {
	return &Series{store: s, ref: ref, name: ref.String(), keep: s.options.KeepOf(ref).Milliseconds()}
}

func (s *Store) seriesOf(ref terminal.Ref) *Series {
	if s.series[ref] == nil {
		s.series[ref] = s.newSeries(ref)
	}
	return s.series[ref]
}

func (s *Store) allSeries() []*Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.series))
}

// Reached returns the positions of the last that the store has been given, in this run or saved in an earlier one.
func (s *Store) Reached() Positions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reached
}

// Problem says why nothing can be written now, or returns nil.
func (s *Store) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// SetAside returns the name of the damaged file that the store has replaced since it was opened, if any.
func (s *Store) SetAside() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.setAside
}

// Held returns the bytes that the heads take in memory.
func (s *Store) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}

// Size returns the bytes that the store takes on disk.
func (s *Store) Size() int64 { return fileSize(s.path) + fileSize(s.path+"-wal") }

func (s *Store) now() int64 { return s.options.Now().UnixMilli() }

// horizon returns the time before which nothing is kept, for an age. The caller holds the mutex.
func (s *Store) horizon(keep int64) int64 { return s.clock.read(s.now(), time.Now()) - keep }
