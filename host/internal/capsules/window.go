package capsules

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const defaultWindowMillis = 1000

func windowType() capsule.Type {
	return capsule.Type{
		Name:        "window",
		Category:    "measure",
		Description: "Each interval, emits {key, count, min, max, mean} of the numbers that arrived in it, if any did.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default, lateOutput},
		Properties: withKey(
			period("interval_ms", "The length of a window.").Or(value.Int(defaultWindowMillis)),
			capsule.Int("interval_months", "The length in calendar months, written interval: 1mo. It needs align.").Between(value.Int(1), value.Int(12)).Optional(),
			capsule.Expression("value", "Gives the number.").Giving("number").Or(value.String("input")),
			capsule.Bool("align", "Windows begin on the clock's multiples of the interval, and the summary has start.").Or(value.Bool(false)),
			capsule.String("zone", "The clock that align follows, such as Europe/Berlin.").Or(value.String("UTC")),
			delay("offset_ms", "How long after those multiples windows begin: 6 hours for shifts from 06:00."),
			capsule.Bool("with_sum", "The summary has sum.").Or(value.Bool(false)),
			capsule.Bool("hold", "Each number holds until the next, also into later windows, and mean is weighted by time.").Or(value.Bool(false)),
			delay("late_ms", "How far behind its key's newest a signal with a time of its own may be, and still revise a window.").
				Or(value.Int(calendar.Day.Milliseconds())),
		),
		Check: checkWindow,
		New:   newWindow,
	}
}

func checkZone(p capsule.Properties) error {
	_, err := time.LoadLocation(p.String("zone"))
	if err != nil {
		err = fmt.Errorf("this machine does not know the zone %.64q; write one such as Europe/Berlin, and install tzdata", p.String("zone"))
		return &capsule.PropertyError{Property: "zone", Err: err}
	}
	return nil
}

func checkWindow(p capsule.Properties) error {
	err := checkZone(p)
	switch {
	case err != nil:
		return err
	case p.Has("interval_months") && p.Int("interval_ms") != defaultWindowMillis:
		return &capsule.PropertyError{Property: "interval_months", Err: errors.New("cannot be given together with interval_ms")}
	case p.Bool("align"):
		return nil
	case p.Has("interval_months"):
		return &capsule.PropertyError{Property: "align", Err: errors.New("must be true for windows of months")}
	case p.String("zone") != "UTC" || p.Int("offset_ms") != 0:
		return &capsule.PropertyError{Property: "align", Err: errors.New("must be true for zone and offset_ms to have an effect")}
	}
	return nil
}

var errNaN = errors.New("the value is NaN, which stands for null in a list")

// tally is one window, and what has come in it.
type tally struct {
	span // zero for none
	statistics
	cut       bool  // it ends before its time
	uncertain bool  // it has readings that may have been made before it
	held      *held // nil without hold, and before the first number
}

type windowState struct {
	tally           // the open window
	timed *timedKey // nil until the key has had a signal with a time of its own
}

type windowKey = capsule.Key[windowState]

type window struct {
	*capsule.Keyed[windowState]
	evaluator
	out, late capsule.Output
	number    *expr.Expr
	shared    windowShared

	withSum, hold bool

	horizon time.Duration // how far behind its key's newest signal a window may end, and still be kept
	past    pastStore
	bursts  bursts[windowState]

	start, end sharedTime
	writer     stateWriter
}

// windowShared is what belongs to no key. A gap does not say whose signals were lost.
type windowShared struct {
	*grid
	// The last two windows with losses: keys may still be closing the one when the next has a gap.
	losses [2]loss
	// lost counts all, for keys with a clock of their own, whose windows a gap does not name either.
	lost uint64
}

type loss struct {
	value.Gap
	end time.Time // of the window
}

func newWindow(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	w := &window{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), late: ctx.Output(lateOutput), withSum: p.Bool("with_sum"), hold: p.Bool("hold")}
	w.shared.grid = newGrid(p.Millis("interval_ms"), ctx.Now)
	w.shared.aligned = p.Bool("align")
	w.shared.calendar.Offset, w.shared.calendar.Months = p.Millis("offset_ms"), int(p.Int("interval_months"))
	w.horizon = p.Millis("late_ms")
	if w.shared.calendar.Months == 0 && w.shared.interval < w.horizon/maxPastWindows {
		w.horizon = maxPastWindows * w.shared.interval
	}
	w.bursts = bursts[windowState]{ctx: ctx, ended: w.endBurst}
	var errs [3]error
	w.number, errs[0] = p.Expression("value", expr.ResultNumber)
	w.shared.calendar.Zone, errs[1] = time.LoadLocation(p.String("zone"))
	w.Keyed, errs[2] = capsule.NewKeyed(ctx, p, capsule.PerKey[windowState]{
		Handle: w.handle, Late: w.handleLate, Jumped: w.jumped, Due: w.due, DueByKey: true, Fire: w.close, Dropped: w.dropped,
		Save: w.save, Restore: w.restore, Shared: &w.shared,
	})
	return w, errors.Join(errs[:]...)
}

