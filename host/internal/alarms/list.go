// Package alarms is the host's alarm list: what is raised, who has answered for it, what is shelved,
// and the capsule notices, which tells people.
//
// A service gathers what its alarms emit on its own goroutine, and changes the list only in its cut,
// so the list and the state of the alarms are always of one moment. Times are Unix milliseconds.
package alarms

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// Record is one commit, which counts whole or not at all.
type Record interface {
	// Put changes the list's own table.
	Put(parts []capsule.Part)
	// Journal hands events to the module that keeps them.
	Journal(events value.Batch)
	OnCommit(fn func())
}

// Host is what runs the services: the engine, or a project's test.
type Host interface {
	Now() time.Time
	// After calls fn once, where it may call Commit.
	After(delay time.Duration, fn func()) (cancel func())
	// Commit has fn fill a record between two cuts, and returns once that is durable.
	Commit(ctx context.Context, fn func(Record)) error
	// Visit runs fn on a service's goroutine. Only after nil may its results be read.
	Visit(ctx context.Context, service string, fn func()) error
}

// Options adjust a list.
type Options struct {
	// PublicURL, if set, is where a notice's link leads.
	PublicURL string
	// OneGoroutine says that all services, and every call of the list, share one goroutine.
	OneGoroutine bool
}

// List is the alarm list. Any goroutine may use it.
type List struct {
	host    Host
	options Options
	// maxCleared is the constant of that name, except in tests.
	maxCleared int

	mu       sync.Mutex
	counters counters
	services map[string]*service
	bySlot   map[int64]*entry
	shelves  shelves
	// changes has the calls and clearings that some instance of notices has yet to read.
	changes queue[*entry]
	// revision is another when entries have changed in a way that may bring them to the notice of others.
	revision int64
	recent   recent

	firstVersion, version int64
	changed               wake.News     // at each version
	issued                chan struct{} // closed once the newest id is durable
	closed                bool
}

// counters are the last numbers that were given out.
type counters struct{ id, shelf, call, event int64 }

// service is what the list knows of one.
type service struct {
	name   string
	alarms map[string]*alarm
	// readers are its instances of notices.
	readers   map[string]*reader
	unwatched map[lapse]bool
	version   int64
	run       *run // nil while it does not run
}

// alarm is one instance. One that is gone stays for as long as it has entries.
type alarm struct {
	// lineage is empty once it is gone.
	lineage string
	entries map[key]*entry
	cleared int      // counts those of its entries
	watcher *watcher // nil while it does not run
	keys    int
	fields  []string // that its conditions read
}

// New returns an empty list.
func New(host Host, options Options) *List {
	now := host.Now().UnixMilli()
	l := &List{
		host: host, options: options, maxCleared: maxCleared, services: map[string]*service{}, bySlot: map[int64]*entry{},
		shelves: newShelves(), changes: queue[*entry]{table: changeTable}, recent: newRecent(now),
		// Versions are not stored. The clock keeps them apart from those before a restart.
		firstVersion: now * 1000, version: now * 1000,
		issued: make(chan struct{}),
	}
	close(l.issued)
	return l
}

// Close stops the timer of the shelves.
func (l *List) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.planShelves()
}

func (l *List) service(name string) *service {
	s := l.services[name]
	if s == nil {
		s = &service{name: name, alarms: map[string]*alarm{}, readers: map[string]*reader{}, unwatched: map[lapse]bool{}}
		l.services[name] = s
	}
	return s
}

func (s *service) alarm(instance string) *alarm {
	a := s.alarms[instance]
	if a == nil {
		a = &alarm{entries: map[key]*entry{}}
		s.alarms[instance] = a
	}
	return a
}

// edit is one change of the list, under its lock.
type edit struct {
	*List
	now int64
	// slots are those whose entries have changed, perhaps more than once.
	slots   []int64
	parts   map[string]capsule.Part
	events  value.Batch
	touched bool
}

// edit lets fn change the list, and puts the outcome into rec.
func (l *List) edit(rec Record, fn func(*edit)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &edit{List: l, now: l.host.Now().UnixMilli(), parts: map[string]capsule.Part{}}
	before := l.counters
	e.turnShelves()
	fn(e)
	e.trimChanges()

	if parts := e.changedParts(); len(parts) > 0 {
		rec.Put(append(parts, l.head()))
	}
	if e.events.Len() > 0 {
		rec.Journal(e.events)
	}
	if l.counters.id != before.id {
		issued := make(chan struct{})
		l.issued = issued
		rec.OnCommit(func() { close(issued) })
	}
	if e.touched {
		l.changed.Announce()
		l.wakeReaders()
	}
}

