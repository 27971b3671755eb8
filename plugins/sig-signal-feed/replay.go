package main

import (
	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/value"
)

// replay sends a new subscription what it asked for of the retained signals, with their gaps.
// The retention's limits bound it, so it does not wait for room.
func replay(ring *recent.Ring, sub *subscription, o options) {
	var next int64 // the first index that the client has not seen
	switch {
	case o.replay != nil:
		next = startOfLast(ring, *o.replay, &o)
	case *o.after >= ring.Epoch()-1 && *o.after < ring.Next():
		next = *o.after + 1
	default: // The index is of another run.
		sub.connection.send(resetFrame(sub.id))
		next = startOfLast(ring, int64(ring.Len()), new(options))
	}

	e := encoder{indexed: true, deliver: func(p part) { sub.connection.deliverAtOnce(sub, p) }}
	resumed := o.after != nil && next == *o.after+1
	for entry := range ring.From(next) {
		if resumed { // Otherwise what came before the first entry is no loss of this client's.
			e.addLost(uint64(entry.Index-next) + entry.Unindexed)
		}
		if next, resumed = entry.Index+1, true; o.matches(entry.Value) {
			e.add(&value.Signal{Value: entry.Value, Time: entry.Time}, entry.Index)
		}
	}
	if resumed {
		e.addLost(uint64(ring.Next() - next))
	}
	e.flush()
}

// startOfLast returns the index from which the ring holds count matching signals, or as many as it has.
func startOfLast(ring *recent.Ring, count int64, o *options) int64 {
	start := ring.Next()
	for position := ring.Len() - 1; position >= 0 && count > 0; position-- {
		if entry := ring.At(position); o.matches(entry.Value) {
			start, count = entry.Index, count-1
		}
	}
	return start
}
