package capsules_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

type delivery struct {
	arrives time.Time
	signal  value.Value
}

func reading(key int, at time.Time, number int) value.Value {
	return value.MapOf(value.Pair("at", value.Int(at.UnixMilli())), value.Pair("key", value.Int(int64(key))), value.Pair("n", value.Int(int64(number))))
}

func seconds(t *rapid.T, low, high int, label string) time.Duration {
	return time.Duration(rapid.IntRange(low, high).Draw(t, label)) * time.Second
}

// deliver sends each at its time, with an apply now and then, and lets every wait run out.
func deliver(t *rapid.T, s *service, deliveries []delivery) {
	slices.SortStableFunc(deliveries, func(a, b delivery) int { return a.arrives.Compare(b.arrives) })
	for _, next := range deliveries {
		s.passUntil(next.arrives)
		s.send(next.signal)
		if rapid.IntRange(0, 9).Draw(t, "apply") == 9 {
			s.rebuild()
		}
	}
	s.passUntil(s.now.Add(3 * time.Hour))
}

func TestHoweverReadingsAreDelayedAlarmsChangeAsTheyWouldHaveLive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raiseFor, clearFor := seconds(t, 0, 90, "for"), seconds(t, 0, 90, "clear_for")
		s := startService(t, benchStart, stage{"timed", "timestamp", "", `{"time":"input.at"}`}, stage{"alarm", "alarm", "timed",
			fmt.Sprintf(`{"key":"input.key","raise":"input.n > 0","for_ms":%d,"clear_for_ms":%d}`, raiseFor.Milliseconds(), clearFor.Milliseconds())})
		defer s.stop()
		s.watch("alarm")
		var deliveries []delivery
		want := map[string][]string{}
		for key := range 3 {
			live := liveAlarm{raiseFor: raiseFor, clearFor: clearFor}
			at := benchStart
			arrives := at.Add(seconds(t, 0, 4000, "first delay"))
			for range rapid.IntRange(1, 30).Draw(t, "readings") {
				number := rapid.IntRange(0, 1).Draw(t, "number")
				deliveries = append(deliveries, delivery{arrives, reading(key, at, number)})
				live.read(at, number > 0)

				next, longest := at.Add(seconds(t, 1, 60, "step")), time.Hour
				if !live.pending.IsZero() && live.due().After(next) { // The next reading must come before the wait runs out.
					longest = live.due().Sub(at) - time.Second
				}
				arrives = arrives.Add(seconds(t, 0, int(longest.Seconds()), "pause"))
				if arrives.Before(next) {
					arrives = next
				}
				at = next
			}
			live.passUntil(at.Add(time.Hour))
			want[fmt.Sprint(key)] = live.changes
		}
		deliver(t, s, deliveries)
		if got := s.changes("alarm"); !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("\n got %q\nwant %q", got, want)
		}
	})
}

func TestInAnyOrderEachWindowsLastSummaryIsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := startService(t, benchStart,
			stage{"timed", "timestamp", "", `{"time":"input.at"}`},
			stage{"minute", "window", "timed", `{"key":"input.key","value":"input.n","interval_ms":60000,"with_sum":true}`},
			stage{"reshaped", "transform", "minute", `{"expression":"{key: input.key, used: input.sum}"}`},
			stage{"all", "window", "reshaped", `{"value":"input.used","interval_ms":300000,"with_sum":true}`},
		)
		defer s.stop()
		s.watch("minute", "all")
		type place struct {
			key   int
			start time.Time
		}
		var deliveries []delivery
		numbers := map[place][]int{}
		for range rapid.IntRange(1, 40).Draw(t, "readings") {
			key, at, number := rapid.IntRange(0, 1).Draw(t, "key"), benchStart.Add(seconds(t, 0, 900, "at")), rapid.IntRange(-9, 9).Draw(t, "number")
			deliveries = append(deliveries, delivery{at.Add(seconds(t, 0, 1000, "delay")), reading(key, at, number)})
			in := place{key, at.Truncate(time.Minute)}
			numbers[in] = append(numbers[in], number)
		}
		deliver(t, s, deliveries)

		sums := map[place][]int{}
		for in, arrived := range numbers {
			later := place{0, in.start.Truncate(5 * time.Minute)}
			sums[later] = append(sums[later], sum(arrived))
		}
		for name, windows := range map[string]map[place][]int{"minute": numbers, "all": sums} {
			want := map[string]map[string]string{}
			for in, arrived := range windows {
				key := fmt.Sprint(in.key)
				if want[key] == nil {
					want[key] = map[string]string{}
				}
				want[key][timeText(in.start)] = fmt.Sprint(len(arrived), slices.Min(arrived), slices.Max(arrived), sum(arrived))
			}
			if got := s.lastSummaries(name, "count", "min", "max", "sum"); !maps.EqualFunc(got, want, maps.Equal) {
				t.Fatalf("%s:\n got %q\nwant %q", name, got, want)
			}
		}
	})
}

func TestHoweverReadingsAreDelayedHeldWindowsEndTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := startService(t, benchStart, stage{"timed", "timestamp", "", `{"time":"input.at"}`},
			stage{"held", "window", "timed", `{"key":"input.key","value":"input.n","interval_ms":64000,"hold":true}`})
		defer s.stop()
		s.watch("held")
		var deliveries []delivery
		var bySecond []int // the number that holds in each, from the first window's start
		first := time.Unix(benchStart.Unix()/64*64+64, 0)
		arrives := first
		for range rapid.IntRange(1, 20).Draw(t, "readings") {
			at, number := first.Add(time.Duration(len(bySecond))*time.Second), rapid.IntRange(0, 9).Draw(t, "number")
			arrives = slices.MaxFunc([]time.Time{at, arrives.Add(seconds(t, 0, 300, "pause"))}, time.Time.Compare)
			deliveries = append(deliveries, delivery{arrives, reading(0, at, number)})
			bySecond = append(bySecond, slices.Repeat([]int{number}, rapid.IntRange(1, 200).Draw(t, "lasts"))...)
		}
		deliver(t, s, deliveries)
		got := s.lastSummaries("held", "mean")["0"]
		for i := 0; i+64 <= len(bySecond); i += 64 {
			start := timeText(first.Add(time.Duration(i) * time.Second))
			if want := fmt.Sprint(float64(sum(bySecond[i:i+64])) / 64); got[start] != want {
				t.Fatalf("the mean from %s is %s, not %s", start, got[start], want)
			}
		}
	})
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
