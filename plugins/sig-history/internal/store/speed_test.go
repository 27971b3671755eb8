package store

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// sensors makes readings that drift and have noise, as real ones do.
type sensors struct {
	random *rand.Rand
	keys   []string
}

func newSensors(keys int) *sensors { return &sensors{rand.New(rand.NewPCG(1, 2)), manyKeys(keys)} }

func (s *sensors) measure(i int, level, noise, scale float64) value.Value {
	return value.Double(math.Round((level+3*math.Sin(float64(i)/5000)+noise*s.random.NormFloat64())*scale) / scale)
}

func (s *sensors) celsius(i int) value.Value { return s.measure(i, -18, 0.2, 100) }

func (s *sensors) reading(i int) value.Value {
	return value.MapOf(
		value.Pair("battery", s.measure(0, 3.6, 0.01, 100)), value.Pair("celsius", s.celsius(i)),
		value.Pair("door", value.Bool(s.random.IntN(50) == 0)), value.Pair("humidity", s.measure(i, 40, 0.5, 10)),
		value.Pair("key", value.String(s.keys[i%len(s.keys)])), value.Pair("rssi", number(-70+s.random.IntN(8))),
		value.Pair("site", value.String("north")),
	)
}

// lineBytes is the length of a signal's line in a file of examples/recorder.
func lineBytes(ref terminal.Ref, v value.Value) int {
	return len(`{"time":"2027-01-01T00:00:00.123456789Z","terminal":"","value":}`+"\n") + len(ref.String()) + len(v.String())
}

// fillSlowly has each terminal emit about every 10 s, for so many turns of the journal, and returns the size as JSON Lines.
func fillSlowly(b *bench, terminals, turns int, makeValue func(int) value.Value) (plain int) {
	const signalsPerTurn = int(journalAge / (10 * time.Second))
	jitter := rand.New(rand.NewPCG(3, 4))
	for turn := range turns {
		for i := range signalsPerTurn {
			for n := range terminals {
				ref := terminal.Ref{Service: "cold", Instance: fmt.Sprint("freezer", n), Terminal: terminal.Default}
				v := makeValue(turn*signalsPerTurn + i)
				b.emit(ref, 1, jitter.Int64N(20*second/int64(terminals)), func(int) value.Value { return v })
				plain += lineBytes(ref, v)
			}
		}
		b.seal()
	}
	return plain
}

func TestSlowReadingsTakeATenthOfJSONLines(t *testing.T) {
	t.Parallel()
	b := start(t)
	plain := fillSlowly(b, 30, 5, newSensors(1).reading)
	b.must(b.Close())
	if b.Size()*10 > int64(plain) {
		t.Errorf("%d bytes of lines take %d", plain, b.Size())
	}
}

func BenchmarkSize(b *testing.B) {
	for name, makeValue := range map[string]func(int) value.Value{"doubles": newSensors(1).celsius, "readings": newSensors(1).reading} {
		b.Run(name+" on 500 terminals for 2 hours", func(b *testing.B) {
			for b.Loop() {
				s := start(b)
				plain := fillSlowly(s, 500, 12, makeValue)
				running := s.Size()
				s.must(s.Close())
				b.ReportMetric(float64(plain)/float64(running), "x-smaller-running")
				b.ReportMetric(float64(plain)/float64(s.Size()), "x-smaller")
			}
		})
	}
}

// fill records count signals, with a commit for each 65,536.
func fill(b *bench, count int, interval int64, makeValue func(int) value.Value) {
	values := make([]value.Value, 50_000)
	for i := range values {
		values[i] = makeValue(i)
	}
	for done := 0; done < count; done += 1 << 16 {
		b.emit(readings, min(count-done, 1<<16), interval, func(i int) value.Value { return values[(done+i)%len(values)] })
		b.must(b.Commit())
	}
}

func BenchmarkRecord(b *testing.B) {
	for name, makeValue := range map[string]func(int) value.Value{"ints": number, "readings": newSensors(1).reading, "1000 keys": newSensors(1000).reading} {
		b.Run(name, func(b *testing.B) {
			s := start(b)
			fill(s, b.N, 1, makeValue)
			s.must(s.Close())
			b.ReportMetric(float64(s.Size())/float64(b.N), "disk-B/op")
		})
	}
}

