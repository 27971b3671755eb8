package flow

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// stamp is what a signal carries of time, in one word: its own time if above 0, and its
// [value.Signal.Waited] if below.
type stamp int64

func stampOf(s value.Signal) stamp {
	if s.At > 0 {
		return stamp(s.At)
	}
	return stamp(-s.Waited)
}

func stampAt(at time.Time) stamp {
	if at.IsZero() {
		return 0
	}
	return stamp(max(at.UnixNano(), 0))
}

func (s stamp) signal(v value.Value) value.Signal {
	return value.Signal{Value: v, At: int64(max(s, 0)), Waited: int64(max(-s, 0))}
}

func (in *instance) HasOwnTime() bool { return in.graph.queue.stamp > 0 }

func (in *instance) Time() time.Time {
	q := &in.graph.queue
	switch {
	case q.stamp > 0:
		return time.Unix(0, int64(q.stamp))
	case q.delivery.queued != 0:
		return time.Unix(0, q.delivery.queued)
	default:
		return in.Now()
	}
}

func (in *instance) Waited() (since time.Time, waited bool) {
	s := in.graph.queue.stamp
	if s >= -value.Retained {
		return time.Time{}, false
	}
	return time.Unix(0, int64(-s)), true
}

func (in *instance) Signal(v value.Value) value.Signal { return in.graph.queue.stamp.signal(v) }
