package main

import (
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A write to a socket takes about this long. A busy view with many lanes rests for one round of
// them, so that each write carries more. A signal that finds it idle still leaves at once.
const (
	writeTime = 10 * time.Microsecond
	minRest   = time.Millisecond // what a timer can do
	maxRest   = 15 * time.Millisecond
)

// A batch between these sizes is always worth a chunk of its own, without being copied.
const (
	minWholeBytes = 8 << 10
	maxWholeBytes = 256 << 10
)

// viewKey is what subscriptions must have in common to get the same chunks.
type viewKey struct {
	where   string
	indexed bool
	label   string
}

// view is a topic as the lanes with the same options see it. It makes each chunk once for all of them.
// The topic's lock guards it.
type view struct {
	topic         *topic
	key           viewKey
	interval      time.Duration // from max_hz
	maxValueBytes int
	filter        filter
	chunker       chunker

	lanes []*lane
	// overflowed are those that have run out of room in the current batch, and lose the rest of it
	// without another look. So an overload costs little, however many clients share it.
	overflowed []*lane

	newest newest    // with max_hz
	due    time.Time // the end of the rest
	timer  *time.Timer
}

// newest is the signal that max_hz holds back, with the gaps on either side of it.
type newest struct {
	signal        value.Signal
	index         int64
	held          bool
	before, after gap
}

func newView(t *topic, key viewKey, o *options) *view {
	v := &view{topic: t, key: key, interval: o.interval, maxValueBytes: t.topics.settings.maxValueBytes, filter: filter{condition: o.where}}
	v.chunker = chunker{indexed: key.indexed, label: key.label, account: t.topics.chunks, deliver: v.deliver}
	return v
}

// serves reports whether a subscription can share v. max_hz has a clock of its own, so it cannot.
func (v *view) serves(key viewKey, interval time.Duration) bool {
	return v.key == key && v.interval == 0 && interval == 0
}

func (v *view) join(l *lane) {
	v.flush() // What has gathered is older than the subscription.
	v.lanes = append(v.lanes, l)
}

func (v *view) leave(l *lane) {
	v.lanes = slices.DeleteFunc(v.lanes, func(other *lane) bool { return other == l })
	if len(v.lanes) == 0 && v.timer != nil {
		v.timer.Stop()
	}
}

// addBatch takes the terminal's next signals. places is nil unless it is retained.
func (v *view) addBatch(batch value.Batch, places []place) {
	switch {
	case v.takesUnread(batch):
		v.addPieces(batch)
	case v.filter.condition == nil:
		v.addEach(batch, places)
	default:
		v.filter.begin(v.richestBudget(), batch.Len(), len(batch.Packed()))
		v.addEach(batch, places)
		v.filter.end()
	}
	if v.newest.held {
		v.newest.signal.Value = v.newest.signal.Value.Clone() // Or it would keep its whole batch alive.
	}
	v.sendIfDue()
}

// takesUnread reports whether a batch can become chunks without a look at each signal. A view that
// rests gathers small ones instead.
func (v *view) takesUnread(batch value.Batch) bool {
	plain := v.filter.condition == nil && v.interval == 0 && !v.key.indexed
	return plain && (v.rest() == 0 || len(batch.Packed()) >= minWholeBytes)
}

func (v *view) addPieces(batch value.Batch) {
	for piece := range batch.Pieces(chunkSignals, maxWholeBytes) {
		if piece.Len() == 0 || piece.Lost() > 0 || v.holdsTooLarge(piece) {
			v.addEach(piece, nil)
		} else {
			v.chunker.addWhole(piece)
		}
	}
}

func (v *view) holdsTooLarge(batch value.Batch) bool {
	if len(batch.Packed())+emptyValueSize <= v.maxValueBytes {
		return false
	}
	for s := range batch.Borrowed() {
		if s.Value.Size() > v.maxValueBytes {
			return true
		}
	}
	return false
}

var emptyValueSize = value.Value{}.Size()

// richestBudget picks who pays for a condition that several connections share.
func (v *view) richestBudget() *filterBudget {
	now := time.Now()
	richest := &v.lanes[0].connection.filterBudget
	for _, l := range v.lanes {
		b := &l.connection.filterBudget
		b.refill(now)
		if b.saved > richest.saved {
			richest = b
		}
	}
	return richest
}

func (v *view) addEach(batch value.Batch, places []place) {
	at := place{kept: true}
	for s := range batch.Borrowed() {
		if v.key.indexed {
			at, places = places[0], places[1:]
		}
		if s.Lost > 0 {
			v.addGap(gap{Gap: v.filter.through(s.Gap()), index: at.index})
			continue
		}
		result := passes
		if v.filter.condition != nil {
			result = v.filter.judge(s.Value, s.Time, s.At)
		}
		switch {
		case result == fails:
		case result == overBudget:
			v.addGap(undecidedAt(at.index))
		case s.Value.Size() > v.maxValueBytes:
			v.addGap(gap{Gap: value.Gap{Count: 1}, index: at.index, cause: tooLarge})
		case !at.kept:
			v.addGap(gap{Gap: value.Gap{Count: 1}, index: at.index})
		case v.interval > 0:
			v.newest.before.extend(v.newest.after)
			v.newest = newest{signal: s, index: at.index, held: true, before: v.newest.before}
		default:
			v.chunker.add(&s, at.index)
		}
	}
}

func (v *view) addGap(g gap) {
	if v.interval > 0 {
		v.newest.after.extend(g)
	} else {
		v.chunker.addGap(g)
	}
}

func (v *view) deliver(p part) {
	needsJSON := false
	for _, l := range v.lanes {
		if l.overflowed {
			l.unreported.extend(p.asGap())
			continue
		}
		whole := l.connection.deliver(l, p)
		if whole {
			needsJSON = needsJSON || !l.packed
		} else {
			l.overflowed = true
			v.overflowed = append(v.overflowed, l)
		}
	}
	if needsJSON && p.chunk != nil {
		p.chunk.json() // Here, so that a burst waits in the host, where there is more room for it.
	}
}

func (v *view) flush() {
	v.chunker.flush()
	v.reportOverflows()
}

func (v *view) reportOverflows() {
	for _, l := range v.overflowed {
		if l.unreported.Count > 0 {
			l.connection.deliver(l, part{gap: l.unreported})
		}
		l.overflowed, l.unreported = false, gap{}
	}
	clear(v.overflowed)
	v.overflowed = v.overflowed[:0]
}

// rest returns how long the view waits after it has sent.
func (v *view) rest() time.Duration {
	if v.interval > 0 {
		return v.interval
	}
	round := time.Duration(len(v.lanes)) * writeTime
	if round < minRest {
		return 0
	}
	return min(round, maxRest)
}

// sendIfDue sends what has gathered, or sees to it that this happens at the end of the rest.
func (v *view) sendIfDue() {
	rest := v.rest()
	if rest == 0 {
		v.flush()
		return
	}
	v.reportOverflows()
	now := time.Now()
	switch {
	case v.chunker.empty() && !v.newest.held && v.newest.after.Count == 0:
	case !now.Before(v.due):
		v.sendAll()
		v.due = now.Add(rest)
	case v.timer == nil:
		v.timer = time.AfterFunc(v.due.Sub(now), v.endRest)
	}
}

func (v *view) endRest() {
	v.topic.mu.Lock()
	defer v.topic.mu.Unlock()
	v.timer = nil
	v.sendIfDue()
}

// sendAll sends what has gathered, due or not.
func (v *view) sendAll() {
	v.chunker.addGap(v.newest.before)
	if v.newest.held {
		v.chunker.add(&v.newest.signal, v.newest.index)
	}
	v.chunker.addGap(v.newest.after)
	v.newest = newest{}
	v.flush()
}
