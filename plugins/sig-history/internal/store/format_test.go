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

	"github.com/sighost/sighost/sdk/terminal"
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
	b.append(alarms, lost)
	b.late = func(i int) int64 { return int64(i%3) * day }
	b.emit(meters, 600, 0, func(i int) value.Value { return withKey("m", i) })
	b.late = nil
	b.appendEvents(occurrence(1, "a", 0, 10, 20)...)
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

		if version > 1 {
			b.wantSteps(meters, Filter{From: epoch - day, To: epoch + 1}, day, "-1 m 200 598")
			b.wantReport(0, day, "a 1 20 10")
		}

		// One key over a whole day is found by its hash, and read from summaries.
		steps := ""
		b.must(b.View(readings).Steps(context.Background(), Filter{From: epoch, To: epoch + day, Key: new("2")}, Every(day), 1, func(s *Step) error {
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

// The fixture is what the released programs left when they were killed: the file, and SQLite's log.
func TestAHistoryOfFormat1OpensWholeAfterACrash(t *testing.T) {
	t.Parallel()
	const killed = 1798872125000
	b := newBench(t, t.TempDir())
	b.must(os.CopyFS(b.dir, os.DirFS(filepath.Join("testdata", "killed-1"))))
	b.now.Store(killed + hour)
	for range 2 {
		b.resume()
		b.Begin()
		ref := terminal.Ref{Service: "cold", Instance: "readings", Terminal: terminal.Default}
		next, gaps := 0, ""
		for _, r := range b.records(ref) {
			if r.Gap != nil {
				gaps += fmt.Sprintf("%v before %d, ", r.Gap.Reason, next)
				continue
			}
			if n, _ := r.Value.Field("n"); n != number(next) {
				t.Fatalf("%v comes where %d is due", r, next)
			}
			next++
		}
		if gaps != "stopped before 1200, crashed before 1202, " {
			t.Errorf("the gaps are %s", gaps)
		}
		// It was written when 7.0 was another key than 7 and "7".
		if sevens := b.collect(b.View(ref).Records, Filter{To: killed - 2500, Key: new("7")}); len(sevens) != 900 {
			t.Errorf("the key 7 has %d signals", len(sevens))
		}
		b.want(b.latest(ref), `{"key":"7","n":1198}@110522241 {"key":8.5,"n":1200}@110524078 {"key":"new","n":1201}@110524078`)
		b.must(b.Close())
	}
}
