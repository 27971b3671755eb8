package capsules

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func windowType() capsule.Type {
	return capsule.Type{
		Name:        "window",
		Category:    "measure",
		Description: "Each interval, emits {key, count, min, max, mean} of the numbers that arrived in it, if any did.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: withKey(
			period("interval_ms", "The length of a window.").Or(value.Int(1000)),
			capsule.Expression("value", "Gives the number.").Giving("number").Or(value.String("input")),
			capsule.Bool("align", "Windows begin on the clock's multiples of the interval, and the summary has start.").Or(value.Bool(false)),
			capsule.String("zone", "The clock that align follows, such as Europe/Berlin.").Or(value.String("UTC")),
			delay("offset_ms", "How long after those multiples windows begin: 6 hours for shifts from 06:00."),
			capsule.Bool("with_sum", "The summary has sum.").Or(value.Bool(false)),
			capsule.Bool("hold", "Each number holds until the next, also into later windows, and mean is weighted by time.").Or(value.Bool(false)),
		),
		Check: checkWindow,
		New:   newWindow,
	}
}

func checkWindow(p capsule.Properties) error {
	_, err := time.LoadLocation(p.String("zone"))
	if err != nil {
		err = fmt.Errorf("this machine does not know the zone %.64q; write one such as Europe/Berlin, and install tzdata", p.String("zone"))
		return &capsule.PropertyError{Property: "zone", Err: err}
	}
	if !p.Bool("align") && (p.String("zone") != "UTC" || p.Int("offset_ms") != 0) {
		return &capsule.PropertyError{Property: "align", Err: errors.New("must be true for zone and offset_ms to have an effect")}
	}
	return nil
}

var errNaN = errors.New("the value is NaN, which stands for null in a list")

type windowState struct {
	span // zero while no window is open
	statistics
	cut  bool  // it ends before its time
	held *held // nil without hold, and before the first number
}

type window struct {
	*capsule.Keyed[windowState]
	evaluator
	out    capsule.Output
	number *expr.Expr
	shared windowShared

	withSum, hold bool

	start, end sharedTime
	writer     stateWriter
}

// windowShared is what belongs to no key. A gap does not say whose signals were lost.
type windowShared struct {
	*grid
	// The last two windows with losses: keys may still be closing the one when the next has a gap.
	losses [2]loss
}

type loss struct {
	value.Gap
	end time.Time // of the window
}

func newWindow(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	w := &window{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), withSum: p.Bool("with_sum"), hold: p.Bool("hold")}
	w.shared.grid = newGrid(p.Millis("interval_ms"), ctx.Now)
	var err error
	w.number, err = p.Expression("value", expr.ResultNumber)
	if err == nil && p.Bool("align") {
		w.shared.offset = p.Millis("offset_ms")
		w.shared.zone, err = time.LoadLocation(p.String("zone"))
	}
	if err != nil {
		return nil, err
	}
	w.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[windowState]{
		Handle: w.handle, Fire: w.close, Save: w.save, Restore: w.restore, Shared: &w.shared,
		Due: func(s *windowState) time.Time { return s.end },
	})
	return w, err
}

func (w *window) handle(k *capsule.Key[windowState], _ string, v value.Value) {
	number, decided := w.value(w.number, v)
	if f, _ := number.AsNumber(); math.IsNaN(f) {
		w.ctx.Reject(errNaN)
		decided = false
	}
	if decided {
		w.open(&k.State)
		k.State.add(number)
		if w.hold {
			k.State.holdFrom(w.ctx.Now(), number)
		}
	} else if k.State.end.IsZero() {
		w.Forget(k) // It holds nothing, and is to take no room.
	}
}

func (s *windowState) holdFrom(now time.Time, number value.Value) {
	if s.held == nil {
		s.held = newHeld(number, now)
	}
	s.held.advance(now)
	s.held.latest = number
}

func (w *window) open(s *windowState) {
	if s.end.IsZero() {
		s.span = w.shared.present()
	}
}

// HandleGap notes the loss for the summaries. With a key, it may have taken all of a key's signals,
// and so its summary.
func (w *window) HandleGap(_ string, gap value.Gap) {
	end := w.shared.present().end
	if w.HasKey() {
		gap.Inexact = true
		w.shared.addLoss(gap, end)
		w.out.EmitGap(gap)
		return
	}
	only, _ := w.Get(value.Value{}) // Without a key there is no error.
	w.CatchUp(only)
	w.open(&only.State)
	w.shared.addLoss(gap, only.State.end)
	w.Changed(only)
}

