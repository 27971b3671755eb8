package store

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// wantSteps compares each step's place from the epoch on, key, count, and the last value of its first field.
func (b *bench) wantSteps(ref terminal.Ref, f Filter, length int64, want string) {
	b.t.Helper()
	var rows []string
	b.must(b.View(ref).Steps(context.Background(), f, Every(length), 1, func(s *Step) error {
		if s.Gap == nil {
			rows = append(rows, fmt.Sprint((s.Time-epoch)/length, " ", s.Key, " ", s.Count, " ", s.Fields[0].Last))
		}
		return nil
	}))
	if got := strings.Join(rows, ", "); got != want {
		b.t.Errorf("the steps are %s, want %s", got, want)
	}
}

// inHeadAndSealed checks the same before and after the signals have left memory.
func (b *bench) inHeadAndSealed(check func()) {
	check()
	b.seal()
	check()
}

func TestALateReadingCountsWhenItWasTakenAndIsKeptByItsArrival(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.late = func(i int) int64 { return []int64{0, 20 * day, 15}[i] }
	b.emit(meters, 3, 10, func(i int) value.Value { return withKey("m", i) })
	const first, ancient, third = `{"key":"m","n":0}@10/10`, `{"key":"m","n":1}@-1727999980/20`, `{"key":"m","n":2}@15/30`
	b.inHeadAndSealed(func() {
		b.want(b.records(meters), ancient+" "+first+" "+third)
		b.want(b.collect(b.View(meters).Records, Filter{From: epoch + 11, To: epoch + 21}), third)
		b.want(b.collect(b.View(meters).Records, Filter{From: epoch + 11, To: epoch + 21, Observed: true}), ancient)
		b.want(b.collect(b.View(meters).Latest, Filter{To: epoch + 15}), ancient)
		b.wantSteps(meters, Filter{To: epoch + day}, day, "-20 m 1 1, 0 m 2 2")
	})
	b.pass(7*day - 5)
	b.want(b.records(meters), third)
	b.wantSteps(meters, Filter{To: epoch + day}, day, "0 m 1 2")
}

func TestARevisedSummaryReplacesTheOneBeforeItInSteps(t *testing.T) {
	t.Parallel()
	b := start(t)
	summarize := func(key string, end int64, n int, revised bool) {
		b.late = func(int) int64 { return b.now.Load() - (epoch + end) }
		b.emit(meters, 1, hour, func(int) value.Value {
			if revised {
				return value.Merge(withKey(key, n), value.MapOf(value.Pair("revised", value.Bool(true))))
			}
			return withKey(key, n)
		})
	}
	summarize("a", 10, 1, false)
	summarize("b", 10, 2, false)
	summarize("a", 20, 3, false)
	b.seal()
	summarize("a", 10, 4, true)
	summarize("a", 10, 5, true)
	f := Filter{From: epoch, To: epoch + day}
	b.inHeadAndSealed(func() {
		b.wantSteps(meters, Filter{From: epoch, To: epoch + 100}, 10, "1 a 1 5, 1 b 1 2, 2 a 1 3")
		b.wantSteps(meters, f, day, "0 a 2 3, 0 b 1 2")
		b.wantSteps(meters, Filter{From: f.From, To: f.To, Observed: true}, day, "0 a 4 5, 0 b 1 2")
		if signals := b.records(meters); len(signals) != 5 {
			t.Errorf("the signals themselves are %v", signals)
		}
	})
}

func TestWhatIsEvictedOrDamagedIsAGapAtItsOwnTime(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.MaxBytes = 512 << 10 })
	b.late = func(int) int64 { return day }
	flood := noise(1000)
	for range 8 {
		b.emit(meters, 100, 1, flood)
		b.seal()
	}
	kept := b.records(meters)
	b.want(kept[:1], fmt.Sprintf("evicted:%d..%d", 1-day, kept[1].At-1-epoch))
	b.emit(alarms, 2, 10, number)
	b.seal()
	b.exec(`UPDATE blocks SET data = x'00' WHERE length(data) < 100`)
	b.want(b.records(alarms), fmt.Sprintf("damaged:%d..%d", 810-day, 820-day))
}

func TestTerminalsAreMergedByTimeWithTheirGaps(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.Keep = time.Hour })
	b.emit(readings, 1, 10, number)
	b.emit(alarms, 2, 10, number)
	b.now.Add(5 * second)
	b.restart(10)
	b.emit(readings, 1, 10, number)
	merged := func(ctx context.Context, f Filter, visit func(Record) error) error {
		return Merge(ctx, []*View{b.View(alarms), b.View(readings)}, f, func(_ int, r Record) error { return visit(r) })
	}
	b.want(b.collect(merged, Filter{To: Forever, Observed: true}), "0@10 0@20 1@30 stopped:4030..5040 stopped:4030..5040 0@5050")
}

func TestAnEvictionThatOvertakesAQueryIsAGap(t *testing.T) {
	type query func(v *View, visit func(signals int64, gap *Gap)) error
	f := Filter{From: epoch, To: epoch + second}
	for name, ask := range map[string]query{
		"sorted": func(v *View, visit func(int64, *Gap)) error {
			s := sorter{whole: f, filter: f, limit: 50 << 10, evictedUntil: map[int]int64{}}
			return s.run(context.Background(), []*View{v}, func(_ int, r Record) error {
				visit(1, r.Gap)
				return nil
			})
		},
		"steps": func(v *View, visit func(int64, *Gap)) error {
			return v.Steps(context.Background(), f, Every(20), windowRows, func(s *Step) error {
				visit(s.Count, s.Gap)
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, func(o *Options) { o.MaxBytes = 512 << 10 })
			flood := noise(1000)
			b.emit(meters, 200, 1, flood)
			b.seal()
			var signals int64
			var gaps []Record
			b.must(ask(b.View(meters), func(count int64, gap *Gap) {
				if signals == 0 {
					b.emit(meters, 300, 1, flood)
					b.seal()
				}
				if gap != nil {
					gaps = append(gaps, Record{Gap: gap})
				} else {
					signals += count
				}
			}))
			if len(gaps) != 1 || gaps[0].Gap.From != epoch+signals+1 || gaps[0].Gap.To < epoch+200 {
				t.Errorf("%d signals are followed by %v", signals, gaps)
			}
		})
	}
}
