package store

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the present format, which must not exist yet")

// fixtureSignals has every kind of column. A released fixture never changes, so this must not either.
func fixtureSignals() (signals []value.Value) {
	for i := range 1500 {
		signals = append(signals, value.MapOf(
			value.Pair("celsius", value.Double(float64(i%90-45)/4)), value.Pair("door", value.MapOf(value.Pair("open", value.Bool(i%7 == 0)))),
			value.Pair("key", number(i%4)), value.Pair("ratio", value.Double(math.Float64frombits(0x3fd5555555555555+uint64(i)*0x123456789))),
		))
	}
	return append(signals, value.Int(math.MinInt64), value.Double(math.Inf(1)), value.Double(0.1), value.String("Zürich"),
		value.Bytes([]byte{0, 255}), value.List(number(1), value.MapOf()), value.Bool(true))
}

func recordFixture(b *bench, path string) {
	signals := fixtureSignals()
	b.emit(readings, len(signals), 10, func(i int) value.Value { return signals[i] })
	b.emit(alarms, 1, 10, func(i int) value.Value { return withKey("sealed", i) })
	var lost value.Batch
	lost.AddGap(value.Gap{Count: 3, Inexact: true})
	b.Series(alarms).Signals(lost)
	b.restart(hour)
	b.emit(alarms, 1, 10, func(i int) value.Value { return withKey("in the journal", i) })
	b.must(b.Commit())
	_, err := b.db.writer.Exec(`VACUUM INTO ?`, path)
	b.must(err)
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	fixture := func(version int) string { return filepath.Join("testdata", fmt.Sprintf("format-%d.db", version)) }
	if *writeFixture {
		recordFixture(start(t), fixture(FormatVersion))
	}
	for version := 1; version <= FormatVersion; version++ {
		b := newBench(t, t.TempDir())
		stored, err := os.ReadFile(fixture(version))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(b.dir, FileName), stored, 0o600))
		b.now.Add(day)
		b.open()
		t.Cleanup(b.crash)

		b.want(b.records(alarms), `{"key":"sealed","n":0}@15080 lost:15080..15080{3 true} stopped:15080..3615080 `+
			`{"key":"in the journal","n":0}@3615090 crashed:3615090..86400000`)
		b.want(b.latest(alarms), `{"key":"in the journal","n":0}@3615090 {"key":"sealed","n":0}@15080`)
		var want []Record
		for i, v := range fixtureSignals() {
			want = append(want, Record{Time: epoch + 10*int64(i+1), Value: v})
		}
		got := b.records(readings)
		if !slices.Equal(got[:len(want)], want) {
			t.Errorf("format %d gives other signals", version)
		}
		b.want(got[len(want):], "stopped:15070..3615080 crashed:3614090..86400000")

		// One key over a whole day is found by its hash, and read from summaries.
		steps := ""
		b.must(b.view(readings).Steps(context.Background(), Filter{From: epoch, To: epoch + day, Key: new("2")}, day, 1, func(s *Step) error {
			if s.Gap == nil {
				f := s.Fields[0]
				steps += fmt.Sprintln(s.Count, f.Path, f.Min, f.Max, f.Sum, f.Last)
			}
			return nil
		}))
		if want := "375 celsius -11.25 10.75 -146.25 3.25\n"; steps != want {
			t.Errorf("format %d gives the steps %s, want %s", version, steps, want)
		}
	}
}
