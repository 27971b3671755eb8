package alarms

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/schedule"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// NoticesType is the capsule that tells people of the list. An instance is silent until [List.Built] has had it.
func NoticesType() capsule.Type {
	const second, day = 1000, 24 * 60 * 60 * 1000
	span := func(name, description string, least, most int64) capsule.Property {
		return capsule.Int(name, description).Between(value.Int(least), value.Int(most))
	}
	return capsule.Type{
		Name:        plan.Notices,
		Category:    "source",
		Description: "Emits {subject, text, raised, cleared} for a person when alarms rise, stay unanswered or clear.",
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.List("alarms", "Patterns of SERVICE/INSTANCE, where * is any and . is its own service.").Or(value.List(value.String("*/*"))),
			capsule.String("severity", "The least that counts.").OneOf("info", "warning", "critical").Or(value.String("warning")),
			capsule.Condition("where", "A condition over the list's entry, as for a site or a shift.").Optional(),
			span("after_ms", "Tells only of what is raised, and has gone unacknowledged for this long. With 0, every rise is told.", 0, 365*day).Or(value.Int(0)),
			span("repeat_ms", "Tells again, this often, of what is still raised.", second, 365*day).Optional(),
			span("group_ms", "What follows a notice within this time goes as one.", 0, day).Or(value.Int(30 * second)),
		},
		Check: func(p capsule.Properties) error {
			_, err := plan.AlarmPatterns(p, "service")
			return err
		},
		New: newNotices,
	}
}

// notices reads the list's changes in order. Within group_ms of a notice it leaves them where they
// are, so all that it has to remember is whom it has told what.
type notices struct {
	ctx                  capsule.Context
	out                  capsule.Output
	patterns             terminal.Patterns
	least                int        // the rank of the least severity that counts
	where                *expr.Expr // may be nil
	env                  expr.Env
	after, repeat, group int64

	list *List // nil until it is attached
	run  *run
	bell wake.Bell
	// offset is that of the next change to read, and revision the list's when all entries were last looked at.
	offset, revision int64
	cancel           func()
	// asking says that the alarms are being asked for the latest signals of the keys that are due.
	asking bool

	quietUntil  int64
	tracks      map[int64]*track         // by slot
	schedule    schedule.Queue[*track]   // by Unix time
	unsaved     capsule.ChangeSet[int64] // slots, and 0 for quietUntil
	quietChange capsule.ChangeSlot
}

// track is a raised key that has been told, or is due to be.
type track struct {
	slot int64
	// call is the last one that was told, or 0, and toldAt is when. Only these two are kept as state.
	call, toldAt int64
	place        schedule.Slot
	change       capsule.ChangeSlot
}

func newNotices(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	n := &notices{
		ctx: ctx, out: ctx.Output(capsule.Default), least: rank(manage.Severity(p.String("severity"))), env: expr.Env{Now: ctx.Now},
		after: p.Int("after_ms"), repeat: p.Int("repeat_ms"), group: p.Int("group_ms"),
		bell: wake.New(), revision: -1, tracks: map[int64]*track{},
	}
	var err error
	n.patterns, err = plan.AlarmPatterns(p, ctx.Service())
	if err == nil && p.Has("where") {
		n.where, err = p.Expression("where", expr.ResultBool)
	}
	if err != nil {
		return nil, err
	}
	n.cancel = ctx.After(0, n.look)
	ctx.Go(n.listen)
	return n, nil
}

// Handle is never called, since there is no input.
func (*notices) Handle(string, value.Value) {}

// attach is called with the list's lock.
func (n *notices) attach(l *List, s *service) {
	r := s.readers[n.ctx.Instance()]
	r.notices = n
	n.list, n.run, n.offset = l, s.run, r.offset
}

// wake never blocks.
func (n *notices) wake() {
	if n.list.options.OneGoroutine {
		n.ctx.After(0, n.look)
	} else {
		n.bell.Ring()
	}
}

func (n *notices) listen(ctx context.Context) {
	for {
		select {
		case <-n.bell:
			n.ctx.Do(n.look)
		case <-ctx.Done():
			return
		}
	}
}

