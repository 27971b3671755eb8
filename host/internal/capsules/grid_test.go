package capsules

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sighost/sighost/sdk/base/calendar"
)

// zoneNames lists the copy of the tz database that comes with Go.
func zoneNames(t *testing.T) (names []string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, file := range archive.File {
		names = append(names, file.Name)
	}
	return names
}

// changesOf returns the days of three years on which the zone's clock is changed, and one on which it need not be.
func changesOf(zone *time.Location) []time.Time {
	first := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).In(zone)
	days := []time.Time{first}
	for day := first; day.Year() < 2029; day = day.Add(calendar.Day) {
		_, before := day.Zone()
		if _, after := day.Add(calendar.Day).Zone(); before != after {
			days = append(days, day)
		}
	}
	return days
}

func TestAlignedWindowsTileTimeInEveryZone(t *testing.T) {
	t.Parallel()
	changes := 0
	for _, name := range zoneNames(t) {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		days := changesOf(zone)
		changes += len(days) - 1
		for _, windows := range []calendar.Grid{
			{Length: 15 * time.Minute}, {Length: 50 * time.Minute, Offset: time.Minute}, {Length: time.Hour}, {Length: 90 * time.Minute},
			{Length: 8 * time.Hour, Offset: 2 * time.Hour}, {Length: calendar.Day}, {Length: calendar.Day, Offset: 150 * time.Minute},
			{Length: calendar.Week}, {Months: 1},
		} {
			windows.Zone = zone
			for _, day := range days {
				checkTiling(t, windows, day, day.Add(calendar.Day))
			}
		}
	}
	if changes < 1000 {
		t.Errorf("the zones have only %d changes", changes)
	}
}

func checkTiling(t *testing.T, windows calendar.Grid, from, to time.Time) {
	at := func(moment time.Time) span { return (&grid{interval: windows.Length, calendar: windows}).at(moment) }
	for s := at(from); !s.start.After(to); {
		next := at(s.end)
		if !s.end.After(s.start) || !at(s.end.Add(-1)).equal(s) || !next.start.Equal(s.end) {
			t.Fatalf("%v in %v: %v is followed by %v", windows.Length, windows.Zone, s, next)
		}
		s = next
	}
}