func BenchmarkThousandSteps(b *testing.B) {
	for name, makeValue := range map[string]func(int) value.Value{"doubles": newSensors(1).celsius, "readings": newSensors(1).reading} {
		b.Run(name, func(b *testing.B) {
			s := start(b)
			fill(s, 7*day/100, 100, makeValue)
			s.seal()
			for _, days := range []int64{1, 7} {
				b.Run(fmt.Sprint(days, " days at 10 Hz"), func(b *testing.B) {
					f := Filter{From: s.now.Load() - days*day, To: s.now.Load()}
					for b.Loop() {
						s.must(s.View(readings).Steps(context.Background(), f, Every(days*day/1000), 1, func(*Step) error { return nil }))
					}
				})
			}
		})
	}
}

func BenchmarkOneKeyAmongAThousandForADay(b *testing.B) {
	s := start(b)
	fill(s, day/10, 10, newSensors(1000).reading) // Each key every 10 s.
	f := Filter{From: epoch, To: Forever, Key: new("freezer-0500")}
	for b.Loop() {
		if found := len(s.collect(s.View(readings).Records, f)); found != 8640 {
			b.Fatalf("%d signals", found)
		}
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, hours := range []int{16, 160} {
		s := start(b)
		fill(s, hours*hour/100, 100, newSensors(100).reading)
		s.restart(0)
		b.Run(fmt.Sprint("last hour of ", hours), func(b *testing.B) {
			for b.Loop() {
				s.must(s.View(readings).Records(context.Background(), Filter{From: s.now.Load() - hour, To: Forever}, func(Record) error { return nil }))
			}
		})
		b.Run(fmt.Sprint("start with ", hours), func(b *testing.B) {
			for b.Loop() {
				opened, err := Open(s.dir, s.options)
				s.must(err)
				s.must(opened.db.close())
			}
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc), "heap-B")
		})
	}
}

// BenchmarkByOwnTime asks the same of two days of readings: without own times, with them, and with a tenth of them late.
func BenchmarkByOwnTime(b *testing.B) {
	tenth := func(late func(i int) int64) func(int) int64 {
		return func(i int) int64 {
			if i%10 == i/1000%10 {
				return late(i)
			}
			return 20
		}
	}
	for _, c := range []struct {
		name string
		late func(int) int64
	}{
		{"none", nil},
		{"in order", func(int) int64 { return 20 }},
		{"a tenth a day late", tenth(func(int) int64 { return day })},
		{"a tenth up to a day late", tenth(func(i int) int64 { return int64(i) * 7_919_777 % day })},
	} {
		for _, keys := range []int{1, 1000} {
			b.Run(fmt.Sprint(c.name, ", ", keys, " keys"), func(b *testing.B) {
				s := start(b)
				s.late = c.late
				fill(s, 2*day/100, 100, newSensors(keys).reading)
				s.seal()
				benchmarkQueries(b, s, keys)
			})
		}
	}
}

func benchmarkQueries(b *testing.B, s *bench, keys int) {
	firstDay := Filter{From: epoch, To: epoch + day}
	steps := func(count int64) func() error {
		return func() error {
			return s.View(readings).Steps(context.Background(), firstDay, Every(day/count), keys, func(*Step) error { return nil })
		}
	}
	records := func(f Filter) func() error {
		var line []byte
		return func() error {
			return s.View(readings).Records(context.Background(), f, func(r Record) error {
				line = r.Value.AppendJSON(line[:0])
				return nil
			})
		}
	}
	run := func(name string, query func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.must(query())
			}
		})
	}
	run("an hour", records(Filter{From: epoch + 12*hour, To: epoch + 13*hour}))
	run("a day as 24 steps", steps(24))
	if keys == 1 {
		run("a day as 1000 steps", steps(1000))
	} else {
		run("a day of one key", records(Filter{From: epoch, To: epoch + day, Key: new("freezer-0500")}))
	}
}