// look first fetches the latest signals of the keys that are due, which other services' goroutines have.
func (n *notices) look() {
	if n.list == nil || n.asking {
		return
	}
	now := n.ctx.Now().UnixMilli()
	n.quietUntil = min(n.quietUntil, now+n.group) // The clock may have been set back.
	due := n.dueEntries(now)
	switch {
	case len(due) == 0:
		n.emit(now, nil)
	case n.list.options.OneGoroutine:
		n.emit(now, n.latest(context.Background(), due))
	default:
		n.asking = true
		n.ctx.Go(func(ctx context.Context) {
			latest := n.latest(ctx, due)
			n.ctx.Do(func() {
				n.asking = false
				n.emit(n.ctx.Now().UnixMilli(), latest)
			})
		})
	}
}

func (n *notices) dueEntries(now int64) (due []*entry) {
	if now < n.quietUntil || n.schedule.Next() > millis(now) {
		return nil
	}
	n.list.mu.Lock()
	defer n.list.mu.Unlock()
	for t, at := range n.schedule.All() {
		if current := n.list.bySlot[t.slot]; current != nil && at <= millis(now) {
			due = append(due, current)
		}
	}
	return due
}

// latest returns the entries' latest signals by id. It blocks for up to visitLimit.
func (n *notices) latest(ctx context.Context, entries []*entry) map[int64]reading {
	n.list.askLatest(ctx, entries)
	readings := make(map[int64]reading, len(entries))
	for _, e := range entries {
		readings[e.id] = e.reading
	}
	return readings
}

// emit sends what there is to tell, unless the last notice is too recent, and sets the timer.
func (n *notices) emit(now int64, latest map[int64]reading) {
	if now >= n.quietUntil {
		n.send(n.collect(now, latest))
	}
	n.cancel()
	switch {
	case now < n.quietUntil:
		n.cancel = n.ctx.After(millis(n.quietUntil-now), n.look)
	case n.schedule.Len() > 0:
		n.cancel = n.ctx.After(n.schedule.Next()-millis(now), n.look)
	}
}

func (n *notices) collect(now int64, latest map[int64]reading) *notice {
	l := n.list
	l.mu.Lock()
	defer l.mu.Unlock()
	next := &notice{now: now, stopped: map[string]bool{}}
	changes, missed := l.changes.from(n.offset)
	n.offset, next.missed = l.changes.end(), missed
	for _, change := range changes {
		if change.active {
			n.called(next, change)
		} else {
			n.ended(next, change)
		}
	}
	if missed > 0 || n.revision != l.revision {
		n.revision = l.revision
		n.review(next)
	}
	for n.schedule.Next() <= millis(now) {
		n.fire(next, n.schedule.First(), latest)
	}
	for name, s := range l.services {
		next.stopped[name] = s.run == nil
	}
	return next
}

func (n *notices) selects(e *entry) bool {
	return rank(e.severity) <= n.least && n.patterns.Match(terminal.Ref{Service: e.service, Instance: e.instance})
}

// wants tells in doubt.
func (n *notices) wants(e *entry) bool {
	if n.where == nil {
		return true
	}
	n.env.Input = e.signal(n.list.services[e.service].run == nil)
	holds, err := n.where.Holds(&n.env)
	if err != nil {
		n.ctx.Reject(err)
	}
	return holds || err != nil
}

// overdue reports whether a change came after its key's wait had run out, and nobody has answered since.
func (n *notices) overdue(change *entry) bool {
	current := n.list.bySlot[change.slot]
	unanswered := current != nil && current.ack == nil && !current.shelved && current.unanswered == change.unanswered
	return unanswered && change.unanswered+n.after <= change.time
}

func (n *notices) called(next *notice, change *entry) {
	if !n.selects(change) {
		return
	}
	t := n.track(change.slot)
	if (n.after == 0 || n.overdue(change)) && n.wants(change) {
		n.tell(next, t, change)
	}
	n.plan(t, change)
}

func (n *notices) ended(next *notice, change *entry) {
	t := n.tracks[change.slot]
	told := t != nil && t.call != 0
	// Its wait ran out while no notice could go.
	if !told && n.after > 0 && !change.shelved && n.selects(change) && n.overdue(change) && n.wants(change) {
		next.raised = append(next.raised, change)
		told = true
	}
	if told {
		next.cleared = append(next.cleared, change)
	}
	if t != nil {
		n.untrack(t)
	}
}

