package capsules

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const enabledInput = "enabled"

func watchdogType() capsule.Type {
	return capsule.Type{
		Name:        "watchdog",
		Category:    "logic",
		Description: "Emits {key, state, since} at a key's first signal and at each change; state is true while it is silent. Its clocks stand still while enabled last got false.",
		Inputs:      []string{capsule.Default, enabledInput},
		Outputs:     []string{capsule.Default},
		Alarm:       true,
		Properties: alarmProperties(
			period("after_ms", "How long a key may go without a signal."),
			capsule.List("expect", "Keys that must appear. Their clocks run from the start.").Optional(),
		),
		Check: checkExpected,
		New:   newWatchdog,
	}
}

func checkExpected(p capsule.Properties) error {
	if !p.Has("expect") {
		return nil
	}
	var err error
	for key := range p["expect"].Items() {
		if err == nil {
			err = capsule.CheckKey(key)
		}
	}
	if count := p["expect"].Len(); int64(count) > p.Int("max_keys") {
		err = fmt.Errorf("has %d keys, which is more than max_keys", count)
	}
	if !p.Has(capsule.KeyProperty) {
		err = errors.New("needs the property key; without one, a signal is expected from the start")
	}
	if err != nil {
		return &capsule.PropertyError{Property: "expect", Err: err}
	}
	return nil
}

type watchdogState struct {
	watched  bool // it counts in watchdog.watched
	expected bool
	heard    bool // it has had a signal
	silent   bool
	last     time.Time     // of the last signal, or of the start if there was none
	lap      time.Duration // the stopwatch's reading at that time
}

type watchdog struct {
	*capsule.Keyed[watchdogState]
	ctx    capsule.Context
	out    capsule.Output
	after  time.Duration
	expect value.Value
	writer stateWriter
	list   capsule.AlarmList

	enabled   bool
	watched   int // keys that are not silent
	stopwatch stopwatch
	stopTicks func() // nil while the stopwatch stands
}

func newWatchdog(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	w := &watchdog{ctx: ctx, out: ctx.Output(capsule.Default), after: p.Millis("after_ms"), expect: p["expect"], enabled: true, list: noList{}}
	w.stopwatch.clock = ctx
	if !p.Has(capsule.KeyProperty) {
		w.expect = value.List(value.Value{}) // Any value finds the one state.
	}
	var err error
	w.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[watchdogState]{
		Handle: w.hear, Due: w.due, Fire: w.fallSilent, Save: w.save, Restore: w.restore, Shared: watchdogClock{w},
		Dropped: w.dropped, Announce: w.announce, NeedsKeys: true,
		// A key that is forgotten before it is silent would never be reported.
		Keep: func(s *watchdogState) bool { return s.expected || !s.silent },
	})
	if err != nil {
		return nil, err
	}
	w.addExpected()
	return w, nil
}

func (w *watchdog) addExpected() {
	for key := range w.expect.Items() {
		k, err := w.Get(key)
		if err != nil {
			w.ctx.Reject(err)
			continue
		}
		k.State.expected = true
		if k.State.last.IsZero() {
			w.restart(&k.State)
			w.Changed(k)
		}
	}
}

func (w *watchdog) Handle(input string, v value.Value) {
	if input != enabledInput {
		w.Keyed.Handle(input, v)
		return
	}
	enabled, isBool := v.AsBool()
	if !isBool {
		w.ctx.Reject(notABool{v})
		return
	}
	resumed := enabled && !w.enabled
	w.enabled = enabled
	w.runStopwatch()
	if resumed {
		w.Reschedule()
	}
}

type notABool struct{ v value.Value }

func (e notABool) Error() string {
	return fmt.Sprintf("the input enabled takes true or false, not the %s %.64s", e.v.Kind(), e.v)
}

func (w *watchdog) hear(k *capsule.Key[watchdogState], _ string, _ value.Value) {
	s := &k.State
	changed := s.silent || !s.heard
	s.heard, s.silent = true, false
	w.restart(s)
	if changed {
		w.report(k)
	}
}

// restart has the key's silence count from now.
func (w *watchdog) restart(s *watchdogState) {
	w.watch(s, true)
	s.last = w.ctx.Now()
	s.lap = w.stopwatch.read()
}

func (w *watchdog) due(s *watchdogState) time.Time {
	if !s.watched {
		return time.Time{}
	}
	return w.stopwatch.when(s.lap + w.after)
}

func (w *watchdog) fallSilent(k *capsule.Key[watchdogState]) {
	s := &k.State
	s.silent = true
	w.watch(s, false)
	if !s.heard && !s.expected { // An apply has taken it out of expect.
		w.list.Dropped(listedKey(k))
		w.Forget(k)
		return
	}
	w.report(k)
}

// report gives no time of its own, since a watchdog goes by arrival.
func (w *watchdog) report(k *capsule.Key[watchdogState]) { w.out.EmitAt(w.verdict(k), time.Time{}) }

