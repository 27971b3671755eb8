package alarms

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/journal"
)

// Start is how a host finds things, before any service runs.
type Start struct {
	// Services has every service of the project, and the instances of those that are about to start.
	Services map[string][]flow.Node
	// DownSince is when the services stopped, if they did not say so themselves.
	DownSince time.Time
	// Stale says that the table lacks its last changes.
	Stale bool
}

// staleSkip is more ids than a table can have missed.
const staleSkip = 1_000_000_000

// Begin settles what has happened while the host was down.
func (l *List) Begin(ctx context.Context, start Start) error {
	return l.commit(ctx, func(e *edit) {
		if start.Stale && len(e.services) > 0 {
			e.counters.id += staleSkip
			e.counters.call += staleSkip
			e.parts[headPart] = e.head()
		}
		down := e.now
		if !start.DownSince.IsZero() {
			down = min(down, start.DownSince.UnixMilli())
		}
		for _, name := range slices.Sorted(maps.Keys(e.services)) {
			if _, exists := start.Services[name]; exists {
				e.stop(e.services[name], down)
			} else {
				e.reshape(e.services[name], nil, nil)
			}
		}
		// Or notices would miss what rises and clears in a service that starts before their own.
		for name, nodes := range start.Services {
			e.addReaders(e.service(name), nodes)
		}
	})
}

func (l *List) commit(ctx context.Context, fn func(*edit)) error {
	return l.host.Commit(ctx, func(rec Record) { l.edit(rec, fn) })
}

// Reshape takes a service's instances at its start and at an apply, before they are built.
func (l *List) Reshape(name string, nodes []flow.Node, renamed map[string]string, rec Record) {
	l.edit(rec, func(e *edit) {
		s := e.service(name)
		if s.run == nil {
			s.run = &run{away: map[string]bool{}}
		}
		e.takeGathered(s.run)
		e.reshape(s, nodes, renamed)
	})
}

// Deleted ends what the list has of a service that is gone.
func (l *List) Deleted(name string, rec Record) {
	l.edit(rec, func(e *edit) {
		if s := e.services[name]; s != nil {
			s.run = nil
			e.reshape(s, nil, nil)
		}
	})
}

// Cut moves what a service has gathered into the list and the record. It is for the service's goroutine.
func (l *List) Cut(name string, rec Record) {
	l.mu.Lock()
	s := l.service(name)
	r := s.run
	l.mu.Unlock()
	if r == nil {
		return
	}
	for _, w := range r.unsynced {
		verdicts := w.verdicts()
		r.gather(func(e *edit) { e.sync(w, verdicts) })
	}
	r.unsynced = nil

	l.edit(rec, func(e *edit) {
		e.takeGathered(r)
		for instance, reader := range s.readers {
			if n := reader.notices; n != nil && n.offset != reader.offset {
				e.setOffset(s, instance, n.offset)
			}
		}
		for _, a := range s.alarms {
			a.countKeys()
		}
	})
}

func (a *alarm) countKeys() {
	if a.watcher != nil {
		a.keys = a.watcher.countKeys()
	}
}

func (e *edit) takeGathered(r *run) {
	for _, change := range r.gathered {
		change(e)
	}
	r.gathered = nil
}

// Ended drops what a service has gathered since its last cut. Unless it is abandoned, its goroutine has finished.
func (l *List) Ended(name string, abandoned bool, rec Record) {
	l.edit(rec, func(e *edit) {
		s := e.service(name)
		for _, a := range s.alarms {
			if a.watcher != nil && !abandoned {
				e.keepLatest(a)
			}
			a.watcher = nil
		}
		for _, reader := range s.readers {
			reader.notices = nil
		}
		s.run = nil
		e.stop(s, e.now)
	})
}

// keepLatest takes the last signals of an alarm that can no longer be asked for them.
func (e *edit) keepLatest(a *alarm) {
	for _, current := range a.entries {
		if latest := a.watcher.latest(current.key, current.reading); latest != current.reading {
			next := current.copy()
			next.reading = latest
			e.put(next)
		}
	}
}

func (e *edit) stop(s *service, time int64) {
	e.setLapse(s, notRunning, true, time)
	e.endLapses(s, time, func(l lapse) bool { return l != notRunning })
	e.touch(s)
}