func (w *window) Borrows() {}

func (w *window) numberOf(v value.Value) (number value.Value, decided bool) {
	number, decided = w.value(w.number, v)
	if math.IsNaN(float(number)) {
		w.ctx.Reject(errNaN)
		return number, false
	}
	return number, decided
}

func (w *window) handle(k *windowKey, _ string, v value.Value) {
	s := &k.State
	number, decided := w.numberOf(v)
	if k.Clock() != nil && s.timed == nil {
		w.beginOwnTime(k)
	}
	switch {
	case !decided && s.end.IsZero() && !s.timed.hasPast():
		w.dropped(k)
		w.Forget(k) // It holds nothing, and is to take no room.
	case !decided:
	case s.timed != nil:
		w.addTimed(k, number)
	default:
		w.addNow(k, number)
	}
}

// addNow is for a key without a clock of its own.
func (w *window) addNow(k *windowKey, number value.Value) {
	s, now := &k.State, w.ctx.Now()
	if !s.end.IsZero() && !now.Before(s.end) { // Its timer is held while the service catches up.
		w.close(k)
	}
	w.open(s)
	w.count(&s.tally, number)
	if w.hold {
		s.holdFrom(now, number)
	}
}

func (w *window) count(t *tally, number value.Value) {
	t.add(number)
	if outage, waited := w.ctx.Waited(); waited && outage.Before(t.start) {
		t.uncertain = true
	}
}

func (t *tally) holdFrom(now time.Time, number value.Value) {
	if t.held == nil {
		t.held = newHeld(number, now)
	}
	t.held.advance(now)
	t.held.latest = number
}

func (w *window) open(s *windowState) {
	if s.end.IsZero() {
		s.span = w.shared.present()
	}
}

// HandleGap notes the loss for the summaries. With a key, it may have taken all of a key's signals,
// and so its summary.
func (w *window) HandleGap(_ string, gap value.Gap) {
	w.shared.lost += gap.Count
	if only := w.Find(""); w.HasKey() || (only != nil && only.State.timed != nil) {
		gap.Inexact = true
		w.shared.addLoss(gap, w.shared.present().end)
		w.out.EmitGap(gap)
		return
	}
	only, _ := w.Get(value.Value{}) // Without a key there is no error.
	w.CatchUp(only)
	w.open(&only.State)
	w.shared.addLoss(gap, only.State.end)
	w.Changed(only)
}

func (w *window) due(s *windowState) time.Time {
	if s.timed != nil {
		return w.dueTimed(s)
	}
	return s.end
}

func (w *window) close(k *windowKey) {
	if k.State.timed != nil {
		w.closeTimed(k)
		return
	}
	t := k.State.tally
	k.State = windowState{}
	if t.held != nil {
		t.held.advance(t.end)
		w.open(&k.State)
		k.State.held = newHeld(t.held.latest, k.State.start)
	}
	w.out.EmitAt(w.summary(k, &t, w.shared.lossOf(t.end), false), time.Time{})
}

func (w *window) summary(k *windowKey, t *tally, lost value.Gap, revised bool) value.Value {
	fields := make([]value.Entry, 0, 12)
	fields = append(fields, value.Pair("count", value.Int(t.count)))
	if t.held != nil {
		fields = append(fields, value.Pair("held_ms", value.Int(t.held.length.Round(time.Millisecond).Milliseconds())))
	}
	if lost.Count > 0 {
		fields = append(fields, value.Pair("lost", value.Int(int64(lost.Count))))
		if lost.Inexact {
			fields = append(fields, value.Pair("lost_exact", value.Bool(false)))
		}
	}
	if t.held != nil {
		lowest, highest, mean := t.held.summarize(t.statistics)
		fields = append(fields, value.Pair("max", highest), value.Pair("mean", value.Double(mean)), value.Pair("min", lowest))
	} else if t.count > 0 {
		fields = append(fields, value.Pair("max", t.max), value.Pair("mean", value.Double(t.mean())), value.Pair("min", t.min))
	}
	fields = withFlag(fields, "partial", t.cut)
	fields = withFlag(fields, "revised", revised)
	if w.shared.aligned || k.State.timed != nil {
		fields = append(fields, value.Pair("start", value.String(outputTime(t.start.Round(time.Millisecond)))))
	}
	if w.withSum {
		fields = append(fields, value.Pair("sum", value.Double(t.sum)))
	}
	return k.Map(withFlag(fields, "uncertain", t.uncertain)...)
}

