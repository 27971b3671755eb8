package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/value"
)

// timeSlack is how far apart two ends may be and still be one: a saved time has gone from the monotonic
// clock to the wall clock and back. It is below the shortest interval.
const timeSlack = 500 * time.Microsecond

// span is the time from start to just before end.
type span struct{ start, end time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.start) && t.Before(s.end) }

func (s span) equal(other span) bool { return s.start.Equal(other.start) && s.end.Equal(other.end) }

// grid divides time into the intervals that all keys of an instance share. It is their shared state.
type grid struct {
	interval time.Duration
	// origin is the start of one interval, unless the grid is aligned.
	origin  time.Time
	aligned bool
	// calendar has the intervals if the grid is aligned, and for signals with a time of their own.
	calendar calendar.Grid

	now     func() time.Time
	current span // the last that present gave
	recent  span // the last that at gave
}

func newGrid(interval time.Duration, now func() time.Time) *grid {
	return &grid{interval: interval, calendar: calendar.Grid{Zone: time.UTC, Length: interval}, origin: now(), now: now}
}

// present returns the interval that holds the present time.
func (g *grid) present() span {
	now := g.now()
	if !g.current.end.IsZero() && now.Before(g.current.end) {
		return g.current
	}
	if !g.aligned {
		start := now.Add(-floorMod(now.Sub(g.origin), g.interval))
		g.current = span{start, start.Add(g.interval)}
		return g.current
	}
	// Going by way of now keeps its monotonic reading, which timers follow.
	s := g.at(now.Round(0))
	g.current = span{now.Add(s.start.Sub(now)), now.Add(s.end.Sub(now))}
	return g.current
}

// at returns the aligned interval that holds t.
func (g *grid) at(t time.Time) span {
	switch {
	case g.recent.holds(t):
	case g.calendar.Months == 0 && g.interval <= time.Hour:
		g.recent = g.shortInterval(t)
	default: // A shift or a day in which the zone's clock is changed is shorter or longer.
		g.recent.start, g.recent.end = g.calendar.Interval(t)
	}
	return g.recent
}

// shortInterval keeps its length in an hour that the clock repeats. It is cut only where the clock is
// changed by other than whole intervals.
func (g *grid) shortInterval(t time.Time) span {
	t = t.In(g.calendar.Zone)
	phase := func(t time.Time) time.Duration {
		_, seconds := t.Zone()
		return floorMod(time.Duration(seconds)*time.Second-g.calendar.Offset, g.interval)
	}
	start := t.Add(-floorMod(time.Duration(t.UnixNano())+phase(t), g.interval))
	s := span{start, start.Add(g.interval)}
	if phase(s.start) != phase(t) {
		s.start, _ = t.ZoneBounds()
	}
	if phase(s.end.Add(-1)) != phase(t) {
		_, s.end = t.ZoneBounds()
	}
	return s
}

func floorMod(d, interval time.Duration) time.Duration { return (d%interval + interval) % interval }

// adopt returns when an interval that a predecessor began ends here, and whether that cuts it short,
// as a shorter interval_ms does.
func (g *grid) adopt(end time.Time) (adopted time.Time, cut bool) {
	now, limit := g.now(), g.present().end
	if end.Sub(limit).Abs() < timeSlack {
		return limit, false
	}
	if end.After(limit) {
		return limit, true
	}
	return now.Add(end.Sub(now)), false
}

func (g *grid) State() value.Value { return value.MapOf(value.Pair("origin", savedTime(g.origin))) }

func (g *grid) Restore(saved value.Value) error {
	r := stateReader{state: saved}
	g.origin, g.current = r.pastTime("origin", g.now()), span{}
	return r.err
}
