package calendar

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func load(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func parse(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestIntervals(t *testing.T) {
	for _, c := range []struct {
		zone           string
		grid           Grid
		in, start, end string
	}{
		{"Europe/Berlin", Grid{Length: Day}, "2026-03-29T12:00:00Z", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"Europe/Berlin", Grid{Length: Week}, "2026-10-25T22:59:59Z", "2026-10-19T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"Europe/Berlin", Grid{Months: 1}, "2026-09-30T22:00:00Z", "2026-10-01T00:00:00+02:00", "2026-11-01T00:00:00+01:00"},
		{"UTC", Grid{Months: 3, Offset: 6 * time.Hour}, "2027-01-01T05:00:00Z", "2026-10-01T06:00:00Z", "2027-01-01T06:00:00Z"},
		{"UTC", Grid{Length: 2 * Day}, "1969-12-31T05:00:00Z", "1969-12-30T00:00:00Z", "1970-01-01T00:00:00Z"},
		{"UTC", Grid{Length: Day}, "9000-01-01T05:00:00Z", "9000-01-01T00:00:00Z", "9000-01-02T00:00:00Z"},
		{"America/New_York", Grid{Length: 8 * time.Hour, Offset: 2 * time.Hour}, "2026-03-08T06:30:00Z", "2026-03-07T18:00:00-05:00", "2026-03-08T03:00:00-04:00"},
		// Midnight is skipped, midnight comes twice, and a whole day is skipped.
		{"America/Havana", Grid{Length: Day}, "2026-03-08T12:00:00Z", "2026-03-08T01:00:00-04:00", "2026-03-09T00:00:00-04:00"},
		{"America/Havana", Grid{Length: Day}, "2026-11-01T05:30:00Z", "2026-11-01T00:00:00-04:00", "2026-11-02T00:00:00-05:00"},
		{"Pacific/Apia", Grid{Length: Day}, "2011-12-30T09:00:00Z", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
	} {
		c.grid.Zone = load(t, c.zone)
		start, end := c.grid.Interval(parse(t, c.in))
		if start.Format(time.RFC3339) != c.start || end.Format(time.RFC3339) != c.end {
			t.Errorf("%s in %s lies from %v to %v", c.in, c.zone, start, end)
		}
	}
}

func TestIntervalsTileTime(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll", "Africa/Casablanca"} {
		for _, g := range []Grid{{Length: Day}, {Months: 1}, {Length: 8 * time.Hour, Offset: 150 * time.Minute}} {
			g.Zone = load(t, name)
			_, at := g.Interval(parse(t, "2027-01-01T00:00:00Z"))
			for at.Year() < 2030 {
				start, end := g.Interval(at)
				lastStart, _ := g.Interval(end.Add(-time.Nanosecond))
				if !start.Equal(at) || !lastStart.Equal(at) {
					t.Fatalf("%+v: an interval ends at %v, and the next begins at %v or %v", g, at, start, lastStart)
				}
				at = end
			}
		}
	}
}

func TestRepeated(t *testing.T) {
	for text, want := range map[string]bool{
		"2026-10-24T23:59:59Z": false, "2026-10-25T00:00:00Z": true, "2026-10-25T01:59:59Z": true, "2026-10-25T02:00:00Z": false,
		"2026-03-29T00:30:00Z": false, "2026-03-29T01:30:00Z": false,
	} {
		if got := Repeated(parse(t, text).In(load(t, "Europe/Berlin"))); got != want {
			t.Errorf("%s gives %v", text, got)
		}
	}
}
