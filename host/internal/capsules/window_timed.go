package capsules

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// This file has the windows of a key with a clock of its own. The open one is that of its newest signal.

const (
	maxPastWindows = 1000
	// maxPastRecords is shared out among the keys, once for windows and once for summaries.
	maxPastRecords = 500_000
	// summaryGrace is how long a window of summaries waits for the last, which is emitted only at its end.
	summaryGrace = time.Second
)

type timedKey struct {
	// What late signals may yet change, by ascending time: closed windows, and the summaries of an
	// earlier window capsule that count in those or in the open one.
	windows, summaries []*pastRecord
	// Windows that end by droppedUntil are gone, and summaries up to foldedUntil are no longer kept apart.
	droppedUntil, foldedUntil int64
	lostBefore                uint64 // of windowShared.lost: what its closed windows have reported
	burst                     burst

	// With hold, nothing that is emitted changes the open window. So a reading that comes after the key's
	// clock has run on can take up from there.
	next         span // the window to emit next
	emittedUntil int64
}

func (t *timedKey) hasPast() bool { return t != nil && len(t.windows) > 0 }

// beginOwnTime ends a window that went by arrival: what came in it belongs to no time of the device's.
func (w *window) beginOwnTime(k *windowKey) {
	if k.State.count > 0 || k.State.held != nil {
		w.flush(k)
	}
	k.State = windowState{timed: &timedKey{lostBefore: w.shared.lost}}
}

func (w *window) addTimed(k *windowKey, number value.Value) {
	at := w.Time(k)
	if w.hold {
		w.addHeld(k, at, number)
		return
	}
	s := &k.State
	if s.holds(at) && !isSummary(at) { // As nearly all do.
		w.count(&s.tally, number)
		return
	}
	moment := momentOf(at, w.ctx.HasOwnTime())
	if !s.holds(moment) && !w.isClosed(k, moment) {
		if !s.end.IsZero() {
			w.closeTimed(k)
		}
		s.span = w.shared.at(moment)
	}
	w.place(k, at, number)
}

// momentOf returns the moment whose window a signal counts in.
func momentOf(at time.Time, isOwn bool) time.Time {
	if isOwn && isSummary(at) {
		return summarized(at)
	}
	return at.Round(0)
}

func (w *window) isClosed(k *windowKey, moment time.Time) bool {
	_, found := findRecord(k.State.timed.windows, w.shared.at(moment).start.UnixNano(), 0)
	return found
}

func (w *window) handleLate(k *windowKey, v value.Value, reason error) {
	if w.hold {
		w.ctx.Reject(reason)
		w.late.Emit(v)
		return
	}
	number, decided := w.numberOf(v)
	if decided && !w.place(k, w.ctx.Time(), number) {
		w.late.Emit(v)
	}
}

// place counts a number in the window of its time, unless that is too long ago.
func (w *window) place(k *windowKey, at time.Time, number value.Value) (placed bool) {
	s, isOwn := &k.State, w.ctx.HasOwnTime()
	moment := momentOf(at, isOwn)
	target := &s.tally
	if !s.holds(moment) {
		closed := w.closedWindow(k, moment)
		if closed == nil {
			w.ctx.Reject(tooLate{at, k.Clock().Newest()})
			return false
		}
		target, closed.dirty = &closed.tally, true
		w.past.changed(closed)
		w.bursts.extend(k, &s.timed.burst)
	}
	if isOwn && isSummary(at) {
		return w.addSummary(k, at, number)
	}
	w.count(target, number)
	return true
}

// closedWindow returns the record for a moment outside the open window, or nil if none can be kept.
func (w *window) closedWindow(k *windowKey, moment time.Time) *pastRecord {
	t, own := k.State.timed, w.shared.at(moment)
	place, found := findRecord(t.windows, own.start.UnixNano(), 0)
	if found {
		return t.windows[place]
	}
	isOldest := place == 0 && len(t.windows) >= w.share()
	if isOldest || own.end.UnixNano() <= t.droppedUntil || w.isExpired(k, own.end) {
		return nil
	}
	r := &pastRecord{key: k, at: own.start.UnixNano(), tally: tally{span: own}}
	t.windows = slices.Insert(t.windows, place, r)
	w.trimPast(k)
	return r
}

func (w *window) isExpired(k *windowKey, end time.Time) bool {
	return k.Clock().Newest().Sub(end) >= w.horizon
}

func (w *window) share() int { return max(maxPastRecords/w.Len(), 2) }

// addSummary keeps the number of an earlier window's summary apart, so that a revision can replace it.
func (w *window) addSummary(k *windowKey, at time.Time, number value.Value) (added bool) {
	t, moment, source := k.State.timed, summarized(at).UnixNano(), sourceOf(w.env.Input)
	place, found := findRecord(t.summaries, moment, source)
	if !found && isRevision(at) && moment <= t.foldedUntil {
		w.ctx.Reject(tooLate{at, k.Clock().Newest()})
		return false
	}
	if !found {
		t.summaries = slices.Insert(t.summaries, place, &pastRecord{key: k, at: moment, source: source})
	}
	r := t.summaries[place]
	if isRevision(at) {
		r.statistics = statistics{}
	}
	r.add(number)
	w.past.changed(r)
	for len(t.summaries) > w.share() {
		w.foldSummary(k)
	}
	return true
}

