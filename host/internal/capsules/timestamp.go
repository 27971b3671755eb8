package capsules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func timestampType() capsule.Type {
	// A key holds signals for a moment, and is then gone by itself.
	keyProperties := slices.DeleteFunc(capsule.KeyProperties(), func(p capsule.Property) bool { return p.Name == "forget_after_ms" })
	return capsule.Type{
		Name:        "timestamp",
		Category:    "logic",
		Description: "Passes each signal on with a time of its own: when it was measured. One whose time is missing or wrong is a failure, and goes on without.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: append([]capsule.Property{
			capsule.Expression("time", "Gives RFC 3339, or Unix time in seconds, milliseconds, microseconds or nanoseconds."),
			capsule.String("zone", "The clock of a text without an offset, such as Europe/Berlin.").Or(value.String("UTC")),
			delay("reorder_ms", "Holds each signal this long, and lets each key's signals go in the order of their times."),
			period("max_ahead_ms", "A time this far ahead of the service's clock is wrong.").Or(value.Int((5 * time.Minute).Milliseconds())),
			period("max_behind_ms", "A time this far behind it is wrong.").Or(value.Int((30 * calendar.Day).Milliseconds())),
		}, keyProperties...),
		Check: checkZone,
		New:   newTimestamp,
	}
}

// What is held for reordering is bounded for a key, whose state is one part, and for the instance.
var (
	keyHoldLimit      = load{signals: 10_000, bytes: 1 << 20}
	instanceHoldLimit = load{signals: 500_000, bytes: 64 << 20}
)

type load struct{ signals, bytes int }

func (l *load) add(v value.Value, times int) {
	l.signals += times
	l.bytes += times * v.Size()
}

func (l *load) exceeds(limit load) bool { return l.signals > limit.signals || l.bytes > limit.bytes }

type heldSignal struct {
	value value.Value
	at    int64         // Unix nanoseconds
	due   time.Duration // since the instance was built
}

// reorderState has a key's signals by ascending time. None is due after a later one.
type reorderState struct {
	held []heldSignal
	load load
}

type reorderKey = capsule.Key[reorderState]

type timestamp struct {
	*capsule.Keyed[reorderState]
	evaluator
	out                 capsule.Output
	time, parse         *expr.Expr
	zone                *time.Location
	maxAhead, maxBehind time.Duration

	reorder time.Duration
	epoch   time.Time
	load    load
	// While it holds the end of a backlog: since when it has, and when that will have been let go.
	behindSince, behindUntil time.Time
}

func newTimestamp(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	t := &timestamp{
		evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), epoch: ctx.Now(),
		reorder: p.Millis("reorder_ms"), maxAhead: p.Millis("max_ahead_ms"), maxBehind: p.Millis("max_behind_ms"),
	}
	var errs [4]error
	t.time, errs[0] = p.Expression("time", expr.ResultAny)
	t.zone, errs[1] = time.LoadLocation(p.String("zone"))
	t.parse, errs[2] = expr.Parse("parse_time(input, '', " + expr.Literal(p["zone"]) + ")")
	t.Keyed, errs[3] = capsule.NewKeyed(ctx, p, capsule.PerKey[reorderState]{
		Due: t.due, Fire: t.releaseDue, Prompt: true, Dropped: t.releaseAll, Save: t.save, Restore: t.restore,
	})
	return t, errors.Join(errs[:]...)
}

func (t *timestamp) Borrows() {}

func (t *timestamp) Handle(_ string, v value.Value) {
	at, err := t.read(v)
	switch {
	case err != nil:
		t.ctx.Reject(err)
		t.passWithoutTime(v)
	case t.reorder == 0:
		t.out.EmitAt(v, at)
	default:
		t.hold(v, at)
	}
}

func (t *timestamp) HandleGap(_ string, gap value.Gap) { t.out.EmitGap(gap) }

func (t *timestamp) passWithoutTime(v value.Value) {
	if t.ctx.HasOwnTime() {
		t.out.EmitAt(v, time.Time{})
	} else {
		t.out.Emit(v) // That it has waited still holds.
	}
}

