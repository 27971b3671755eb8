package capsules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// This file has what an alarm does about signals that it cannot judge: late ones, and undecidable ones.

const (
	// excursionGap is the pause after which late signals count as a new burst, and are reported again.
	excursionGap = time.Minute
	// failuresToBlind is how many of a key's signals must fail in a row for that to be a problem.
	failuresToBlind = 3
	// maxStrangers bounds the keys without state whose failures are counted.
	maxStrangers = 1000
)

// excursion is the late signals of one burst for which raise holds.
type excursion struct {
	burst
	from, to time.Time
	first    value.Value
	reported bool
}

func (a *alarm) handleLate(k *alarmKey, v value.Value, reason error) {
	a.refuseLate(v, reason)
	s := &k.State
	e := a.excursions[s]
	if e != nil && e.reported && a.ctx.Now().Sub(e.last) > excursionGap {
		delete(a.excursions, s)
		e = nil
	}
	a.env.Input = v
	raises, _ := a.raise.Holds(&a.env)                           // It has been counted as a failure once.
	raises = raises && !s.raised && v.Depth() < value.MaxDepth-2 // The saved state has it three levels down.
	if raises && e == nil {
		e = &excursion{from: a.ctx.Time(), to: a.ctx.Time(), first: v}
		a.excursions[s] = e
		a.bursts.extend(k, &e.burst)
	}
	if e != nil {
		e.last = a.ctx.Now()
	}
	if raises {
		e.include(a.ctx.Time(), v)
	}
	if !s.known { // Its first signal is a revision.
		a.endExcursion(k)
		a.Forget(k)
	}
}

// endExcursion is for a key that is about to go.
func (a *alarm) endExcursion(k *alarmKey) {
	a.reportExcursion(k)
	delete(a.excursions, &k.State)
}

func (e *excursion) include(at time.Time, v value.Value) {
	if at.Before(e.from) {
		e.from, e.first = at, v
	}
	if at.After(e.to) {
		e.to = at
	}
}

// reportExcursion reports the key's excursion, if it has one that has not been.
func (a *alarm) reportExcursion(k *alarmKey) {
	e := a.excursions[&k.State]
	if e == nil || e.reported {
		return
	}
	e.reported, e.began = true, time.Time{}
	rise := k.Map(
		value.Pair("since", value.String(outputTime(e.from))), value.Pair("state", value.Bool(true)),
		value.Pair("uncertain", value.Bool(true)), value.Pair("value", e.first),
	)
	a.list.Excursion(rise, e.from, e.to)
	a.Changed(k)
}

func (e *excursion) save() value.Value {
	return value.MapOf(value.Pair("from", savedTime(e.from)), value.Pair("to", savedTime(e.to)), value.Pair("value", e.first))
}

func restoreExcursion(state *stateReader) *excursion {
	r := stateReader{state: state.field("excursion")}
	e := &excursion{from: r.time("from"), to: r.time("to"), first: r.value("value")}
	state.err = cmp.Or(state.err, r.err)
	return e
}

func (a *alarm) RestoreParts(parts []capsule.Part) error {
	a.restoring = true
	err := a.Keyed.RestoreParts(parts)
	a.restoring = false
	if err != nil || len(a.excursions) == 0 {
		return err
	}
	for k := range a.All() {
		if e := a.excursions[&k.State]; e != nil {
			a.bursts.extend(k, &e.burst)
		}
	}
	return nil
}

// unjudgedKeys are the keys whose last signal was undecidable. Such a key is not being watched.
type unjudgedKeys struct {
	alarm  *alarm
	forget time.Duration // 0 for never
	keys   map[string]*unjudgedKey
	blind  int          // how many have failed often enough to be a problem
	shown  *unjudgedKey // the one that the problem names
}

type unjudgedKey struct {
	key      value.Value
	failures int
	reason   error
	cancel   func() // of the timer that forgets a key without state; may be nil
}

func (u *unjudgedKeys) add(k *alarmKey, reason error) {
	text := k.Text()
	entry := u.keys[text]
	if entry == nil {
		if !k.State.known && len(u.keys) >= u.alarm.Len()+maxStrangers {
			return
		}
		entry = &unjudgedKey{key: listedKey(k)}
		u.keys[text] = entry
		u.alarm.list.Unjudged(entry.key)
	}
	entry.failures++
	entry.reason = reason
	if !k.State.known && u.forget > 0 {
		entry.stopTimer()
		entry.cancel = u.alarm.ctx.After(u.forget, func() { u.drop(text) })
	}
	if entry.failures == failuresToBlind {
		u.blind++
		u.shown = entry
		u.report()
	}
}

// drop is for a key without state.
func (u *unjudgedKeys) drop(text string) (found bool) {
	entry := u.keys[text]
	if entry != nil {
		u.remove(text)
		u.alarm.list.Dropped(entry.key)
	}
	return entry != nil
}

func (u *unjudgedKeys) remove(text string) {
	entry := u.keys[text]
	if entry == nil {
		return
	}
	delete(u.keys, text)
	entry.stopTimer()
	u.alarm.list.Judged(entry.key)
	if entry.failures < failuresToBlind {
		return
	}
	u.blind--
	if u.shown == entry {
		u.shown = u.anyBlind()
	}
	u.report()
}

func (e *unjudgedKey) stopTimer() {
	if e.cancel != nil {
		e.cancel()
	}
}

func (u *unjudgedKeys) anyBlind() *unjudgedKey {
	for _, entry := range u.keys {
		if entry.failures >= failuresToBlind {
			return entry
		}
	}
	return nil
}

func (u *unjudgedKeys) report() {
	if u.shown == nil {
		u.alarm.SetProblem(nil)
		return
	}
	u.alarm.SetProblem(blindKeys{u.shown.key, u.alarm.HasKey(), u.blind - 1, u.shown.reason})
}

type blindKeys struct {
	key    value.Value
	hasKey bool
	others int
	reason error
}

func (e blindKeys) Error() string {
	whose := ""
	if e.hasKey {
		whose = fmt.Sprintf(" of the key %.64s", e.key)
	}
	if e.others > 0 {
		whose += fmt.Sprintf(", and of %d more,", e.others)
	}
	return fmt.Sprintf("the last %d signals%s could not be judged: %v", failuresToBlind, whose, e.reason)
}

// listedKey returns a key as a [capsule.AlarmList] takes it.
func listedKey[S any](k *capsule.Key[S]) value.Value {
	key, hasKey := k.Value()
	if !hasKey {
		return value.Value{}
	}
	return key
}

// noList is the list of an alarm that is on none.
type noList struct{}

func (noList) Unjudged(value.Value)                    {}
func (noList) Dropped(value.Value)                     {}
func (noList) Judged(value.Value)                      {}
func (noList) Undecided(value.Value)                   {}
func (noList) Excursion(_ value.Value, _, _ time.Time) {}
