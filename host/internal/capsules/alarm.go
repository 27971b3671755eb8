package capsules

import (
	"errors"
	"iter"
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
		Outputs:     []string{capsule.Default, lateOutput},
		Alarm:       true,
		Properties: alarmProperties(
			capsule.Condition("raise", "Raises the alarm, such as input.temp > -15."),
			capsule.Condition("clear", "Clears a raised alarm. Without it, the alarm clears when raise is false.").Optional(),
			delay("for_ms", "How long raise must hold, by the clock."),
			delay("clear_for_ms", "How long clear must hold, by the clock."),
		),
		New: newAlarm,
	}
}

func alarmProperties(own ...capsule.Property) []capsule.Property {
	return withKey(append(own, capsule.AlarmProperties()...)...)
}

// alarmState goes round four phases: clear, about to rise (pending), raised, about to clear (pending).
// Its times are by the key's clock.
type alarmState struct {
	pending   time.Time   // since when the condition for the other state has held; zero if it does not
	since     int64       // when the condition for this state began to hold, in Unix milliseconds
	last      value.Value // the last signal that was decided
	known     bool        // a signal has been decided
	raised    bool
	uncertain bool // it rose on a reading that had waited
	ownClock  bool
}

type alarmKey = capsule.Key[alarmState]

type alarm struct {
	*capsule.Keyed[alarmState]
	evaluator
	inOrder
	raise, clear       *expr.Expr // clear may be nil
	raiseFor, clearFor time.Duration
	writer             stateWriter

	list       capsule.AlarmList
	unjudged   unjudgedKeys
	bursts     bursts[alarmState]
	restoring  bool                       // as against a preset, which has no excursion to report
	excursions map[*alarmState]*excursion // Few keys have one, so it takes no room in their state.
}

func newAlarm(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	a := &alarm{
		evaluator: newEvaluator(ctx), inOrder: newInOrder(ctx), list: noList{}, excursions: map[*alarmState]*excursion{},
		raiseFor: p.Millis("for_ms"), clearFor: p.Millis("clear_for_ms"),
	}
	a.env.RefuseNaN = true
	a.bursts = bursts[alarmState]{ctx: ctx, ended: a.reportExcursion}
	a.unjudged = unjudgedKeys{alarm: a, forget: p.Millis("forget_after_ms"), keys: map[string]*unjudgedKey{}}
	var err error
	a.raise, err = p.Expression("raise", expr.ResultBool)
	if err == nil && p.Has("clear") {
		a.clear, err = p.Expression("clear", expr.ResultBool)
	}
	if err != nil {
		return nil, err
	}
	a.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[alarmState]{
		Handle: a.handle, NeedsKeys: true, Late: a.handleLate, Jumped: a.jumped, Due: a.due, DueByKey: true, Fire: a.fire,
		Dropped: a.dropped, Announce: a.announce, Save: a.save, Restore: a.restore,
		Saved: func(s *alarmState, saved value.Value) { s.last, _ = saved.Field("value") },
	})
	return a, err
}

var errRevision = errors.New("the signal is late: it revises a summary that was already emitted")

func (a *alarm) handle(k *alarmKey, _ string, v value.Value) {
	if k.Clock() != nil && isRevision(a.ctx.Time()) && a.ctx.HasOwnTime() {
		a.handleLate(k, v, errRevision)
		return
	}
	s := &k.State
	wantsChange, decided := a.decide(s, v)
	if !decided {
		a.unjudged.add(k, a.failure)
		if !s.known {
			a.Forget(k)
		}
		return
	}
	if len(a.unjudged.keys) > 0 {
		a.unjudged.remove(k.Text())
	}
	first := !s.known
	s.known, s.last = true, v
	if wantsChange {
		a.awaitChange(k)
	} else if !s.pending.IsZero() {
		a.cancelWait(k)
	}
	if first && !s.raised {
		s.since = a.Time(k).UnixMilli()
		a.emitChange(k.Clock(), a.verdict(k))
	}
}

// decide tests the condition that leads out of the present state.
func (a *alarm) decide(s *alarmState, v value.Value) (wantsChange, decided bool) {
	if !v.CanNest() {
		a.reject(errTooDeep)
		return false, false
	}
	if s.raised && a.clear != nil {
		return a.holds(a.clear, v)
	}
	raises, decided := a.holds(a.raise, v)
	return raises != s.raised, decided
}

func (a *alarm) awaitChange(k *alarmKey) {
	s, now := &k.State, a.Time(k)
	if s.pending.IsZero() || now.Before(s.pending) {
		s.pending = now
	}
	// A reading that has waited may have been made at any time in the outage.
	outage, waited := a.ctx.Waited()
	uncertain := waited && !s.raised && a.raiseFor > 0 && a.ctx.Now().Sub(outage) > a.raiseFor
	if uncertain || a.wait(s) == 0 {
		s.change(uncertain)
		a.emitChange(k.Clock(), a.verdict(k))
	}
}

