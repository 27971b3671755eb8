package store

import (
	"cmp"

	"github.com/sighost/sighost/sdk/terminal"
)

const (
	// maxRuns bounds the outages that a quiet terminal is told apart. Older ones become one.
	maxRuns = 100
	// inFlight is how long before the end of a run a signal may have been emitted, and not have arrived.
	inFlight = 1000
)

// run is one life of the module, with the outage before it.
type run struct {
	id int64
	// The outage lasted from since, which is 0 for the first run, until started, which is 0 until
	// the terminals are tapped.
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
		if r.since != 0 {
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
