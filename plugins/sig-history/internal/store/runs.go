package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/terminal"
)

const (
	// maxRuns bounds the outages that a quiet terminal is told apart. Older ones become one.
	maxRuns = 100
	// inFlight is how long before the end of a run a signal may have been emitted, and not have arrived.
	inFlight = 1000
)

// run is a time of recording without a break, with the outage before it.
type run struct {
	id int64
	// The outage lasted from since, which is 0 for the first run, until started, which is 0 while that
	// is not known. The reason Excluded stands for no outage: only the terminals have changed.
	since, started int64
	reason         Reason
	terminals      terminal.Patterns
}

// runs is the latest runs, oldest first. An outage concerns every terminal, so it is stored once,
// and enters a terminal's records only with its next signal.
type runs []run

func (rs runs) current() int64 { return rs[len(rs)-1].id }

// begin adds a run, and forgets those that ended before the horizon.
func (rs runs) begin(next run, horizon int64) runs {
	next.id = 1
	if len(rs) > 0 {
		next.id = rs.current() + 1
	}
	rs = append(rs, next)
	for len(rs) > 1 && rs[1].since < horizon {
		rs = rs[1:]
	}
	if len(rs) > maxRuns {
		rs[1].since = cmp.Or(rs[0].since, rs[1].since)
		rs = rs[1:]
	}
	return rs
}

// outages returns the times when a terminal was not recorded, as far as its records lack them.
func (rs runs) outages(ref terminal.Ref, known progress, now int64) []Gap {
	var gaps []Gap
	for i, r := range rs {
		if r.id <= known.lastRun {
			continue
		}
		started := cmp.Or(r.started, now)
		if r.since != 0 && r.reason != Excluded {
			from := max(r.since-inFlight, min(known.lastTime, r.since))
			gaps = append(gaps, newGap(r.reason, from, started))
		}
		if !r.terminals.Match(ref) {
			ended := now
			if i+1 < len(rs) {
				ended = rs[i+1].since
			}
			gaps = append(gaps, newGap(Excluded, started, ended))
		}
	}
	return gaps
}

// Missed notes that signals are missing, from the last commit before the store was opened until the next that arrives.
func (s *Store) Missed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	isReplacement := s.setAside != "" // Its first gap covers all before it.
	if !s.isInOutage() && !isReplacement {
		s.addRun(run{since: s.previous.since, reason: s.previous.reason})
	}
}

// Outage records a time in which the host did not run, at a position of its log.
func (s *Store) Outage(from, to int64, reason Reason, reached Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isInOutage() {
		s.addRun(run{since: from, reason: reason})
	}
	s.endOutage(to)
	s.reached.Signals = reached
}

// Begin says that the store has all that the host held for it.
func (s *Store) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if !slices.Equal(s.runs[len(s.runs)-1].terminals, s.options.Terminals) {
		s.endOutage(now)
		s.addRun(run{since: now, reason: Excluded})
	}
	s.endOutage(now)
}

func (s *Store) isInOutage() bool { return len(s.runs) > 0 && s.runs[len(s.runs)-1].started == 0 }

func (s *Store) addRun(next run) {
	next.terminals = s.options.Terminals
	s.runs = s.runs.begin(next, s.horizon(s.options.longestKeep()))
	s.runsChanged++
	s.arrived.Ring()
}

func (s *Store) endOutage(time int64) {
	if s.isInOutage() {
		s.runs[len(s.runs)-1].started = time
		s.runsChanged++
		s.arrived.Ring()
	}
}

func loadRuns(tx *transaction) (all runs) {
	for row := range tx.query(`SELECT id, since, started, min(max(reason, 0), ?), terminals FROM runs ORDER BY id`, Damaged) {
		var r run
		var patterns string
		row(&r.id, &r.since, &r.started, &r.reason, &patterns)
		terminals, err := terminal.ParsePatterns(strings.Fields(patterns))
		tx.failAsDamaged(err)
		r.terminals = terminals
		all = append(all, r)
	}
	return all
}

func saveRuns(tx *transaction, all runs) {
	tx.exec(`DELETE FROM runs`)
	for _, r := range all {
		tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?, ?)`, r.id, r.since, r.started, r.reason, strings.Join(r.terminals.Strings(), " "))
	}
}