// touch gives a service a new version.
func (e *edit) touch(s *service) {
	if !e.touched {
		e.touched = true
		e.version++
	}
	s.version = e.version
}

// put makes next its key's entry. Nobody changes it afterwards.
func (e *edit) put(next *entry) {
	s := e.service(next.service)
	e.index(s, next)
	e.slots = append(e.slots, next.slot)
	e.touch(s)
}

func (l *List) index(s *service, next *entry) {
	a := s.alarm(next.instance)
	if old := a.entries[next.key]; old != nil && !old.active {
		a.cleared--
	}
	if !next.active {
		a.cleared++
	}
	a.entries[next.key], l.bySlot[next.slot] = next, next
}

func (e *edit) remove(old *entry) {
	s := e.services[old.service]
	a := s.alarms[old.instance]
	if !old.active {
		a.cleared--
	}
	delete(a.entries, old.key)
	delete(e.bySlot, old.slot)
	if a.lineage == "" && len(a.entries) == 0 {
		delete(s.alarms, old.instance)
	}
	e.slots = append(e.slots, old.slot)
	e.touch(s)
}

func (e *edit) journal(event journal.Event) {
	event.Time = cmp.Or(event.Time, e.now)
	v := event.Value()
	e.events.Add(v)
	e.counters.event++
	e.recent.add(recorded{e.counters.event, event.Kind, event.Time, v})
}

// The names of the table's parts begin with these.
const (
	headPart    = "head"
	entryTable  = "entry:"
	alarmTable  = "alarm:"
	shelfTable  = "shelf:"
	readerTable = "reader:"
	lapseTable  = "lapse:"
	changeTable = "change:"
	eventTable  = "event:"
	coverTable  = "cover:"
)

func numbered(table string, number int64) string { return table + strconv.FormatInt(number, 10) }

func (e *edit) store(name string, v value.Value) { e.parts[name] = capsule.Part{Name: name, Value: v} }

func (e *edit) drop(name string) { e.parts[name] = capsule.Part{Name: name, Gone: true} }

func (e *edit) changedParts() []capsule.Part {
	slices.Sort(e.slots)
	e.slots = slices.Compact(e.slots)
	parts := slices.AppendSeq(make([]capsule.Part, 0, len(e.parts)+len(e.slots)+1), maps.Values(e.parts))
	for _, slot := range e.slots {
		part := capsule.Part{Name: numbered(entryTable, slot), Gone: true}
		if current := e.bySlot[slot]; current != nil {
			part.Value, part.Gone = current.stored(), false
		}
		parts = append(parts, part)
	}
	parts = e.changes.appendChanges(parts)
	parts = e.recent.shown.appendChanges(parts)
	return e.recent.cover.appendChanges(parts)
}

func (l *List) head() capsule.Part {
	c := l.counters
	return capsule.Part{Name: headPart, Value: ints(c.id, c.shelf, c.call, c.event, l.changes.end(), l.recent.shown.from, l.recent.cover.from)}
}

// Restore takes the table that earlier records have left. It comes before any other call.
func (l *List) Restore(parts []capsule.Part) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Numbers of different lengths then come in their order too.
	slices.SortFunc(parts, func(a, b capsule.Part) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	for _, part := range parts {
		r := &row{rest: part.Value}
		l.restorePart(part.Name, r)
		if r.wrong {
			return fmt.Errorf("the alarm list's part %.80q is not as this version writes it", part.Name)
		}
	}
	return nil
}

func (l *List) restorePart(name string, r *row) {
	_, suffix, _ := strings.Cut(name, ":")
	number, _ := strconv.ParseInt(suffix, 10, 64)
	switch strings.TrimSuffix(name, suffix) {
	case headPart:
		l.counters = counters{r.int(), r.int(), r.int(), r.int()}
		l.changes.beginAt(r.int())
		l.recent.shown.from, l.recent.cover.from = r.int(), r.int()
	case entryTable:
		restored := readEntry(r)
		l.index(l.service(restored.service), restored)
	case alarmTable:
		l.service(r.text()).alarm(r.text()).lineage = r.text()
	case shelfTable:
		l.shelves.add(readShelf(r))
	case readerTable:
		s, instance := l.service(r.text()), r.text()
		s.readers[instance] = &reader{offset: r.int()}
	case lapseTable:
		s := l.service(r.text())
		s.unwatched[lapse{r.text(), readKey(r), r.text()}] = true
	case changeTable:
		l.changes.restore(number, readEntry(r))
	case eventTable:
		l.recent.shown.restore(number, readRecorded(r))
	case coverTable:
		l.recent.cover.restore(number, readRecorded(r))
	}
}
