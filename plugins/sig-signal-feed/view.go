package main

import (
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A write to a socket takes about this long. A busy view with many subscriptions rests for one round
// of them, so that each write carries more. A signal that finds it idle still leaves at once.
const (
	writeTime    = 10 * time.Microsecond
	shortestRest = time.Millisecond // what a timer can do
	longestRest  = 15 * time.Millisecond
)

// view is a topic as the subscriptions with the same options see it. It encodes each signal once
// for all of them. The topic's lock guards it.
type view struct {
	options
	maxValueBytes int
	topicLock     *sync.Mutex
	encoder       encoder
	subscriptions []*subscription
	// overflowed are those that have run out of room in the current batch, and lose the rest of it
	// without another look. So an overload costs little, however many clients share it.
	overflowed []*subscription

	newest newest    // with max_hz
	due    time.Time // the end of the rest
	timer  *time.Timer
}

// newest is the signal that max_hz holds back, with the gaps on either side of it.
type newest struct {
	signal                value.Signal
	index                 int64
	held                  bool
	lostBefore, lostAfter uint64
}

func newView(o options, maxValueBytes int, topicLock *sync.Mutex) *view {
	v := &view{options: o, maxValueBytes: maxValueBytes, topicLock: topicLock}
	v.encoder = encoder{indexed: o.indexed(), deliver: v.deliver}
	return v
}

// serves reports whether a subscription can share v. max_hz has a clock of its own, so it cannot.
func (v *view) serves(o options) bool {
	return v.interval == 0 && o.interval == 0 && v.whereText == o.whereText && v.indexed() == o.indexed()
}

func (v *view) join(sub *subscription) {
	v.flush() // What has gathered is older than the subscription.
	v.subscriptions = append(v.subscriptions, sub)
}

func (v *view) remove(sub *subscription) (empty bool) {
	v.subscriptions = slices.DeleteFunc(v.subscriptions, func(other *subscription) bool { return other == sub })
	if empty = len(v.subscriptions) == 0; empty && v.timer != nil {
		v.timer.Stop()
	}
	return empty
}

func (v *view) deliver(p part) {
	for _, sub := range v.subscriptions {
		switch {
		case sub.overflowed:
			sub.unreported += uint64(p.count) + p.lost
		case !sub.connection.deliver(sub, p):
			sub.overflowed, v.overflowed = true, append(v.overflowed, sub)
		}
	}
}

func (v *view) flush() {
	v.encoder.flush()
	v.reportOverflows()
}

func (v *view) reportOverflows() {
	for _, sub := range v.overflowed {
		if sub.unreported > 0 {
			sub.connection.deliver(sub, part{lost: sub.unreported})
		}
		sub.overflowed, sub.unreported = false, 0
	}
	clear(v.overflowed)
	v.overflowed = v.overflowed[:0]
}

func (o *options) matches(v value.Value) bool {
	if o.where == nil {
		return true
	}
	result, decided := o.where.Test(v)
	return result && decided
}

// add takes a value or a gap. index is 0 for a value that is not retained.
func (v *view) add(s *value.Signal, index int64) {
	lost := s.Lost
	if lost == 0 {
		if v.where != nil && !v.matches(s.Value) {
			return
		}
		if s.Value.Size() > v.maxValueBytes || (v.encoder.indexed && index == 0) {
			lost = 1
		}
	}
	switch {
	case v.interval > 0 && lost > 0:
		v.newest.lostAfter += lost
	case v.interval > 0: // Batches never change, so the value may be kept.
		v.newest = newest{signal: *s, index: index, held: true, lostBefore: v.newest.lostBefore + v.newest.lostAfter}
	case lost > 0:
		v.encoder.addLost(lost)
	default:
		v.encoder.add(s, index)
	}
}

func (v *view) endBatch() {
	rest := v.interval
	if rest == 0 {
		if rest = min(time.Duration(len(v.subscriptions))*writeTime, longestRest); rest < shortestRest {
			v.flush()
			return
		}
	}
	v.reportOverflows()
	switch now := time.Now(); {
	case v.encoder.empty() && !v.newest.held && v.newest.lostAfter == 0:
	case !now.Before(v.due):
		v.release()
		v.due = now.Add(rest)
	case v.timer == nil:
		v.timer = time.AfterFunc(v.due.Sub(now), func() {
			v.topicLock.Lock()
			defer v.topicLock.Unlock()
			v.timer = nil
			v.endBatch()
		})
	}
}

// release sends what has gathered, due or not.
func (v *view) release() {
	if v.encoder.addLost(v.newest.lostBefore); v.newest.held {
		v.encoder.add(&v.newest.signal, v.newest.index)
	}
	v.encoder.addLost(v.newest.lostAfter)
	v.flush()
	v.newest = newest{}
}