// sourceOf tells apart the summaries of several keys that count in one window. It is never 0.
func sourceOf(summary value.Value) uint64 {
	key, _ := summary.Field(capsule.KeyProperty)
	text, _ := capsule.KeyText(key)
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64() | 1
}

// foldSummary makes the oldest summary a part of its window for good.
func (w *window) foldSummary(k *windowKey) {
	s, t := &k.State, k.State.timed
	r := w.past.dropFirst(&t.summaries)
	t.foldedUntil = max(t.foldedUntil, r.at)
	moment := time.Unix(0, r.at)
	if s.holds(moment) {
		s.merge(&r.statistics)
	} else if place, found := findRecord(t.windows, w.shared.at(moment).start.UnixNano(), 0); found {
		t.windows[place].merge(&r.statistics)
		w.past.changed(t.windows[place])
	}
}

func (w *window) dueTimed(s *windowState) time.Time {
	switch {
	case s.end.IsZero():
		return time.Time{}
	case w.hold:
		return s.timed.next.end
	case len(s.timed.summaries) > 0:
		return s.end.Add(summaryGrace)
	default:
		return s.end
	}
}

func (w *window) closeTimed(k *windowKey) {
	if w.hold {
		w.closeHeld(k)
		return
	}
	s, t := &k.State, k.State.timed
	r := &pastRecord{key: k, at: s.start.UnixNano(), tally: s.tally, lost: w.takeLoss(t)}
	s.tally = tally{}
	w.emitRecord(r)
	if w.shared.at(r.start).equal(r.span) {
		place, _ := findRecord(t.windows, r.at, 0)
		t.windows = slices.Insert(t.windows, place, r)
		w.past.changed(r)
	} else { // An apply has changed the windows, so nothing could revise it.
		t.droppedUntil = max(t.droppedUntil, r.end.UnixNano())
	}
	w.trimPast(k)
}

// takeLoss returns what was lost since the key's last window was closed.
func (w *window) takeLoss(t *timedKey) uint64 {
	lost := w.shared.lost - min(t.lostBefore, w.shared.lost)
	t.lostBefore = w.shared.lost
	return lost
}

// emitRecord emits a window whole, with the summaries that count in it.
func (w *window) emitRecord(r *pastRecord) {
	whole, summaries := r.tally, r.key.State.timed.summaries
	first, _ := findRecord(summaries, r.start.UnixNano(), 0)
	end, _ := findRecord(summaries, r.end.UnixNano(), 0)
	for _, summary := range summaries[first:end] {
		whole.merge(&summary.statistics)
	}
	w.emitTimed(r.key, &whole, r.lost, r.emitted)
	r.emitted, r.dirty = true, false
}

func (w *window) emitTimed(k *windowKey, t *tally, lost uint64, revised bool) {
	w.out.EmitAt(w.summary(k, t, value.Gap{Count: lost, Inexact: true}, revised), summaryTime(t.end, revised))
}

// trimPast drops the windows that are past late_ms, or past the key's share.
func (w *window) trimPast(k *windowKey) {
	t := k.State.timed
	for len(t.windows) > 0 && (len(t.windows) > w.share() || w.isExpired(k, t.windows[0].end)) {
		if t.windows[0].dirty {
			w.emitRecord(t.windows[0])
		}
		t.droppedUntil = max(t.droppedUntil, w.past.dropFirst(&t.windows).end.UnixNano())
	}
	keptFrom := t.droppedUntil
	if !k.State.end.IsZero() { // A clock that was set back can open a window among those that are gone.
		keptFrom = min(keptFrom, k.State.start.UnixNano())
	}
	for len(t.summaries) > 0 && t.summaries[0].at < keptFrom {
		w.past.dropFirst(&t.summaries)
	}
}

// endBurst emits the windows that late signals have changed.
func (w *window) endBurst(k *windowKey) {
	s, t := &k.State, k.State.timed
	for _, r := range t.windows {
		if r.dirty {
			w.emitRecord(r)
			w.past.changed(r)
		}
	}
	if s.held != nil && t.next.equal(s.span) && s.end.UnixNano() <= t.emittedUntil {
		w.closeHeld(k)
		w.Changed(k)
	}
}

func (w *window) flushTimed(k *windowKey) {
	w.endBurst(k)
	s, now := &k.State, w.Time(k)
	switch {
	case s.end.IsZero():
	case w.hold:
		t := w.nextHeld(s, earlier(now, s.timed.next.end))
		t.cut = true
		w.emitTimed(k, &t, w.takeLoss(s.timed), t.end.UnixNano() <= s.timed.emittedUntil)
		s.tally = tally{}
	default:
		s.cut = s.cut || now.Before(s.end)
		w.closeTimed(k)
	}
}