func (w *watchdog) verdict(k *capsule.Key[watchdogState]) value.Value {
	return k.Map(value.Pair("since", value.String(outputTime(k.State.last))), value.Pair("state", value.Bool(k.State.silent)))
}

func (w *watchdog) announce(k *capsule.Key[watchdogState]) {
	if k.State.heard || k.State.silent {
		w.report(k)
	}
}

func (w *watchdog) dropped(k *capsule.Key[watchdogState]) {
	w.watch(&k.State, false)
	if !k.State.silent {
		w.list.Dropped(listedKey(k))
		return
	}
	w.out.Emit(k.Map(forgotten, value.Pair("since", value.String(outputTime(w.ctx.Now()))), value.Pair("state", value.Bool(false))))
}

// Drop has an expected key's wait begin again.
func (w *watchdog) Drop(key string) bool {
	defer w.addExpected()
	return w.Keyed.Drop(key)
}

func (w *watchdog) DropAll() {
	w.Keyed.DropAll()
	w.addExpected()
}

func (w *watchdog) ReportTo(list capsule.AlarmList) { w.list = list }

func (w *watchdog) Latest(string) (value.Value, bool) { return value.Value{}, false }

func (w *watchdog) Verdicts() iter.Seq[value.Value] { return verdicts(w.Keyed, w.verdict) }

func (w *watchdog) watch(s *watchdogState, watched bool) {
	if s.watched == watched {
		return
	}
	s.watched = watched
	if watched {
		w.watched++
	} else {
		w.watched--
	}
	w.runStopwatch()
}

// runStopwatch lets it run while it times some key. So a watchdog with nothing to do has no state to write.
func (w *watchdog) runStopwatch() {
	run := w.enabled && w.watched > 0
	switch {
	case run && w.stopTicks == nil:
		w.stopwatch.start()
		// State is saved only after some capsule has run. Without a tick, a crash would lose a long silence.
		w.stopTicks = w.ctx.Every(max(500*time.Millisecond, w.after/600), func() {})
	case !run && w.stopTicks != nil:
		w.stopwatch.stop()
		w.stopTicks()
		w.stopTicks = nil
	}
}

func (w *watchdog) save(s *watchdogState) value.Value {
	w.writer.begin()
	return w.writer.end(
		value.Pair("clock_ms", value.Int(s.lap.Milliseconds())), value.Pair("heard", value.Bool(s.heard)),
		value.Pair("last", w.writer.time(s.last)), value.Pair("state", value.Bool(s.silent)),
	)
}

func (w *watchdog) restore(s *watchdogState, saved value.Value) error {
	r := stateReader{state: saved}
	s.heard, s.silent, s.last = r.bool("heard"), r.bool("state"), r.time("last")
	s.lap = min(time.Duration(r.int("clock_ms"))*time.Millisecond, w.stopwatch.read())
	if r.err == nil {
		w.watch(s, !s.silent)
	}
	return r.err
}

// RestoreParts adds the expected keys anew, since those that New added count from another clock.
func (w *watchdog) RestoreParts(parts []capsule.Part) error {
	for k := range w.All() {
		w.watch(&k.State, false)
		w.Forget(k)
	}
	err := w.Keyed.RestoreParts(parts)
	if err != nil {
		return err
	}
	w.addExpected()
	return nil
}

// watchdogClock is the state that a watchdog's keys share.
type watchdogClock struct{ w *watchdog }

func (c watchdogClock) State() value.Value {
	reading := c.w.stopwatch.read()
	return value.MapOf(value.Pair("clock_ms", value.Int(reading.Milliseconds())), value.Pair("enabled", value.Bool(c.w.enabled)))
}

// Restore comes before any key is watched, so the stopwatch stands.
func (c watchdogClock) Restore(saved value.Value) error {
	r := stateReader{state: saved}
	c.w.enabled = r.bool("enabled")
	c.w.stopwatch.elapsed = time.Duration(r.int("clock_ms")) * time.Millisecond
	return r.err
}

// stopwatch measures the time during which it runs, and the host and its sources do.
type stopwatch struct {
	clock   capsule.Context
	elapsed time.Duration // before started
	started time.Time     // zero while it stands
	paused  time.Duration // the service's pauses before started
}

func (s *stopwatch) start() { s.started, s.paused = s.clock.Now(), s.clock.Paused() }

func (s *stopwatch) stop() { s.elapsed, s.started = s.read(), time.Time{} }

func (s *stopwatch) read() time.Duration {
	if s.started.IsZero() {
		return s.elapsed
	}
	return s.elapsed + s.clock.Now().Sub(s.started) - (s.clock.Paused() - s.paused)
}

// when returns the time at which it will have that reading, or the zero time while it stands.
func (s *stopwatch) when(reading time.Duration) time.Time {
	if s.started.IsZero() {
		return time.Time{}
	}
	return s.started.Add(reading - s.elapsed + s.clock.Paused() - s.paused)
}