// read returns the signal's time, to the microsecond.
func (t *timestamp) read(v value.Value) (time.Time, error) {
	t.env.Input = v
	given, err := t.time.Value(&t.env)
	if err != nil {
		return time.Time{}, err
	}
	at, ok := t.timeOf(given)
	if !ok {
		return at, wrongTime{given: given}
	}
	ahead := at.Sub(t.ctx.Now())
	if ahead > t.maxAhead || ahead < -t.maxBehind {
		return at, wrongTime{given, at, ahead}
	}
	return at, nil
}

func (t *timestamp) timeOf(given value.Value) (time.Time, bool) {
	text, isText := given.AsString()
	if !isText || !strings.Contains(text, "-") {
		return unixTime(given)
	}
	at, err := time.Parse(time.RFC3339, text)
	if err == nil { // parse_time would drop the microseconds.
		return time.UnixMicro(at.UnixMicro()), true
	}
	t.env.Input = given
	parsed, err := t.parse.Value(&t.env)
	millis, _ := parsed.AsInt()
	at = time.UnixMilli(millis)
	if err == nil && t.zone != time.UTC && !hasOffset(text) {
		at = t.latestShowing(at)
	}
	return at, err == nil
}

func hasOffset(text string) bool { return strings.ContainsAny(text[len(time.DateOnly):], "Z+-") }

// latestShowing settles a time in the hour that the zone's clock repeats: it is the second, unless that
// is still to come.
func (t *timestamp) latestShowing(at time.Time) time.Time {
	at = at.In(t.zone)
	if !calendar.Repeated(at) {
		return at
	}
	_, offset := at.Zone()
	_, before := at.Add(-calendar.Day).Zone()
	_, after := at.Add(calendar.Day).Zone()
	second := at.Add(time.Duration(offset-after) * time.Second)
	if second.Sub(t.ctx.Now()) <= t.maxAhead {
		return second
	}
	return at.Add(time.Duration(offset-before) * time.Second)
}

// unixTime tells the unit by the size. Each covers the years from 1973 to 5138.
func unixTime(given value.Value) (time.Time, bool) {
	number, isNumber := expr.Number(given)
	f := float(number)
	n, isInt := number.AsInt()
	switch {
	case !isNumber || !isFinite(f) || math.Abs(f) >= math.MaxInt64:
		return time.Time{}, false
	case f < 1e11:
		return time.UnixMicro(int64(math.Round(max(f, 0) * 1e6))), true
	case f < 1e14:
		return time.UnixMicro(int64(math.Round(f * 1e3))), true
	case f < 1e17:
		return time.UnixMicro(int64(f)), true
	case isInt:
		return time.UnixMicro(n / 1e3), true
	default:
		return time.UnixMicro(int64(f / 1e3)), true
	}
}

type wrongTime struct {
	given value.Value
	at    time.Time // zero if it is no time
	ahead time.Duration
}

func (e wrongTime) Error() string {
	if e.at.IsZero() {
		return fmt.Sprintf("the time %.64s is neither Unix time nor one such as 2026-10-15T08:30:00Z", e.given)
	}
	side, limit := "ahead of", "max_ahead_ms"
	if e.ahead < 0 {
		side, limit = "behind", "max_behind_ms"
	}
	return fmt.Sprintf("the time %.64s is %s, which is further %s the service's clock than %s allows", e.given, outputTime(e.at), side, limit)
}

var errHoldFull = fmt.Errorf("a signal was let go before reorder_ms had passed: a key holds at most %d signals or %d MiB, and the instance %d or %d MiB",
	keyHoldLimit.signals, keyHoldLimit.bytes>>20, instanceHoldLimit.signals, instanceHoldLimit.bytes>>20)

func (t *timestamp) hold(v value.Value, at time.Time) {
	k, err := t.KeyOf(v)
	if err != nil {
		t.ctx.Reject(err)
		t.out.EmitAt(v, at)
		return
	}
	s := &k.State
	signal := heldSignal{value: v.Clone(), at: at.UnixNano(), due: t.ctx.Now().Sub(t.epoch) + t.reorder}
	catchingUp := t.ctx.CatchingUp()
	if catchingUp {
		signal.due = t.dueInBacklog(at)
	}
	place := sort.Search(len(s.held), func(i int) bool { return s.held[i].at > signal.at })
	if place < len(s.held) {
		signal.due = min(signal.due, s.held[place].due)
	}
	if place > 0 {
		signal.due = max(signal.due, s.held[place-1].due)
	}
	s.held = slices.Insert(s.held, place, signal)
	s.load.add(v, 1)
	t.load.add(v, 1)
	if !canBeSaved(v) {
		t.release(k, place+1)
	}
	for len(s.held) > 0 && (s.load.exceeds(keyHoldLimit) || t.load.exceeds(instanceHoldLimit)) {
		t.ctx.Reject(errHoldFull)
		t.release(k, 1)
	}
	t.Changed(k)
	if catchingUp {
		t.stayBehind(at)
	}
}