// cancelWait may find that the wait has run out, since none is decided while the service catches up.
func (a *alarm) cancelWait(k *alarmKey) {
	_, waited := a.ctx.Waited()
	if waited && !a.due(&k.State).After(a.Time(k)) {
		a.list.Undecided(listedKey(k))
	}
	k.State.pending = time.Time{}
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

func (a *alarm) jumped(s *alarmState, by time.Duration) {
	s.ownClock = true
	if !s.pending.IsZero() {
		s.pending = s.pending.Add(by).Round(0)
	}
}

func (a *alarm) fire(k *alarmKey) {
	at := k.Clock().Stamp(a.due(&k.State))
	k.State.change(false)
	a.out.EmitAt(a.verdict(k), at)
}

func (s *alarmState) change(uncertain bool) {
	s.raised, s.uncertain = !s.raised, uncertain
	s.since, s.pending = s.pending.UnixMilli(), time.Time{}
}

func (a *alarm) verdict(k *alarmKey) value.Value {
	s := &k.State
	fields := make([]value.Entry, 0, 4)
	fields = append(fields, value.Pair("since", value.String(outputTime(time.UnixMilli(s.since)))), value.Pair("state", value.Bool(s.raised)))
	fields = withFlag(fields, "uncertain", s.uncertain)
	return k.Map(append(fields, value.Pair("value", s.last))...)
}

func (a *alarm) announce(k *alarmKey) { a.out.Emit(a.verdict(k)) }

func (a *alarm) dropped(k *alarmKey) {
	s := &k.State
	a.unjudged.remove(k.Text())
	a.endExcursion(k)
	if !s.raised {
		a.list.Dropped(listedKey(k))
		return
	}
	since := value.Pair("since", value.String(outputTime(a.Time(k))))
	a.out.Emit(k.Map(forgotten, since, value.Pair("state", value.Bool(false)), value.Pair("value", s.last)))
}

// Drop also finds a key of which no signal could be judged, and which so has no state.
func (a *alarm) Drop(key string) bool {
	return a.Keyed.Drop(key) || a.unjudged.drop(key)
}

func (a *alarm) DropAll() {
	a.Keyed.DropAll()
	for key := range a.unjudged.keys {
		a.unjudged.drop(key)
	}
}

func (a *alarm) ReportTo(list capsule.AlarmList) { a.list = list }

func (a *alarm) Verdicts() iter.Seq[value.Value] { return verdicts(a.Keyed, a.verdict) }

func (a *alarm) Latest(key string) (value.Value, bool) {
	k := a.Find(key)
	if k == nil {
		return value.Value{}, false
	}
	return k.State.last, true
}

func verdicts[S any](keys *capsule.Keyed[S], verdict func(*capsule.Key[S]) value.Value) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for k := range keys.All() {
			if !yield(verdict(k)) {
				return
			}
		}
	}
}

func (a *alarm) save(s *alarmState) value.Value {
	a.writer.begin()
	fields := make([]value.Entry, 0, 7)
	if e := a.excursions[s]; e != nil && !e.reported {
		fields = append(fields, value.Pair("excursion", e.save()))
	}
	fields = withFlag(fields, "own_clock", s.ownClock)
	if !s.pending.IsZero() {
		fields = append(fields, value.Pair("pending_since", a.writer.time(s.pending)))
	}
	fields = append(fields, value.Pair("since", a.writer.time(time.UnixMilli(s.since))), value.Pair("state", value.Bool(s.raised)))
	fields = withFlag(fields, "uncertain", s.uncertain)
	return a.writer.end(append(fields, value.Pair("value", s.last))...)
}

func (a *alarm) restore(s *alarmState, saved value.Value) error {
	r := stateReader{state: saved}
	*s = alarmState{
		known: true, raised: r.bool("state"), since: r.time("since").UnixMilli(), last: r.field("value"),
		uncertain: r.flag("uncertain"), ownClock: s.ownClock || r.flag("own_clock"),
	}
	if r.has("excursion") && a.restoring {
		a.excursions[s] = restoreExcursion(&r)
	}
	if r.err != nil || !r.has("pending_since") {
		return r.err
	}
	s.pending = r.time("pending_since")
	if !s.ownClock {
		s.pending = r.pastTime("pending_since", a.ctx.Now())
	}
	// The conditions may have been changed since. One that no longer holds must not run out.
	stillWanted, decided := a.decide(s, s.last)
	if decided && !stillWanted {
		s.pending = time.Time{}
	}
	return r.err
}