func (w *window) close(k *capsule.Key[windowState]) {
	s := k.State
	k.State = windowState{}
	if s.held != nil {
		s.held.advance(s.end)
		w.open(&k.State)
		k.State.held = newHeld(s.held.latest, k.State.start)
	}
	w.emit(k, &s)
}

func (w *window) emit(k *capsule.Key[windowState], s *windowState) {
	fields := make([]value.Entry, 0, 8)
	fields = append(fields, value.Pair("count", value.Int(s.count)))
	if s.held != nil {
		fields = append(fields, value.Pair("held_ms", value.Int(s.held.length.Round(time.Millisecond).Milliseconds())))
	}
	if lost := w.shared.lossOf(s.end); lost.Count > 0 {
		fields = append(fields, value.Pair("lost", value.Int(int64(lost.Count))))
		if lost.Inexact {
			fields = append(fields, value.Pair("lost_exact", value.Bool(false)))
		}
	}
	if s.held != nil {
		lowest, highest, mean := s.held.summarize(s.statistics)
		fields = append(fields, value.Pair("max", highest), value.Pair("mean", value.Double(mean)), value.Pair("min", lowest))
	} else if s.count > 0 {
		fields = append(fields, value.Pair("max", s.max), value.Pair("mean", value.Double(s.mean())), value.Pair("min", s.min))
	}
	if s.cut {
		fields = append(fields, value.Pair("partial", value.Bool(true)))
	}
	if w.shared.zone != nil {
		fields = append(fields, value.Pair("start", value.String(outputTime(s.start.Round(time.Millisecond)))))
	}
	if w.withSum {
		fields = append(fields, value.Pair("sum", value.Double(s.sum)))
	}
	w.out.Emit(k.Map(fields...))
}

func (w *window) Flush() {
	now := w.ctx.Now()
	for k := range w.All() {
		w.CatchUp(k)
		s := k.State
		if s.end.IsZero() {
			continue
		}
		k.State = windowState{}
		s.cut = s.cut || now.Before(s.end)
		if s.held != nil {
			s.held.advance(now)
		}
		w.emit(k, &s)
		w.Changed(k)
	}
}

func (w *window) save(s *windowState) value.Value {
	w.writer.begin()
	if s.end.IsZero() {
		return value.MapOf()
	}
	saved := w.writer.end(
		value.Pair("count", value.Int(s.count)), value.Pair("end", w.end.saved(s.end)),
		value.Pair("max", s.max), value.Pair("min", s.min), value.Pair("partial", value.Bool(s.cut)),
		value.Pair("scaled_sum", value.Double(s.scaledSum)), value.Pair("start", w.start.saved(s.start)), value.Pair("sum", value.Double(s.sum)),
	)
	if s.held != nil {
		return value.Merge(saved, value.MapOf(value.Pair("held", s.held.save())))
	}
	return saved
}

func (w *window) restore(s *windowState, saved value.Value) error {
	if saved == value.MapOf() {
		return nil
	}
	r := stateReader{state: saved}
	s.statistics = statistics{count: r.int("count"), min: r.value("min"), max: r.value("max"), sum: r.number("sum"), scaledSum: r.number("scaled_sum")}
	s.start = r.time("start")
	s.end, s.cut = w.shared.adopt(r.time("end"))
	s.cut = s.cut || r.bool("partial")
	if r.err != nil || !r.has("held") {
		return r.err
	}
	var err error
	if w.hold {
		s.held, err = restoreHeld(r.field("held"), w.ctx.Now())
	} else if s.count == 0 {
		*s = windowState{} // Only the held number kept it open.
	}
	return err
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
		value.Pair("lost_until", savedTime(latest.end)),
	))
}

func (s *windowShared) Restore(saved value.Value) error {
	err := s.grid.Restore(saved)
	r := stateReader{state: saved, err: err}
	if r.has("lost") {
		end, _ := s.adopt(r.time("lost_until"))
		s.losses[0] = loss{value.Gap{Count: uint64(r.int("lost")), Inexact: !r.bool("lost_exact")}, end}
	}
	return r.err
}
