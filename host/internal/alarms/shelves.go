package alarms

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/journal"
)

const maxShelfSpan = manage.MaxShelfDays * 24 * time.Hour

// scope is what a shelf covers. An empty instance, and the zero key, cover all.
type scope struct {
	service, instance string
	key               key
}

type shelf struct {
	manage.Shelf
	key key
}

func (s *shelf) scope() scope { return scope{s.Service, s.Instance, s.key} }

// next returns when it begins or ends.
func (s *shelf) next() int64 {
	if s.Active {
		return s.Until
	}
	return s.From
}

func (s *shelf) event(kind journal.Kind, time int64) journal.Event {
	return journal.Event{Time: time, Kind: kind, Service: s.Service, Instance: s.Instance, Key: s.key.inJournal()}
}

func (s *shelf) stored() value.Value {
	given := value.Bool(false)
	if s.Key != nil {
		given = *s.Key
	}
	return value.List(
		value.Int(s.ID), value.String(s.Service), value.String(s.Instance), value.Int(s.From), value.Int(s.Until),
		value.Bool(s.Active), value.String(s.By), value.String(s.Note), given,
	)
}

func readShelf(r *row) *shelf {
	s := &shelf{Shelf: manage.Shelf{
		ID: r.int(), Service: r.text(), Instance: r.text(), From: r.int(), Until: r.int(), Active: r.bool(), By: r.text(), Note: r.text(),
	}}
	given := r.next()
	if k, usable := keyOf(given); usable {
		s.Key, s.key = &given, k
	}
	return s
}

type shelves struct {
	byID map[int64]*shelf
	// active counts those that have begun.
	active map[scope]int
	// due is no later than the next beginning or end.
	due    int64
	cancel func()
}

func newShelves() shelves {
	return shelves{byID: map[int64]*shelf{}, active: map[scope]int{}, due: math.MaxInt64, cancel: func() {}}
}

func (all *shelves) add(s *shelf) {
	all.byID[s.ID] = s
	all.due = 0
	if s.Active {
		all.active[s.scope()]++
	}
}

func (all *shelves) remove(s *shelf) {
	delete(all.byID, s.ID)
	if s.Active {
		all.active[s.scope()]--
	}
	if all.active[s.scope()] == 0 {
		delete(all.active, s.scope())
	}
}

func (all *shelves) cover(e *entry) bool {
	covering := []scope{{e.service, "", key{}}, {e.service, e.instance, key{}}, {e.service, "", e.key}, {e.service, e.instance, e.key}}
	return len(all.active) > 0 && slices.ContainsFunc(covering, func(s scope) bool { return all.active[s] > 0 })
}

func (all *shelves) inOrder() []*shelf {
	return slices.SortedFunc(maps.Values(all.byID), func(a, b *shelf) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.ID, b.ID)) })
}

func (e *edit) putShelf(s *shelf) {
	e.shelves.add(s)
	e.store(numbered(shelfTable, s.ID), s.stored())
	e.touch(e.service(s.Service))
}

// turnShelves begins and ends those whose time has come. It marks the entries last, so one shelf can follow another without a notice between.
func (e *edit) turnShelves() {
	if e.now < e.shelves.due {
		return
	}
	var turned []scope
	due := int64(math.MaxInt64)
	for _, s := range e.shelves.inOrder() {
		if e.now >= s.next() {
			turned = append(turned, s.scope())
		}
		if !s.Active && e.now >= s.From {
			e.beginShelf(s)
		}
		if e.now >= s.Until {
			e.endShelf(s, s.event(journal.Unshelved, s.Until))
		} else {
			due = min(due, s.next())
		}
	}
	for _, covered := range turned {
		e.reshelveAll(covered)
	}
	e.shelves.due = due
	e.planShelves()
}

func (e *edit) beginShelf(s *shelf) {
	s.Active = true
	e.putShelf(s)
	event := s.event(journal.Shelved, s.From)
	event.By, event.Note, event.Until = s.By, s.Note, s.Until
	e.journal(event)
}

func (e *edit) endShelf(s *shelf, event journal.Event) {
	e.shelves.remove(s)
	e.drop(numbered(shelfTable, s.ID))
	e.touch(e.service(s.Service))
	if s.Active {
		e.journal(event)
	}
}

func (e *edit) reshelveAll(covered scope) {
	s := e.service(covered.service)
	for _, instance := range slices.Sorted(maps.Keys(s.alarms)) {
		a := s.alarms[instance]
		switch {
		case covered.instance != "" && covered.instance != instance:
		case !covered.key.present:
			for _, current := range a.inOrder() {
				e.reshelve(current)
			}
		case a.entries[covered.key] != nil:
			e.reshelve(a.entries[covered.key])
		}
	}
}

func (e *edit) renameShelves(service, old, instance string) {
	for _, s := range e.shelves.inOrder() {
		if s.Service == service && s.Instance == old {
			e.shelves.remove(s)
			s.Instance = instance
			e.putShelf(s)
		}
	}
}

// planShelves sets the timer. It looks at the clock each minute, since that may be set while it waits.
func (l *List) planShelves() {
	l.shelves.cancel()
	if l.closed || len(l.shelves.byID) == 0 {
		return
	}
	wait := min(time.UnixMilli(l.shelves.due).Sub(l.host.Now()), time.Minute)
	l.shelves.cancel = l.host.After(wait, l.tick)
}

