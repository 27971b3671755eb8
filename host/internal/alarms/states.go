package alarms

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/journal"
)

// maxCleared is how many cleared entries of one alarm wait for an acknowledgement. Keys may come and go without end.
const maxCleared = 100_000

func (l *List) entryOf(w *watcher, k key) *entry {
	a := w.service.alarms[w.instance]
	if a == nil {
		return nil
	}
	return a.entries[k]
}

// follow brings a key's entry in line with a verdict. One that says nothing new changes nothing.
func (e *edit) follow(w *watcher, v *verdict) {
	current := e.entryOf(w, v.key)
	active := current != nil && current.active
	switch {
	case v.raised && !active:
		e.raise(w, current, v)
	case v.raised:
	case active && v.forgotten:
		e.forget(current, v.time)
	case active:
		e.clear(current, v)
	case !v.forgotten:
		e.journal(w.event(journal.Seen, v.key, v.time))
	}
}

// raise begins an occurrence. previous, if there is one, was cleared and never acknowledged.
func (e *edit) raise(w *watcher, previous *entry, v *verdict) {
	e.counters.id++
	next := &entry{
		id: e.counters.id, slot: e.counters.id, service: w.service.name, instance: w.instance, key: v.key, numeric: v.numeric,
		severity: w.severity, message: v.message, since: v.since, reading: v.reading,
		active: true, uncertain: v.uncertain, unanswered: v.time, time: v.time,
	}
	if previous != nil {
		next.slot = previous.slot
	}
	if previous != nil && !previous.forgotten {
		next.unanswered = previous.unanswered
	}
	next.shelved = e.shelves.cover(next)
	if !next.shelved {
		e.call(next)
	}
	e.put(next)

	e.journal(w.event(journal.Seen, v.key, v.time))
	event := next.event(journal.Raised)
	event.Time, event.At, event.Uncertain = v.time, v.at, v.uncertain
	event.Severity, event.Message = string(next.severity), next.message
	e.journal(event)
}

// call has an entry ask for attention.
func (e *edit) call(next *entry) {
	e.counters.call++
	next.call = e.counters.call
	e.changes.push(next)
}

func (e *edit) clear(current *entry, v *verdict) {
	next := current.copy()
	next.active, next.until, next.reading, next.time = false, v.since, v.reading, v.time
	e.end(current, next)

	event := next.event(journal.Cleared)
	event.Time, event.At = v.time, v.at
	e.journal(event)
}

// forget ends an occurrence whose key is no longer watched. That is news, also to whoever had acknowledged the rise.
func (e *edit) forget(current *entry, time int64) {
	next := current.copy()
	next.active, next.forgotten, next.time = false, true, time
	if next.ack != nil {
		next.ack, next.unanswered = nil, time
	}
	e.end(current, next)

	event := next.event(journal.Forgotten)
	event.Time = time
	e.journal(event)
}

func (e *edit) end(current, next *entry) {
	e.changes.push(next)
	if next.ack != nil {
		e.remove(current)
		return
	}
	e.put(next)

	// A tenth more is let in, so that the sort is rare.
	if a := e.services[next.service].alarms[next.instance]; a.cleared > e.maxCleared+e.maxCleared/10 {
		cleared := slices.DeleteFunc(a.inOrder(), func(other *entry) bool { return other.active })
		for _, old := range cleared[:len(cleared)-e.maxCleared] {
			e.remove(old)
		}
	}
}

// inOrder returns the entries, oldest first.
func (a *alarm) inOrder() []*entry { return slices.SortedFunc(maps.Values(a.entries), byID) }

func byID(a, b *entry) int { return cmp.Compare(a.id, b.id) }

// acknowledge leaves the first acknowledgement in place.
func (e *edit) acknowledge(current *entry, ack *manage.Acknowledgement) {
	if current.ack != nil {
		return
	}
	if current.active {
		next := current.copy()
		next.ack = ack
		e.put(next)
	} else {
		e.remove(current)
	}
	event := current.event(journal.Acknowledged)
	event.By, event.Note = ack.By, ack.Note
	e.journal(event)
}

// reshelve marks an entry as the shelves now have it. What is still raised at the end of its shelf calls anew.
func (e *edit) reshelve(current *entry) {
	if current.shelved == e.shelves.cover(current) {
		return
	}
	next := current.copy()
	next.shelved = !current.shelved
	if next.active && !next.shelved {
		if next.ack != nil {
			next.ack, next.unanswered = nil, e.now
		}
		next.time = e.now
		e.call(next)
	}
	e.put(next)
}

// sync brings an alarm's entries in line with all of its state, which the list may not have seen come about.
func (e *edit) sync(w *watcher, verdicts []verdict) {
	raised := map[key]bool{}
	for i := range verdicts {
		v := &verdicts[i]
		if v.raised {
			raised[v.key] = true
		}
		if current := e.entryOf(w, v.key); current != nil && current.active {
			e.journal(w.event(journal.Seen, v.key, v.time))
		}
		e.follow(w, v)
	}
	for _, current := range w.service.alarm(w.instance).inOrder() {
		if current.active && !raised[current.key] {
			e.forget(current, e.now)
		}
	}
}
