package capsules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// summary is that of a minute which begins so many after the start, with one number or with min and max.
func summary(start, count, lowest, highest int, more string) string {
	return fmt.Sprintf(`["@%02d:00",{"count":%d,"max":%d,"mean":%.1f,"min":%d,%s"start":"@%02d:00"}]`,
		start+1, count, highest, float64(lowest+highest)/2, lowest, more, start)
}

const revised = `"revised":true,`

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func TestAReadingCountsInTheWindowOfItsOwnTime(t *testing.T) {
	run(t, "window", `{"interval_ms":60000}`, func(b *bench) {
		b.pass(30*minute + 123)
		b.sendTimed(d, "[[10,1],[59,3],[60,5],[200,7]]")
		b.want(d, list(summary(0, 2, 1, 3, ""), summary(1, 1, 5, 5, "")))
		b.restart(39_999)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, list(summary(3, 1, 7, 7, "")))
	})
}

func TestAWindowComesAgainOnceForABurst(t *testing.T) {
	run(t, "window", `{"interval_ms":60000,"late_ms":600000}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, "[[0,1],[60,2],[300,9]]")
		b.take(d)
		b.restart(0)
		b.sendTimed(d, "[[30,3],[130,4]]")
		b.pass(500)
		b.sendTimed(d, "[[31,2]]")
		b.pass(500)
		b.want(d, "[]")
		b.snapshot()
		b.crash()
		b.pass(1000)
		b.want(d, list(summary(0, 3, 1, 3, revised), summary(2, 1, 4, 4, "")))
		b.restart(0)
		b.pass(1000)
		b.want(d, "[]")

		b.sendTimed(d, "[[660,9],[59,0],[61,4]]")
		b.pass(1000)
		b.want(d, list(summary(5, 1, 9, 9, ""), summary(1, 2, 2, 4, revised)))
		b.want("late", `[["@00:59",0]]`)
		b.wantFailures(1, "the signal of 2000-01-01T00:00:59Z is too late for its window, since its key is at 2000-01-01T00:11:00Z")

		b.reset()
		b.restart(0)
		if delete(b.kept, "shared"); len(b.kept) > 0 {
			b.Errorf("after a reset it keeps %v", b.kept)
		}
	})
}

func TestAtMostAThousandWindowsAreKept(t *testing.T) {
	runOn(t, true, "window", `{}`, func(b *bench) {
		var batch value.Batch
		for second := range 1500 {
			batch.AddAt(value.Int(1), benchStart.Add(time.Duration(second)*time.Second).UnixNano())
		}
		b.inject(d, batch)
		b.restart(0)
		b.sendTimed(d, "[[499,1],[498,1]]")
		b.want("late", `[["@08:18",1]]`)
		if got := len(b.kept); got != 1002 { // with the open window and what is shared
			b.Errorf("it keeps %d parts", got)
		}
	})
}

func TestAHeldNumberIsRevisedWhenTheNextComesLate(t *testing.T) {
	held := func(start, count, highest int, mean float64, lowest int, more string) string {
		return fmt.Sprintf(`["@%02d:00",{"count":%d,"held_ms":60000,"max":%d,"mean":%.1f,"min":%d,%s"start":"@%02d:00"}]`, start+1, count, highest, mean, lowest, more, start)
	}
	run(t, "window", `{"interval_ms":60000,"hold":true}`, func(b *bench) {
		b.sendTimed(d, "[[0,4]]")
		b.pass(4 * minute)
		b.want(d, list(held(0, 1, 4, 4, 4, ""), held(1, 0, 4, 4, 4, ""), held(2, 0, 4, 4, 4, ""), held(3, 0, 4, 4, 4, "")))
		b.restart(0)
		b.sendTimed(d, "[[90,0],[225,8]]")
		b.pass(1000)
		b.want(d, list(held(1, 1, 4, 2, 0, revised), held(2, 0, 0, 0, 0, revised), held(3, 1, 8, 2, 0, revised)))
		b.pass(74_000)
		b.want(d, list(held(4, 0, 8, 8, 8, "")))
	})
}

func TestAWindowWithOwnTimesReportsWhatWasLost(t *testing.T) {
	run(t, "window", `{"interval_ms":60000}`, func(b *bench) {
		b.sendTimed(d, "[[0,1]]")
		b.lose(2)
		b.restart(0)
		b.sendTimed(d, "[[60,1]]")
		b.pass(minute)
		b.want(d, `["gap ~2",["@01:00",{"count":1,"lost":2,"lost_exact":false,"max":1,"mean":1.0,"min":1,"start":"@00:00"}],`+summary(1, 1, 1, 1, "")+"]")
	})
}

func TestWindowsOfAnotherLengthAreNotRevised(t *testing.T) {
	run(t, "window", `{"interval_ms":60000}`, func(b *bench) {
		b.sendTimed(d, "[[0,1],[120,2]]")
		b.take(d)
		b.configure(`{"interval_ms":30000}`)
		b.restart(0)
		b.sendTimed(d, "[[10,5],[150,3]]")
		b.want("late", `[["@00:10",5]]`)
		b.stop()
		b.want(d, `[["@02:30",{"count":1,"max":2,"mean":2.0,"min":2,"partial":true,"start":"@02:00"}],["@03:00",{"count":1,"max":3,"mean":3.0,"min":3,"partial":true,"start":"@02:30"}]]`)
	})
}

func TestShiftsTileTimeWhenOneBeginsInASkippedHour(t *testing.T) {
	runOn(t, true, "window", `{"interval_ms":28800000,"align":true,"zone":"America/New_York","offset_ms":7200000}`, func(b *bench) {
		b.restart(time.Until(time.Date(2026, time.March, 7, 15, 0, 0, 0, time.UTC)) / time.Millisecond)
		for range 48 + 48 + 42 + 48 {
			b.send(d, "[1]")
			b.pass(10 * minute)
		}
		var counts []string
		for _, v := range b.take(d) {
			count, _ := v.Field("count")
			counts = append(counts, count.String())
		}
		if !slices.Equal(counts, []string{"48", "48", "42", "48"}) {
			b.Errorf("the counts are %v", counts)
		}
	})
}

func TestAWindowFollowsAClockThatIsSetBack(t *testing.T) {
	run(t, "window", `{"interval_ms":60000}`, func(b *bench) {
		b.pass(50 * minute)
		b.sendTimed(d, "[[3000,9]]")
		b.restart(0)
		for _, reading := range []string{"[[0,1]]", "[[30,3]]", "[[60,5]]"} {
			b.sendTimed(d, reading)
			b.pass(30_000)
			b.restart(0)
		}
		b.pass(minute)
		b.want(d, list(summary(0, 1, 1, 1, ""), summary(0, 2, 1, 3, revised), summary(50, 1, 9, 9, ""), summary(1, 1, 5, 5, "")))
	})
}

func TestAKeyThatIsResetWhileStoppedCostsNoOtherItsWindows(t *testing.T) {
	run(t, "window", `{"interval_ms":60000,"key":"input[0]","value":"input[1]"}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, `[[0,["gone",1]],[60,["gone",2]],[0,["stays",1]],[60,["stays",2]]]`)
		b.take(d)
		b.graph.KeepState()
		b.stop()
		delete(b.kept, capsule.KeyPrefix+"gone") // The host knows no other part as the key's.
		b.start()
		b.sendTimed(d, `[[30,["stays",3]]]`)
		b.pass(1000)
		b.want(d, `[["@01:00",{"count":2,"key":"stays","max":3,"mean":2.0,"min":1,"revised":true,"start":"@00:00"}]]`)
		b.snapshot()
		for name := range b.kept {
			if strings.HasSuffix(name, "gone") {
				b.Errorf("%s is still kept", name)
			}
		}
	})
}