// tick commits only if a shelf is due, since an idle host writes nothing.
func (l *List) tick() {
	l.mu.Lock()
	due := !l.closed && l.host.Now().UnixMilli() >= l.shelves.due
	if !due {
		l.planShelves()
	}
	l.mu.Unlock()
	if due {
		// Every edit turns the shelves. It fails only once the host is closing.
		_ = l.commit(context.Background(), func(e *edit) { e.planShelves() })
	}
}

// Shelve adds a shelf to a service that has these instances.
func (l *List) Shelve(ctx context.Context, caller access.Caller, request manage.Shelve, nodes []flow.Node) (manage.Shelf, error) {
	if err := CheckCover(caller, request, nodes); err != nil {
		return manage.Shelf{}, err
	}
	from, until, err := shelfTimes(request, l.host.Now())
	if err != nil {
		return manage.Shelf{}, err
	}
	s := &shelf{Shelf: manage.Shelf{
		Service: request.Service, Instance: request.Instance, Key: request.Key, From: from, Until: until, By: nameOf(caller), Note: request.Note,
	}}
	if request.Key != nil {
		s.key, _ = keyOf(*request.Key)
	}
	var added manage.Shelf
	var refusal error
	err = l.commit(ctx, func(e *edit) {
		if len(e.shelves.byID) >= manage.MaxShelves {
			refusal = fault.New(fault.BadRequest, "there are %d shelves, which is the limit; end one, or shelve a whole instance", manage.MaxShelves)
			return
		}
		e.counters.shelf++
		s.ID = e.counters.shelf
		e.putShelf(s)
		e.turnShelves()
		added = s.Shelf
	})
	if err != nil {
		return manage.Shelf{}, err
	}
	return added, refusal
}

// CheckCover says what is wrong with a shelf for a service that has these instances, its times aside.
func CheckCover(caller access.Caller, request manage.Shelve, nodes []flow.Node) error {
	if err := cmp.Or(requireCover(caller, request.Service, request.Instance), checkKey(request.Key), checkNote(request.Note)); err != nil {
		return err
	}
	if request.Instance == "" {
		return nil
	}
	var listed []string
	for _, node := range nodes {
		if !plan.OnAlarmList(node.Type, node.Properties) {
			continue
		}
		listed = append(listed, node.Name)
		if node.Name == request.Instance && request.Key != nil && lacksKey(node) {
			return fault.New(fault.BadRequest, "%s/%s has no keys; leave key out", request.Service, node.Name)
		}
	}
	if !slices.Contains(listed, request.Instance) {
		return fault.New(fault.NotFound, "the service %s has no alarm %.64q; its alarms are: %s%s",
			request.Service, request.Instance, hint.List(listed), hint.Near(request.Instance, listed))
	}
	return nil
}

// lacksKey reports whether an instance could have the property key, and has not. A module's alarm may have keys without it.
func lacksKey(node flow.Node) bool {
	declared := slices.ContainsFunc(node.Type.Properties, func(p capsule.Property) bool { return p.Name == capsule.KeyProperty })
	return declared && !node.Properties.Has(capsule.KeyProperty)
}

// shelfTimes lets a shelf whose beginning is past begin now, and end when it would have.
func shelfTimes(request manage.Shelve, now time.Time) (from, until int64, err error) {
	if request.For == "" {
		return 0, 0, fault.New(fault.BadRequest, `a shelf must end: give for, such as "2h"`)
	}
	span, err := plan.Duration(value.String(request.For))
	if err != nil {
		return 0, 0, fault.New(fault.BadRequest, "for: %v", err)
	}
	start, err := shelfStart(request.From, now)
	switch {
	case err != nil:
		return 0, 0, err
	case span <= 0 || span > maxShelfSpan:
		return 0, 0, fault.New(fault.BadRequest, "for must be above 0, and at most %d days", manage.MaxShelfDays)
	case start.After(now.Add(maxShelfSpan)):
		return 0, 0, fault.New(fault.BadRequest, "from is more than %d days ahead", manage.MaxShelfDays)
	case !start.Add(span).After(now):
		return 0, 0, fault.New(fault.BadRequest, "with that from, the shelf would have ended at %s", timeText(start.Add(span).UnixMilli()))
	default:
		return max(start.UnixMilli(), now.UnixMilli()), start.Add(span).UnixMilli(), nil
	}
}

func shelfStart(from *value.Value, now time.Time) (time.Time, error) {
	if from == nil {
		return now, nil
	}
	text, isText := from.AsString()
	if !isText {
		text = from.String()
	}
	millis, err := strconv.ParseInt(text, 10, 48)
	if err == nil {
		return time.UnixMilli(millis), nil
	}
	start, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return start, fault.New(fault.BadRequest, "from is %.64s; give a time such as 2027-01-31T06:00:00+01:00, or Unix milliseconds", *from)
	}
	return start, nil
}

// Unshelve ends a shelf, or withdraws one that has not begun.
func (l *List) Unshelve(ctx context.Context, caller access.Caller, id int64) (manage.Shelf, error) {
	var ended manage.Shelf
	var refusal error
	err := l.commit(ctx, func(e *edit) {
		s := e.shelves.byID[id]
		if s == nil || !sees(caller, s.Service, s.Instance) {
			refusal = fault.New(fault.NotFound, "there is no shelf %d", id)
			return
		}
		refusal = requireCover(caller, s.Service, s.Instance)
		if refusal != nil {
			return
		}
		event := s.event(journal.Unshelved, e.now)
		event.By = nameOf(caller)
		e.endShelf(s, event)
		e.reshelveAll(s.scope())
		ended = s.Shelf
		ended.Active, ended.Until = false, max(e.now, s.From)
	})
	if err != nil {
		return manage.Shelf{}, err
	}
	return ended, refusal
}