func (w *window) Flush() {
	for k := range w.All() {
		w.CatchUp(k)
		if k.State.timed != nil {
			w.flushTimed(k)
		} else {
			w.flush(k)
		}
		w.Changed(k)
	}
}

// flush ends the open window of a key without a clock, now.
func (w *window) flush(k *windowKey) {
	t, now := k.State.tally, w.ctx.Now()
	if t.end.IsZero() {
		return
	}
	k.State = windowState{}
	t.cut = t.cut || now.Before(t.end)
	if t.held != nil {
		t.held.advance(earlier(now, t.end))
	}
	w.out.EmitAt(w.summary(k, &t, w.shared.lossOf(t.end), false), time.Time{})
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (w *window) save(s *windowState) value.Value {
	w.writer.begin()
	fields := make([]value.Entry, 0, 11)
	if !s.end.IsZero() {
		fields = w.appendTally(fields, &s.tally)
	}
	if s.timed != nil {
		fields = append(fields, value.Pair("with_own_time", s.timed.save(&w.writer)))
	}
	return w.writer.end(fields...)
}

func (w *window) appendTally(fields []value.Entry, t *tally) []value.Entry {
	fields = append(fields, value.Pair("count", value.Int(t.count)), value.Pair("end", w.end.saved(t.end)))
	if t.held != nil {
		fields = append(fields, value.Pair("held", t.held.save()))
	}
	fields = append(fields,
		value.Pair("max", t.max), value.Pair("min", t.min), value.Pair("partial", value.Bool(t.cut)),
		value.Pair("scaled_sum", value.Double(t.scaledSum)), value.Pair("start", w.start.saved(t.start)), value.Pair("sum", value.Double(t.sum)),
	)
	return withFlag(fields, "uncertain", t.uncertain)
}

func (w *window) restore(s *windowState, saved value.Value) error {
	r := stateReader{state: saved}
	isTimed := r.has("with_own_time")
	s.tally = tally{}
	if saved != value.MapOf() && (!isTimed || r.has("count")) {
		w.restoreTally(&s.tally, &r, isTimed || s.timed != nil)
	}
	if isTimed || s.timed != nil {
		w.restoreTimed(s, &r)
	}
	return r.err
}

func (w *window) restoreTally(t *tally, r *stateReader, isTimed bool) {
	t.statistics = statistics{count: r.int("count"), min: r.numeric("min"), max: r.numeric("max"), sum: r.number("sum"), scaledSum: r.number("scaled_sum")}
	t.span, t.uncertain = span{r.time("start"), r.time("end")}, r.flag("uncertain")
	if isTimed {
		own := w.shared.at(t.start)
		t.end, t.cut = earlier(t.end, own.end), !own.equal(t.span)
	} else {
		t.end, t.cut = w.shared.adopt(t.end)
	}
	t.cut = t.cut || r.bool("partial")
	switch {
	case r.err != nil || !r.has("held"):
	case w.hold:
		t.held, r.err = restoreHeld(r.field("held"))
	case t.count == 0:
		*t = tally{} // Only the held number kept it open.
	}
	if t.held != nil && !isTimed {
		t.held.until = notAfter(t.held.until, w.ctx.Now())
	}
}

func (s *windowShared) addLoss(gap value.Gap, end time.Time) {
	if !s.losses[0].isOf(end) {
		s.losses = [2]loss{{end: end}, s.losses[0]}
	}
	s.losses[0].Gap = s.losses[0].Plus(gap)
}

func (s *windowShared) lossOf(end time.Time) value.Gap {
	for _, l := range s.losses {
		if l.isOf(end) {
			return l.Gap
		}
	}
	return value.Gap{}
}

func (l loss) isOf(end time.Time) bool { return l.Count > 0 && l.end.Sub(end).Abs() < timeSlack }

func (s *windowShared) State() value.Value {
	latest := s.losses[0]
	if latest.Count == 0 {
		return s.grid.State()
	}
	return value.Merge(s.grid.State(), value.MapOf(
		value.Pair("lost", value.Int(int64(latest.Count))), value.Pair("lost_exact", value.Bool(!latest.Inexact)),
		value.Pair("lost_in_all", value.Int(int64(s.lost))), value.Pair("lost_until", savedTime(latest.end)),
	))
}

func (s *windowShared) Restore(saved value.Value) error {
	err := s.grid.Restore(saved)
	r := stateReader{state: saved, err: err}
	if r.has("lost_in_all") {
		s.lost = uint64(r.int("lost_in_all"))
	}
	if r.has("lost") {
		end, _ := s.adopt(r.time("lost_until"))
		s.losses[0] = loss{value.Gap{Count: uint64(r.int("lost")), Inexact: !r.bool("lost_exact")}, end}
	}
	return r.err
}