// review looks at the whole list, for what the changes do not show: it was raised before this instance began, or is selected only now.
func (n *notices) review(next *notice) {
	for _, slot := range slices.Sorted(maps.Keys(n.tracks)) {
		current := n.list.bySlot[slot]
		switch {
		case current == nil:
			n.untrack(n.tracks[slot])
		case !current.active:
			n.ended(next, current)
		}
	}
	for slot, current := range n.list.bySlot {
		if current.calling() && n.selects(current) {
			n.plan(n.track(slot), current)
		}
	}
}

func (n *notices) fire(next *notice, t *track, latest map[int64]reading) {
	n.schedule.Remove(&t.place)
	current := n.list.bySlot[t.slot]
	if current == nil || !current.calling() || !n.selects(current) {
		return
	}
	if reading, asked := latest[current.id]; asked {
		current = current.copy()
		current.reading = reading
	}
	switch {
	case n.wants(current):
		n.tell(next, t, current)
		n.plan(t, current)
	case n.repeat > 0:
		n.setDue(t, next.now+n.repeat)
	}
}

func (n *notices) tell(next *notice, t *track, e *entry) {
	next.raised = append(next.raised, e)
	t.call, t.toldAt = e.call, next.now
	n.unsaved.Changed(t.slot, &t.change)
}

// plan derives when a key is due from what is kept, so no restart can put that off.
func (n *notices) plan(t *track, e *entry) {
	switch {
	case t.call != e.call:
		n.setDue(t, e.unanswered+n.after)
	case n.repeat > 0:
		n.setDue(t, t.toldAt+n.repeat)
	default:
		n.schedule.Remove(&t.place)
	}
}

func (n *notices) setDue(t *track, due int64) { n.schedule.Set(t, &t.place, millis(due)) }

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (n *notices) track(slot int64) *track {
	t := n.tracks[slot]
	if t == nil {
		t = &track{slot: slot}
		n.tracks[slot] = t
	}
	return t
}

func (n *notices) untrack(t *track) {
	n.schedule.Remove(&t.place)
	delete(n.tracks, t.slot)
	n.unsaved.Dropped(strconv.FormatInt(t.slot, 10), &t.change)
}

func (n *notices) send(next *notice) {
	if next.missed > 0 {
		n.ctx.Discard(uint64(next.missed))
		n.out.EmitGap(value.Gap{Count: uint64(next.missed), Inexact: true})
	}
	if len(next.raised)+len(next.cleared) == 0 {
		return
	}
	n.out.Emit(next.signal(n.list.options.PublicURL))
	n.quietUntil = next.now + n.group
	n.unsaved.Changed(0, &n.quietChange)

	by := n.ctx.Service() + "/" + n.ctx.Instance()
	n.run.gather(func(e *edit) {
		for _, told := range next.raised {
			event := told.event(journal.Notified)
			event.Time, event.By = next.now, by
			e.journal(event)
		}
	})
	n.ctx.Hurry()
}

// The state has a part for each slot that was told, and the part 0 for the end of the group.

func (n *notices) part(slot int64) capsule.Part {
	if slot == 0 {
		return capsule.Part{Name: "0", Value: ints(n.quietUntil)}
	}
	t := n.tracks[slot]
	return capsule.Part{Name: strconv.FormatInt(slot, 10), Value: ints(t.call, t.toldAt)}
}

func (n *notices) TakeChanges(limit int) (changed []capsule.Part, more bool) {
	return n.unsaved.Take(limit, n.part)
}

func (n *notices) Parts() (parts []capsule.Part) {
	if n.quietUntil != 0 {
		parts = append(parts, n.part(0))
	}
	for slot, t := range n.tracks {
		if t.call != 0 {
			parts = append(parts, n.part(slot))
		}
	}
	return parts
}

func (n *notices) RestoreParts(parts []capsule.Part) error {
	for _, part := range parts {
		r := &row{rest: part.Value}
		slot, err := strconv.ParseInt(part.Name, 10, 64)
		if slot == 0 {
			n.quietUntil = r.int()
		} else {
			t := n.track(slot)
			t.call, t.toldAt = r.int(), r.int()
			n.unsaved.Restored(&t.change)
		}
		if err != nil || r.wrong {
			return fmt.Errorf("the part %.64q is not one of notices", part.Name)
		}
	}
	return nil
}
