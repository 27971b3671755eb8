package main

import (
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// view is a topic as the subscriptions with the same options see it. It encodes each signal once
// for all of them. The topic's lock guards it.
type view struct {
	options
	maxValueBytes int
	encoder       encoder
	subscriptions []*subscription
	limiter       *limiter // nil without max_hz
}

// limiter holds the newest signal back until it is due, with the gaps on either side of it.
type limiter struct {
	topicLock             *sync.Mutex
	timer                 *time.Timer
	due                   time.Time
	newest                value.Signal
	index                 int64
	held                  bool
	lostBefore, lostAfter uint64
}

func newView(o options, maxValueBytes int, topicLock *sync.Mutex) *view {
	v := &view{options: o, maxValueBytes: maxValueBytes}
	v.encoder = encoder{indexed: o.indexed(), deliver: v.deliver}
	if o.interval > 0 {
		v.limiter = &limiter{topicLock: topicLock}
	}
	return v
}

// serves reports whether a subscription can share v. A rate limit has a clock of its own, so it cannot.
func (v *view) serves(o options) bool {
	return v.limiter == nil && o.interval == 0 && v.whereText == o.whereText && v.indexed() == o.indexed()
}

func (v *view) remove(sub *subscription) (empty bool) {
	v.subscriptions = slices.DeleteFunc(v.subscriptions, func(other *subscription) bool { return other == sub })
	if empty = len(v.subscriptions) == 0; empty && v.limiter != nil && v.limiter.timer != nil {
		v.limiter.timer.Stop()
	}
	return empty
}

func (v *view) deliver(p part) {
	for _, sub := range v.subscriptions {
		sub.connection.deliver(sub, p)
	}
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
	switch l := v.limiter; {
	case l != nil && lost > 0:
		l.lostAfter += lost
	case l != nil:
		l.newest, l.index, l.held = *s, index, true // Batches never change, so the value may be kept.
		l.lostBefore, l.lostAfter = l.lostBefore+l.lostAfter, 0
	case lost > 0:
		v.encoder.addLost(lost)
	default:
		v.encoder.add(s, index)
	}
}

func (v *view) endBatch() {
	l := v.limiter
	switch {
	case l == nil:
		v.encoder.flush()
	case !l.held && l.lostAfter == 0:
	case !time.Now().Before(l.due):
		v.release()
	case l.timer == nil:
		l.timer = time.AfterFunc(time.Until(l.due), func() {
			l.topicLock.Lock()
			defer l.topicLock.Unlock()
			l.timer = nil
			v.endBatch()
		})
	}
}

// release sends what the limiter holds, due or not.
func (v *view) release() {
	l := v.limiter
	if l == nil {
		return
	}
	if v.encoder.addLost(l.lostBefore); l.held {
		v.encoder.add(&l.newest, l.index)
	}
	v.encoder.addLost(l.lostAfter)
	v.encoder.flush()
	*l = limiter{topicLock: l.topicLock, timer: l.timer, due: time.Now().Add(v.interval)}
}