func (e *edit) reshape(s *service, nodes []flow.Node, renamed map[string]string) {
	listed := map[string]flow.Node{}
	for _, node := range nodes {
		if plan.OnAlarmList(node.Type, node.Properties) {
			listed[node.Name] = node
		}
	}
	for _, old := range slices.Sorted(maps.Keys(renamed)) {
		e.rename(s, old, renamed[old])
	}
	for _, instance := range slices.Sorted(maps.Keys(s.alarms)) {
		node, stays := listed[instance]
		if a := s.alarms[instance]; a.lineage != "" && (!stays || a.lineage != node.Lineage()) {
			e.retire(s, instance)
		}
	}
	for _, node := range listed {
		e.enlist(s, node)
	}
	e.addReaders(s, nodes)
	e.dropReaders(s, nodes)
	e.settleLapses(s, nodes)
	e.touch(s)
}

func (e *edit) setLineage(s *service, instance, lineage string) {
	a := s.alarm(instance)
	if a.lineage == lineage {
		return
	}
	a.lineage = lineage
	name := alarmTable + s.name + "/" + instance
	if lineage != "" {
		e.store(name, value.List(value.String(s.name), value.String(instance), value.String(lineage)))
		return
	}
	e.drop(name)
	a.watcher = nil
	if len(a.entries) == 0 {
		delete(s.alarms, instance)
	}
	e.endLapses(s, e.now, func(l lapse) bool { return l.instance == instance })
	e.journal(journal.Event{Kind: journal.Retired, Service: s.name, Instance: instance})
}

// enlist gives the entries of an alarm the severity that it has now.
func (e *edit) enlist(s *service, node flow.Node) {
	e.setLineage(s, node.Name, node.Lineage())
	severity := severityOf(node.Properties)
	for _, current := range s.alarms[node.Name].entries {
		if current.severity != severity {
			next := current.copy()
			next.severity = severity
			e.put(next)
			e.revision++
		}
	}
}

func (e *edit) retire(s *service, instance string) {
	for _, current := range s.alarms[instance].inOrder() {
		if current.active {
			e.forget(current, e.now)
		}
	}
	e.setLineage(s, instance, "")
}

// rename lets an instance keep its entries, its shelves, and its place among the changes.
func (e *edit) rename(s *service, old, instance string) {
	if reader := s.readers[old]; reader != nil {
		e.setOffset(s, instance, reader.offset)
	}
	a := s.alarms[old]
	if a == nil || a.lineage == "" {
		return
	}
	e.renameShelves(s.name, old, instance)
	e.setLineage(s, instance, a.lineage)
	for _, current := range a.inOrder() {
		if leftOver := s.alarms[instance].entries[current.key]; leftOver != nil {
			e.remove(leftOver)
		}
		e.remove(current)
		next := current.copy()
		next.instance = instance
		e.put(next)
		e.reshelve(next)
	}
	e.setLineage(s, old, "")
	e.revision++
}

// lapse is a reason why a service, or one key of an alarm, is not watched.
type lapse struct {
	instance string // empty for the service
	key      key
	cause    string
}

const notJudged = "its signals could not be judged"

var notRunning = lapse{cause: "the service did not run"}

func disconnected(source string) lapse { return lapse{cause: source + " was not connected"} }

func (s *service) hasAlarms() bool {
	for _, a := range s.alarms {
		if a.lineage != "" {
			return true
		}
	}
	return false
}

// setLapse begins or ends one. A service without alarms has none.
func (e *edit) setLapse(s *service, l lapse, holds bool, time int64) {
	if s.unwatched[l] == holds || (holds && !s.hasAlarms()) {
		return
	}
	name := fmt.Sprintf("%s%s/%s/%s/%s", lapseTable, s.name, l.instance, l.cause, l.key.text)
	event := journal.Event{Time: time, Kind: journal.Unwatched, Service: s.name, Instance: l.instance, Key: l.key.inJournal(), Note: l.cause}
	if holds {
		s.unwatched[l] = true
		e.store(name, value.List(value.String(s.name), value.String(l.instance), l.key.stored(), value.String(l.cause)))
	} else {
		delete(s.unwatched, l)
		e.drop(name)
		event.Kind = journal.Watched
	}
	e.journal(event)
}

func (e *edit) endLapses(s *service, time int64, which func(lapse) bool) {
	for l := range s.unwatched {
		if which(l) {
			e.setLapse(s, l, false, time)
		}
	}
}

// settleLapses leaves, of the service's own lapses, those of the sources that are still there and still away.
func (e *edit) settleLapses(s *service, nodes []flow.Node) {
	holding := map[lapse]bool{}
	for _, node := range nodes {
		if isLinkedSource(node.Type) && s.run.away[node.Name] && s.hasAlarms() {
			holding[disconnected(node.Name)] = true
			e.setLapse(s, disconnected(node.Name), true, e.now)
		}
	}
	e.endLapses(s, e.now, func(l lapse) bool { return l.instance == "" && !holding[l] })
}
