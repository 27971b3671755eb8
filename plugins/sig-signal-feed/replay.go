package main

import (
	"time"

	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/value"
)

// replay sends a new lane what its subscription asked for of the retained signals, with their gaps.
// The retention's limits and the memory budget bound it, so it does not wait for room.
type replay struct {
	lane   *lane
	ring   *recent.Ring
	filter filter
}

// start is where a replay begins.
type start struct {
	next int64 // the first index that the client has not seen
	// continuous says that a hole at next is the client's loss.
	continuous bool
	// reset says that the client's index is of another run.
	reset bool
}

// greetAndReplay needs the topic's lock.
func greetAndReplay(l *lane, ring *recent.Ring) {
	r := replay{lane: l, ring: ring, filter: filter{condition: l.where}}
	if l.where != nil {
		const rounds = 2 // one to find the start, and one to send
		payer := &l.connection.filterBudget
		payer.refill(time.Now())
		r.filter.begin(payer, rounds*ring.Len(), ring.Memory())
		defer r.filter.end()
	}
	from := r.findStart()
	switch {
	case l.wildcard:
		l.announce(matchedFrame(l, from.next-1, ring))
	case from.reset:
		l.connection.send(subscribedFrame(l.id, l.topic.ref.Dir, *l.after))
		l.connection.send(resetFrame(l, from.next-1))
	default:
		l.connection.send(subscribedFrame(l.id, l.topic.ref.Dir, from.next-1))
	}
	r.send(from)
}

func (r *replay) findStart() start {
	ring, after := r.ring, r.lane.after
	switch {
	case after == nil:
		return r.startOfLast(*r.lane.replay)
	case *after >= ring.Epoch()-1 && *after < ring.Next():
		return start{next: *after + 1, continuous: true}
	case ring.Len() > 0:
		return start{next: ring.At(0).Index, reset: true}
	default:
		return start{next: ring.Next(), reset: true}
	}
}

// startOfLast finds the last count matching signals, or as many as there are.
func (r *replay) startOfLast(count int64) start {
	from := start{next: r.ring.Next()}
	for position := r.ring.Len() - 1; position >= 0 && count > 0; position-- {
		entry := r.ring.At(position)
		result := r.filter.judge(entry.Value, entry.Time, entry.At)
		if result != fails {
			from.next = entry.Index
			count--
		}
	}
	if count > 0 && r.lane.announces { // The client compares this with where it was, so it must cover all that is kept.
		return start{next: r.ring.Floor(), continuous: true}
	}
	return from
}

func (r *replay) send(from start) {
	l := r.lane
	out := chunker{indexed: true, label: l.label, account: l.connection.shared.chunks}
	out.deliver = func(p part) { l.connection.deliverAtOnce(l, p) }
	next, continuous := from.next, from.continuous
	// Signals that took no index may have been reported to the client before it was cut off.
	perhapsReported := from.continuous
	reportMissed := func(lastIndex int64, unindexed uint64) {
		if !continuous || (lastIndex < next && unindexed == 0) {
			return
		}
		missed := r.filter.through(r.ring.Missed(next))
		missed.Inexact = missed.Inexact || (perhapsReported && unindexed > 0)
		out.addGap(gap{Gap: missed, index: lastIndex})
	}
	for entry := range r.ring.From(next) {
		reportMissed(entry.Index-1, entry.Unindexed)
		next, continuous, perhapsReported = entry.Index+1, true, false
		result := r.filter.judge(entry.Value, entry.Time, entry.At)
		switch result {
		case passes:
			out.add(&value.Signal{Value: entry.Value, Time: entry.Time, At: entry.At}, entry.Index)
		case overBudget:
			out.addGap(undecidedAt(entry.Index))
		}
	}
	reportMissed(r.ring.Next()-1, r.ring.Unindexed())
	out.flush()
}