// maxBacklogHold is enough to sort a backlog, which comes at once. No wait is decided meanwhile.
const maxBacklogHold = 5 * time.Second

// dueInBacklog counts the time for which a signal has waited elsewhere as a part of its hold.
func (t *timestamp) dueInBacklog(at time.Time) time.Duration {
	now := t.ctx.Now()
	left := max(t.reorder-now.Sub(at), maxBacklogHold)
	return now.Sub(t.epoch) + min(left, t.reorder)
}

// canBeSaved reports whether v fits two levels down, in the list of a key's part.
func canBeSaved(v value.Value) bool {
	const shallow = 5 * (value.MaxDepth - 2) // Each level takes five bytes.
	return v.Size() < shallow || v.Depth() <= value.MaxDepth-2
}

// stayBehind keeps waits from being decided while a signal of a backlog is held here.
func (t *timestamp) stayBehind(at time.Time) {
	const margin = 100 * time.Millisecond // for letting many keys go
	now := t.ctx.Now()
	begins := t.behindSince.IsZero()
	if begins || at.Before(t.behindSince) {
		t.behindUntil = now.Add(min(t.reorder, maxBacklogHold) + margin)
	}
	if begins {
		t.behindSince = now
		t.ctx.SetBehind(true)
		t.checkBehind()
	}
}

func (t *timestamp) checkBehind() {
	if left := t.behindUntil.Sub(t.ctx.Now()); left > 0 {
		t.ctx.After(left, t.checkBehind)
		return
	}
	t.behindSince = time.Time{}
	t.ctx.SetBehind(false)
}

func (t *timestamp) due(s *reorderState) time.Time {
	if len(s.held) == 0 {
		return time.Time{}
	}
	return t.epoch.Add(s.held[0].due)
}

func (t *timestamp) releaseDue(k *reorderKey) {
	held, now := k.State.held, t.ctx.Now().Sub(t.epoch)
	t.release(k, sort.Search(len(held), func(i int) bool { return held[i].due > now }))
}

func (t *timestamp) releaseAll(k *reorderKey) { t.release(k, len(k.State.held)) }

func (t *timestamp) release(k *reorderKey, count int) {
	s := &k.State
	for _, signal := range s.held[:count] {
		s.load.add(signal.value, -1)
		t.load.add(signal.value, -1)
		t.out.EmitAt(signal.value, time.Unix(0, signal.at))
	}
	clear(s.held[:count])
	s.held = s.held[count:]
	if len(s.held) == 0 {
		t.Forget(k)
	}
}

func (t *timestamp) Flush() { t.DropAll() }

// save gives each signal's time, and then the signal.
func (t *timestamp) save(s *reorderState) value.Value {
	items := make([]value.Value, 0, 2*len(s.held))
	for _, signal := range s.held {
		items = append(items, value.Int(signal.at), signal.value)
	}
	return value.List(items...)
}

// restore has the signals wait again, for those that a broker has held meanwhile.
func (t *timestamp) restore(s *reorderState, saved value.Value) error {
	items := slices.Collect(saved.Items())
	errShape := errors.New("it is not a list of times and signals in turn")
	if len(items) == 0 || len(items)%2 != 0 {
		return errShape
	}
	var next reorderState
	for pair := range slices.Chunk(items, 2) {
		at, _ := pair[0].AsInt()
		if at <= 0 {
			return errShape
		}
		next.held = append(next.held, heldSignal{value: pair[1], at: at, due: t.dueInBacklog(time.Unix(0, at))})
		next.load.add(pair[1], 1)
	}
	slices.SortStableFunc(next.held, func(a, b heldSignal) int { return cmp.Compare(a.at, b.at) })
	t.load.signals += next.load.signals - s.load.signals
	t.load.bytes += next.load.bytes - s.load.bytes
	*s = next
	t.stayBehind(time.Unix(0, next.held[0].at))
	return nil
}
