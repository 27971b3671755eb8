package alarms

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
	// visitLimit is how long a page waits for the latest signals. A busy service's entries then show earlier ones.
	visitLimit = 250 * time.Millisecond
)

// filter is a checked [manage.AlarmFilter], within a caller's rights.
type filter struct {
	manage.AlarmFilter
	caller access.Caller
	key    key
}

func newFilter(caller access.Caller, given manage.AlarmFilter) (filter, error) {
	f := filter{AlarmFilter: given, caller: caller}
	if given.Key != nil {
		f.key, _ = keyOf(*given.Key)
	}
	switch {
	case given.Severity != "" && rank(given.Severity) < 0:
		return f, fault.New(fault.BadRequest, "severity is %.64q; use info, warning or critical", given.Severity)
	case given.State != "" && !slices.Contains(states[:], given.State):
		return f, fault.New(fault.BadRequest, "state is %.64q; use raised, acknowledged or cleared", given.State)
	case given.Service != "" && !sees(caller, given.Service, ""):
		return f, caller.RequireService(given.Service)
	default:
		return f, checkKey(given.Key)
	}
}

func checkKey(v *value.Value) error {
	if v == nil {
		return nil
	}
	if err := capsule.CheckKey(*v); err != nil {
		return fault.New(fault.BadRequest, "%v", err)
	}
	return nil
}

func checkNote(note string) error {
	if len(note) > manage.MaxNoteBytes {
		return fault.New(fault.BadRequest, "the note has %d bytes; the limit is %d", len(note), manage.MaxNoteBytes)
	}
	return nil
}

func (f *filter) selects(e *entry) bool {
	return f.selectsPlace(e.service, e.instance) && (!f.key.present || f.key == e.key) &&
		(f.Severity == "" || f.Severity == e.severity) && (f.State == "" || f.State == e.state())
}

func (f *filter) selectsPlace(service, instance string) bool {
	return (f.Service == "" || f.Service == service) && (f.Instance == "" || f.Instance == instance)
}

func pageLimit(given *int) (int, error) {
	switch {
	case given == nil:
		return defaultLimit, nil
	case *given > maxLimit:
		return 0, fault.New(fault.BadRequest, "limit is %d; it can be at most %d", *given, maxLimit)
	default:
		return *given, nil
	}
}

// place names an alarm.
type place struct {
	service  *service
	instance string
}

// visible yields the alarms that a caller may see, in the order of their names.
func (l *List) visible(caller access.Caller) iter.Seq2[place, *alarm] {
	return func(yield func(place, *alarm) bool) {
		for _, name := range slices.Sorted(maps.Keys(l.services)) {
			s := l.services[name]
			for _, instance := range slices.Sorted(maps.Keys(s.alarms)) {
				if sees(caller, name, instance) && !yield(place{s, instance}, s.alarms[instance]) {
					return
				}
			}
		}
	}
}

// Version returns the version of what a caller may see, and a channel that is closed when that may have changed.
func (l *List) Version(caller access.Caller) (int64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.versionFor(caller), l.changed.Next()
}

func (l *List) versionFor(caller access.Caller) int64 {
	version := l.firstVersion
	for _, s := range l.services {
		if sees(caller, s.name, "") {
			version = max(version, s.version)
		}
	}
	return version
}

// ranked is an entry with its place in the list, as one number that sorts fast.
type ranked struct {
	order uint64
	entry *entry
}

// rankedOf puts the shelved last, and else goes by severity, by state, and from the newest to the oldest.
func rankedOf(e *entry) ranked {
	return ranked{uint64(classOf(e))<<56 | (1<<56 - 1 - uint64(e.id)), e}
}

const classes = 2 * len(severities) * len(states)

// classOf numbers what the list is sorted and counted by.
func classOf(e *entry) int {
	class := rank(e.severity)*len(states) + slices.Index(states[:], e.state())
	if e.shelved {
		class += classes / 2
	}
	return class
}

// tally counts one alarm's entries by class.
type tally [classes]int

func (t *tally) appendTo(counts []manage.AlarmCount, at place, fields []string) []manage.AlarmCount {
	for class, count := range t {
		if count > 0 {
			counts = append(counts, manage.AlarmCount{
				Service: at.service.name, Instance: at.instance, Count: count, Shelved: class >= classes/2,
				Severity: severities[class%(classes/2)/len(states)], State: states[class%len(states)], Fields: fields,
			})
		}
	}
	return counts
}

// front keeps the first entries of all that it is offered, which spares sorting the rest.
type front struct {
	size int
	kept []ranked
	// full says that kept begins with size entries in their order.
	full bool
}

func (f *front) offer(r ranked) {
	if f.size == 0 || (f.full && r.order > f.kept[f.size-1].order) {
		return
	}
	f.kept = append(f.kept, r)
	if len(f.kept)/2 >= f.size {
		f.kept, f.full = f.sorted(), true
	}
}

func (f *front) sorted() []ranked {
	slices.SortFunc(f.kept, func(a, b ranked) int { return cmp.Compare(a.order, b.order) })
	return f.kept[:min(len(f.kept), f.size)]
}

