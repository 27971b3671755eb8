package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func alarmType() capsule.Type {
	return capsule.Type{
		Name:        "alarm",
		Category:    "logic",
		Description: "Emits {key, state, since, value} at a key's first decided signal, and whenever its alarm rises or clears.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: withKey(
			capsule.Condition("raise", "Raises the alarm, such as input.temp > -15."),
			capsule.Condition("clear", "Clears a raised alarm. Without it, the alarm clears when raise is false.").Optional(),
			delay("for_ms", "How long raise must hold, by the clock."),
			delay("clear_for_ms", "How long clear must hold, by the clock."),
		),
		New: newAlarm,
	}
}

// alarmState goes round four phases: clear, about to rise (pending), raised, about to clear (pending).
type alarmState struct {
	known   bool // a signal has been decided
	raised  bool
	pending time.Time   // since when the condition for the other state has held; zero if it does not
	since   string      // when the condition for this state began to hold, as outputs have it
	last    value.Value // the last signal that was decided
}

type alarm struct {
	*capsule.Keyed[alarmState]
	evaluator
	out                capsule.Output
	raise, clear       *expr.Expr // clear may be nil
	raiseFor, clearFor time.Duration
	writer             stateWriter
}

func newAlarm(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	a := &alarm{
		evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default),
		raiseFor: p.Millis("for_ms"), clearFor: p.Millis("clear_for_ms"),
	}
	a.env.RefuseNaN = true
	var err error
	a.raise, err = p.Expression("raise", expr.ResultBool)
	if err == nil && p.Has("clear") {
		a.clear, err = p.Expression("clear", expr.ResultBool)
	}
	if err != nil {
		return nil, err
	}
	a.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[alarmState]{
		Handle: a.handle, Due: a.due, Fire: a.change, Save: a.save, Restore: a.restore,
	})
	return a, err
}

func (a *alarm) handle(k *capsule.Key[alarmState], _ string, v value.Value) {
	s := &k.State
	wantsChange, decided := a.decide(s, v)
	if !decided {
		if !s.known {
			a.Forget(k)
		}
		return
	}
	first := !s.known
	s.known, s.last = true, v
	switch {
	case !wantsChange:
		s.pending = time.Time{}
	case s.pending.IsZero():
		s.pending = a.ctx.Now()
	}
	switch {
	case wantsChange && a.wait(s) == 0:
		a.change(k)
	case first:
		s.since = outputTime(a.ctx.Now())
		a.report(k)
	}
}

// decide tests the condition that leads out of the present state.
func (a *alarm) decide(s *alarmState, v value.Value) (wantsChange, decided bool) {
	if !v.CanNest() {
		a.ctx.Reject(errTooDeep)
		return false, false
	}
	if s.raised && a.clear != nil {
		return a.holds(a.clear, v)
	}
	raises, decided := a.holds(a.raise, v)
	return raises != s.raised, decided
}

func (a *alarm) wait(s *alarmState) time.Duration {
	if s.raised {
		return a.clearFor
	}
	return a.raiseFor
}

func (a *alarm) due(s *alarmState) time.Time {
	if s.pending.IsZero() {
		return time.Time{}
	}
	return s.pending.Add(a.wait(s))
}

func (a *alarm) change(k *capsule.Key[alarmState]) {
	s := &k.State
	s.raised, s.since, s.pending = !s.raised, outputTime(s.pending), time.Time{}
	a.report(k)
}

func (a *alarm) report(k *capsule.Key[alarmState]) {
	s := &k.State
	a.out.Emit(k.Map(value.Pair("since", value.String(s.since)), value.Pair("state", value.Bool(s.raised)), value.Pair("value", s.last)))
}

func (a *alarm) save(s *alarmState) value.Value {
	a.writer.begin()
	fields := make([]value.Entry, 0, 4)
	if !s.pending.IsZero() {
		fields = append(fields, value.Pair("pending_since", a.writer.time(s.pending)))
	}
	fields = append(fields, value.Pair("since", value.String(s.since)), value.Pair("state", value.Bool(s.raised)), value.Pair("value", s.last))
	return a.writer.end(fields...)
}

func (a *alarm) restore(s *alarmState, saved value.Value) error {
	r := stateReader{state: saved}
	*s = alarmState{known: true, raised: r.bool("state"), since: outputTime(r.time("since")), last: r.value("value")}
	if !r.has("pending_since") {
		return r.err
	}
	// The conditions may have been changed since. One that no longer holds must not run out.
	stillWanted, decided := a.decide(s, s.last)
	if stillWanted || !decided {
		s.pending = r.pastTime("pending_since", a.ctx.Now())
	}
	return r.err
}