func (w *window) dropped(k *windowKey) {
	t := k.State.timed
	if t == nil {
		return
	}
	w.endBurst(k)
	t.burst = burst{}
	for len(t.windows) > 0 {
		w.past.dropFirst(&t.windows)
	}
	for len(t.summaries) > 0 {
		w.past.dropFirst(&t.summaries)
	}
}

func (w *window) addHeld(k *windowKey, at time.Time, number value.Value) {
	s, t := &k.State, k.State.timed
	for !s.end.IsZero() && !at.Before(t.next.end) { // The timer is held while the service catches up.
		w.closeHeld(k)
	}
	switch {
	case s.end.IsZero():
		s.tally = tally{span: w.shared.at(at)}
	case !at.Before(s.end):
		own := w.shared.at(at)
		s.tally = tally{span: own, held: newHeld(s.held.latest, own.start)}
	}
	w.count(&s.tally, number)
	s.holdFrom(at, number)
	t.next = s.span
	if s.end.UnixNano() <= t.emittedUntil {
		w.bursts.extend(k, &t.burst)
	}
}

// jumped has a held number go on from the time to which its device's clock was set back.
func (w *window) jumped(s *windowState, by time.Duration) {
	if s.timed == nil || s.held == nil {
		return
	}
	from := s.timed.next.start.Add(by)
	moved := tally{span: w.shared.at(from), held: newHeld(s.held.latest, from)}
	if s.timed.next.equal(s.span) { // What has come in it is yet to be emitted.
		moved.statistics = s.statistics
	}
	s.tally, s.timed.next = moved, moved.span
}

// nextHeld returns the window that is next to be emitted, with the latest number held until then.
func (w *window) nextHeld(s *windowState, until time.Time) tally {
	t := s.tally
	switch {
	case s.held == nil: // An apply has added hold.
		return t
	case s.timed.next.equal(s.span):
		t.held = new(*s.held)
	default:
		t = tally{span: s.timed.next, held: newHeld(s.held.latest, s.timed.next.start)}
	}
	t.held.advance(until)
	return t
}

func (w *window) closeHeld(k *windowKey) {
	s, t := &k.State, k.State.timed
	closed := w.nextHeld(s, t.next.end)
	w.emitTimed(k, &closed, w.takeLoss(t), closed.end.UnixNano() <= t.emittedUntil)
	t.emittedUntil = max(t.emittedUntil, closed.end.UnixNano())
	if s.held == nil {
		s.tally = tally{}
		return
	}
	from, now := closed.end, w.Time(k)
	if now.Sub(from)/maxPastWindows > closed.end.Sub(closed.start) { // So many would hold the service up.
		from = now
	}
	t.next = w.shared.at(from)
	if t.next.start.Before(closed.end) { // An apply has changed the windows.
		t.next.start = closed.end
	}
}

func (t *timedKey) save(writer *stateWriter) value.Value {
	fields := make([]value.Entry, 0, 5)
	for _, field := range []struct {
		name string
		n    int64
	}{{"dropped_ns", t.droppedUntil}, {"emitted_ns", t.emittedUntil}, {"folded_ns", t.foldedUntil}, {"lost", int64(t.lostBefore)}} {
		if field.n != 0 {
			fields = append(fields, value.Pair(field.name, value.Int(field.n)))
		}
	}
	if !t.next.end.IsZero() {
		fields = append(fields, value.Pair("next_ns", value.Int(t.next.start.UnixNano())))
	}
	return writer.end(fields...)
}

// restoreTimed keeps the past of a key that is there already.
func (w *window) restoreTimed(s *windowState, state *stateReader) {
	saved, _ := state.state.Field("with_own_time")
	r := stateReader{state: saved}
	optional := func(name string) int64 {
		if !r.has(name) {
			return 0
		}
		return r.int(name)
	}
	dropped, emitted, folded, lost, next := optional("dropped_ns"), optional("emitted_ns"), optional("folded_ns"), optional("lost"), optional("next_ns")
	state.err = cmp.Or(state.err, r.err)
	if state.err != nil {
		return
	}
	t := cmp.Or(s.timed, new(timedKey))
	t.droppedUntil, t.emittedUntil, t.foldedUntil, t.lostBefore = dropped, emitted, folded, uint64(lost)
	s.timed, t.next = t, span{}
	wasEmitted := !s.end.IsZero() && next >= s.end.UnixNano()
	switch {
	case w.hold && wasEmitted:
		t.next = w.shared.at(time.Unix(0, next))
	case w.hold:
		t.next = s.span
	case wasEmitted: // An apply has taken hold away.
		s.tally, t.droppedUntil = tally{}, emitted
	}
}

type tooLate struct{ at, newest time.Time }

func (e tooLate) Error() string {
	return fmt.Sprintf("the signal of %s is too late for its window, since its key is at %s: windows are kept for late_ms, at most %d of a key and %d of all keys",
		outputTime(e.at), outputTime(e.newest), maxPastWindows, maxPastRecords)
}
