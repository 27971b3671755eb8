package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// timeSlack is how far apart two ends may be and still be one: a saved time has gone from the monotonic
// clock to the wall clock and back. It is below the shortest interval.
const timeSlack = 500 * time.Microsecond

// span is the time from start to just before end.
type span struct{ start, end time.Time }

// grid divides time into the intervals that all keys of an instance share. It is their shared state.
type grid struct {
	interval time.Duration
	// origin is the start of one interval, unless the grid is aligned.
	origin time.Time
	// zone is set if the grid is aligned: intervals begin offset after the multiples of that zone's clock.
	zone   *time.Location
	offset time.Duration

	now     func() time.Time
	current span // the last that was asked for
}

func newGrid(interval time.Duration, now func() time.Time) *grid {
	return &grid{interval: interval, origin: now(), now: now}
}

// present returns the interval that holds the present time.
func (g *grid) present() span {
	now := g.now()
	if !g.current.end.IsZero() && now.Before(g.current.end) {
		return g.current
	}
	if g.zone == nil {
		start := now.Add(-floorMod(now.Sub(g.origin), g.interval))
		g.current = span{start, start.Add(g.interval)}
		return g.current
	}
	// Going by way of now keeps its monotonic reading, which timers follow.
	s := g.aligned(now.Round(0))
	g.current = span{now.Add(s.start.Sub(now)), now.Add(s.end.Sub(now))}
	return g.current
}

// aligned returns the interval that holds t.
func (g *grid) aligned(t time.Time) span {
	_, seconds := t.In(g.zone).Zone()
	shift := time.Duration(seconds)*time.Second - g.offset
	start := t.Add(shift).Add(-sinceMultiple(t.Add(shift), g.interval)).Add(-shift)
	plain := span{start, start.Add(g.interval)}
	if g.interval <= time.Hour {
		return plain
	}
	// A shift or a day in which the zone's clock is changed is an hour shorter or longer.
	adjusted := span{g.sameClockTime(plain.start, seconds), g.sameClockTime(plain.end, seconds)}
	if t.Before(adjusted.start) || !t.Before(adjusted.end) {
		return plain
	}
	return adjusted
}

// sinceMultiple returns how far t is past a multiple of interval in Unix time. Weeks begin on Mondays.
func sinceMultiple(t time.Time, interval time.Duration) time.Duration {
	const week = 7 * 24 * time.Hour
	epoch := time.Unix(0, 0)
	if interval%week == 0 {
		epoch = epoch.AddDate(0, 0, 4)
	}
	return floorMod(t.Sub(epoch), interval)
}

// sameClockTime returns when the zone's clock shows what t shows at that offset from UTC.
func (g *grid) sameClockTime(t time.Time, offsetSeconds int) time.Time {
	shown := t.In(time.FixedZone("", offsetSeconds))
	year, month, day := shown.Date()
	hour, minute, second := shown.Clock()
	return time.Date(year, month, day, hour, minute, second, shown.Nanosecond(), g.zone)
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
