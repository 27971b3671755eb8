// Package calendar divides time by a zone's wall clock, which skips and repeats hours.
package calendar

import "time"

// Day and Week are lengths on a wall clock.
const (
	Day  = 24 * time.Hour
	Week = 7 * Day
)

// Grid is intervals that tile time. Each begins when the zone's clock first shows a multiple of the
// length, so a day in which the clock is changed is shorter or longer. Whole weeks begin on Mondays.
type Grid struct {
	Zone *time.Location
	// An interval lasts so many Months, or else Length.
	Months int
	Length time.Duration
	// Offset is how long after the multiples the intervals begin.
	Offset time.Duration
}

// Interval returns the one that holds t. Its end is not part of it.
func (g Grid) Interval(t time.Time) (start, end time.Time) {
	wall := g.floor(t.UTC().Add(offsetAt(t, g.Zone) - g.Offset))
	start = g.reach(wall)
	for {
		wall = g.next(wall)
		end = g.reach(wall)
		if end.After(t) {
			return start, end
		}
		start = end // The clock has been set back over the beginning of an interval.
	}
}

// floor, next and reach take what the clock shows as a time in UTC.
func (g Grid) floor(wall time.Time) time.Time {
	if g.Months > 0 {
		months := wall.Year()*12 + int(wall.Month()-time.January)
		return time.Date(0, time.January+time.Month(months-months%g.Months), 1, 0, 0, 0, 0, time.UTC)
	}
	origin := time.Unix(0, 0)
	if g.Length%Week == 0 {
		origin = origin.Add(4 * Day)
	}
	// Truncate counts from the year 1, and is not limited to the 292 years of a Duration.
	phase := origin.Sub(origin.Truncate(g.Length))
	return wall.Add(-phase).Truncate(g.Length).Add(phase)
}

func (g Grid) next(wall time.Time) time.Time {
	if g.Months > 0 {
		return wall.AddDate(0, g.Months, 0)
	}
	return wall.Add(g.Length)
}

// reach returns the first moment at which the clock shows wall plus the offset, or skips it.
// [time.Date] may take either side of a change.
func (g Grid) reach(wall time.Time) time.Time {
	wall = wall.Add(g.Offset)
	for from := wall.Add(-Day).In(g.Zone); ; {
		shown := wall.Add(-offsetAt(from, g.Zone)).In(g.Zone)
		if shown.Before(from) {
			return from
		}
		_, change := from.ZoneBounds()
		if !change.After(from) || shown.Before(change) {
			return shown
		}
		from = change
	}
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Repeated reports whether the clock of t's zone shows t's time twice, because it is set back.
func Repeated(t time.Time) bool {
	zone := t.Location()
	offset := offsetAt(t, zone)
	for _, other := range [...]time.Duration{offsetAt(t.Add(-Day), zone), offsetAt(t.Add(Day), zone)} {
		if other != offset && offsetAt(t.Add(offset-other), zone) == other {
			return true
		}
	}
	return false
}
