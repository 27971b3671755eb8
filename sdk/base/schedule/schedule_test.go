package schedule_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/base/schedule"
)

func TestTheFirstIsTheEarliestAfterAnyChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue schedule.Queue[int]
		var slots [12]schedule.Slot
		due := map[int]time.Duration{}
		for range 100 {
			item := rapid.IntRange(0, len(slots)-1).Draw(t, "item")
			slots[item].Order = uint32(item)
			if rapid.Bool().Draw(t, "set") {
				due[item] = time.Duration(rapid.IntRange(-3, 3).Draw(t, "due"))
				queue.Set(item, &slots[item], due[item])
			} else {
				delete(due, item)
				queue.Remove(&slots[item])
			}
			_, waiting := due[item]
			if !maps.Equal(maps.Collect(queue.All()), due) || queue.Len() != len(due) || slots[item].Waiting() != waiting {
				t.Fatalf("it holds %v, want %v", maps.Collect(queue.All()), due)
			}
			if len(due) == 0 {
				continue
			}
			want := slices.MinFunc(slices.Collect(maps.Keys(due)), func(a, b int) int { return cmp.Or(cmp.Compare(due[a], due[b]), cmp.Compare(a, b)) })
			first, at := queue.First(), queue.Next()
			if first != want || at != slots[want].Due() {
				t.Fatalf("the first of %v is %d, at %d", due, first, at)
			}
		}
	})
}