// view is the list at one moment.
type view struct {
	manage.Alarms
	selected front
	// running has the names of the services that run.
	running map[string]bool
	issued  <-chan struct{}
}

func (l *List) view(f *filter, id int64, size int) *view {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := &view{selected: front{size: size}, issued: l.issued, running: map[string]bool{}, Alarms: manage.Alarms{
		Alarms: []manage.Alarm{}, Shelves: []manage.Shelf{}, Counts: []manage.AlarmCount{},
		Version: l.versionFor(f.caller), Caller: manage.Caller{Role: f.caller.Role, Name: f.caller.Name},
	}}
	for at, a := range l.visible(f.caller) {
		var counted tally
		for _, e := range a.entries {
			r := rankedOf(e)
			counted[r.order>>56]++
			v.Newest = max(v.Newest, e.id)
			if f.selects(e) && (id == 0 || id == e.id) {
				v.selected.offer(r)
				v.Total++
			}
		}
		v.Counts = counted.appendTo(v.Counts, at, a.fields)
		v.addWatcher(at, a)
	}
	for _, s := range l.shelves.inOrder() {
		if sees(f.caller, s.Service, s.Instance) {
			v.Shelves = append(v.Shelves, s.Shelf)
		}
	}
	return v
}

func (v *view) addWatcher(at place, a *alarm) {
	v.running[at.service.name] = at.service.run != nil
	if a.watcher != nil {
		v.Watching.Alarms++
		v.Watching.Keys += a.keys
	}
}

// Page returns a page of the list, without the problems. It does not wait for q.After.
func (l *List) Page(ctx context.Context, caller access.Caller, q manage.AlarmQuery) (manage.Alarms, error) {
	f, err := newFilter(caller, q.AlarmFilter)
	if err != nil {
		return manage.Alarms{}, err
	}
	limit, err := pageLimit(q.Limit)
	if err != nil {
		return manage.Alarms{}, err
	}
	v := l.view(&f, q.ID, min(q.Offset, math.MaxInt32)+limit)
	var page []*entry
	for i, r := range v.selected.sorted() {
		if i >= q.Offset {
			page = append(page, r.entry)
		}
	}
	l.askLatest(ctx, page)
	for _, e := range page {
		v.Alarms.Alarms = append(v.Alarms.Alarms, e.shown(!v.running[e.service]))
	}

	// A crash could give an id that is not yet durable to another rise, which an acknowledgement would then cover.
	select {
	case <-v.issued:
		return v.Alarms, nil
	case <-ctx.Done():
		return manage.Alarms{}, ctx.Err()
	}
}

// askLatest puts copies with their keys' latest signals in the place of entries. So no signal has to touch the list.
func (l *List) askLatest(ctx context.Context, page []*entry) {
	ctx, cancel := context.WithTimeout(ctx, visitLimit)
	defer cancel()
	for name, indexes := range l.judged(page) {
		copies := make([]entry, len(indexes))
		for n, i := range indexes {
			copies[n] = *page[i]
		}
		err := l.host.Visit(ctx, name, func() { l.takeLatest(name, copies) })
		if err != nil {
			continue
		}
		for n, i := range indexes {
			page[i] = &copies[n]
		}
	}
}

// judged returns, by service, the indexes of the entries whose alarms can be asked for their latest signals.
func (l *List) judged(entries []*entry) map[string][]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	places := map[string][]int{}
	for i, e := range entries {
		if a := l.services[e.service].alarms[e.instance]; a != nil && a.watcher != nil && a.watcher.judge != nil {
			places[e.service] = append(places[e.service], i)
		}
	}
	return places
}

// takeLatest is for the service's goroutine. It looks the alarms up anew, since the service may have been restarted.
func (l *List) takeLatest(service string, copies []entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range copies {
		e := &copies[i]
		if a := l.services[service].alarms[e.instance]; a != nil && a.watcher != nil {
			e.reading = a.watcher.latest(e.key, e.reading)
		}
	}
}

// Metrics counts the entries that a caller may see. A service with alarms has every series, also at 0.
func (l *List) Metrics(caller access.Caller) []manage.Metric {
	l.mu.Lock()
	tallies := map[string]*tally{}
	for at, a := range l.visible(caller) {
		counted := cmp.Or(tallies[at.service.name], new(tally))
		tallies[at.service.name] = counted
		for _, e := range a.entries {
			counted[classOf(e)]++
		}
	}
	l.mu.Unlock()

	var metrics []manage.Metric
	for service, counted := range tallies {
		for class := range classes / 2 {
			labels := map[string]string{"service": service, "severity": string(severities[class/len(states)]), "state": string(states[class%len(states)])}
			shelved := counted[class+classes/2]
			metrics = append(metrics,
				manage.Metric{Name: "sighost_alarms", Help: "Entries on the alarm list.", Labels: labels, Value: float64(counted[class] + shelved)},
				manage.Metric{Name: "sighost_alarms_shelved", Help: "Those of the entries that are shelved.", Labels: labels, Value: float64(shelved)})
		}
	}
	return metrics
}
