package capsule

import (
	"errors"
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A clock follows a device whose own was set back, once it has had only older signals: this many, for this long.
const (
	signalsToFollow = 3
	timeToFollow    = time.Minute
)

// Clock is the time of one device: that of its newest signal, running on at the pace of the service's
// clock. A nil or zero Clock has had no signal, and shows the service's time.
type Clock struct {
	newest  int64     // Unix nanoseconds, like stamped
	arrived time.Time // when the newest came, by the service's clock
	stamped int64
	older   *olderSignals // nil if the last signal was in order
}

// olderSignals is a run of late signals whose times advance.
type olderSignals struct {
	first, last time.Time
	began       time.Time // when the first came
	count       int
}

// IsSet reports whether it has had a signal.
func (c *Clock) IsSet() bool { return c != nil && c.newest != 0 }

// Newest returns the time of the newest signal, or the zero time.
func (c *Clock) Newest() time.Time {
	if !c.IsSet() {
		return time.Time{}
	}
	return time.Unix(0, c.newest)
}

// Read returns what it shows when the service's clock shows now.
func (c *Clock) Read(now time.Time) time.Time {
	if !c.IsSet() {
		return now
	}
	return c.Newest().Add(now.Sub(c.arrived))
}

// when is the reverse of Read.
func (c *Clock) when(shown time.Time) time.Time {
	if !c.IsSet() {
		return shown
	}
	return c.arrived.Add(time.Duration(shown.UnixNano() - c.newest))
}

// Advance takes the own time of a signal that arrives now, and returns an error if that is late. jump
// is by how much the clock was set, at its first signal or to follow a device that was set back.
func (c *Clock) Advance(at, now time.Time) (jump time.Duration, late error) {
	nanos := at.UnixNano()
	isOlder := nanos < c.newest
	if isOlder && !c.wasSetBack(at, now) {
		return 0, lateSignal{nanos, c.newest}
	}
	if isOlder || !c.IsSet() {
		jump = at.Sub(c.Read(now))
	}
	if nanos != c.newest { // A device whose clock is stuck must not stop this one.
		c.newest, c.arrived = nanos, now
	}
	c.older = nil
	return jump, nil
}

// wasSetBack notes a late signal. Those of a device that was set back advance at the pace at which they
// arrive, unlike those of a gateway that fills in the past.
func (c *Clock) wasSetBack(at, now time.Time) bool {
	afresh := olderSignals{first: at, last: at, began: now, count: 1}
	if c.older == nil {
		c.older = new(olderSignals)
	}
	run := c.older
	if run.count == 0 || at.Before(run.last) {
		*run = afresh
		return false
	}
	run.last = at
	run.count++
	elapsed := now.Sub(run.began)
	if elapsed < timeToFollow {
		return false
	}
	drift := at.Sub(run.first) - elapsed
	if drift.Abs() > elapsed/4 {
		*run = afresh
		return false
	}
	return run.count >= signalsToFollow
}

// Stamp returns the own time for a change that fell due then: none if the clock is not set, and never
// one before the last. A receiver would take such a change for late, and keep the state before it.
func (c *Clock) Stamp(due time.Time) time.Time {
	if !c.IsSet() {
		return time.Time{}
	}
	if due.UnixNano() < c.stamped && c.stamped > c.arrived.Add(time.Minute).UnixNano() {
		return time.Time{} // The last was by a clock that was far ahead, and its time is of no use.
	}
	c.stamped = max(c.stamped, due.UnixNano())
	return time.Unix(0, c.stamped)
}

// Save returns the state of a clock that is set: a list of three times, in Unix nanoseconds.
func (c *Clock) Save() value.Value {
	return value.List(value.Int(c.newest), value.Int(c.arrived.UnixNano()), value.Int(c.stamped))
}

// RestoreClock is the reverse of [Clock.Save]. The clock has run on meanwhile.
func RestoreClock(saved value.Value, now time.Time) (*Clock, error) {
	var times [3]int64
	for i := range times {
		item, found := saved.Item(i)
		nanos, isInt := item.AsInt()
		if !found || !isInt {
			return nil, errors.New("its clock is not a list of three times")
		}
		times[i] = nanos
	}
	ago := max(now.Sub(time.Unix(0, times[1])), 0)
	return &Clock{newest: times[0], arrived: now.Add(-ago), stamped: times[2]}, nil
}

type lateSignal struct{ at, newest int64 }

func (e lateSignal) Error() string {
	text := func(nanos int64) string {
		return time.Unix(0, nanos).Truncate(time.Millisecond).UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("the signal is late: it is of %s, and one of %s came before it", text(e.at), text(e.newest))
}
