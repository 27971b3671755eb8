package alarms

import (
	"cmp"
	"slices"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// How many events the host keeps itself. A flood of those that only the report needs evicts no other.
const (
	maxShownEvents = 1000
	maxCoverEvents = 10_000
)

// recorded is an event of the journal.
type recorded struct {
	number int64
	kind   journal.Kind
	time   int64
	event  value.Value
}

func (r recorded) size() int { return r.event.Size() }

func (r recorded) stored() value.Value { return value.List(value.Int(r.number), r.event) }

func readRecorded(r *row) recorded {
	number, v := r.int(), r.next()
	event := journal.Parse(v)
	return recorded{number, event.Kind, event.Time, v}
}

// newest keeps the latest events of some kinds.
type newest struct {
	queue[recorded]
	limit int
	// from is the time from which it has them all.
	from int64
}

// recent is the journal of a host without the module history.
type recent struct{ shown, cover newest }

func newRecent(now int64) recent {
	return recent{
		shown: newest{queue: queue[recorded]{table: eventTable}, limit: maxShownEvents, from: now},
		cover: newest{queue: queue[recorded]{table: coverTable}, limit: maxCoverEvents, from: now},
	}
}

func (r *recent) add(event recorded) {
	kept := &r.shown
	switch event.kind {
	case journal.Seen, journal.Retired, journal.Unwatched, journal.Watched:
		kept = &r.cover
	default:
	}
	kept.push(event)
	if len(kept.items) > kept.limit {
		kept.from = max(kept.from, kept.pop().time+1)
	}
}

// Recent returns the newest events, as far as a caller may see them. Only with forReport does their
// time of completeness heed those that say what was watched.
func (l *List) Recent(caller access.Caller, forReport bool) journal.List {
	l.mu.Lock()
	all := slices.Concat(l.recent.shown.items, l.recent.cover.items)
	list := journal.List{Events: []journal.Event{}, From: l.recent.shown.from}
	if forReport {
		list.From = max(list.From, l.recent.cover.from)
	}
	l.mu.Unlock()

	slices.SortFunc(all, func(a, b recorded) int { return cmp.Compare(a.number, b.number) })
	for _, r := range all {
		if event := journal.Parse(r.event); sees(caller, event.Service, event.Instance) {
			list.Events = append(list.Events, event)
		}
	}
	return list
}
