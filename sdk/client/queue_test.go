package client

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func TestTheQueueAccountsForEverySignalWithinItsBound(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 8).Draw(t, "limit")
		q := newQueue(limit, 1<<20)
		var emitted, accounted int64
		drain := func(t *rapid.T) {
			if emitted == accounted {
				return
			}
			events, _ := q.next(ctx)
			for _, event := range events {
				if accounted += int64(max(event.Count, 1)); event.Gap == NoGap && event.Value != value.Int(accounted) {
					t.Fatalf("got %v in the place of %d", event.Value, accounted)
				}
			}
			if accounted != emitted || len(events) > limit+2 {
				t.Fatalf("%d events account for %d of %d", len(events), accounted, emitted)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"signal": func(*rapid.T) {
				emitted++
				q.push([]Event{{Value: value.Int(emitted)}})
			},
			"drop": func(t *rapid.T) {
				count := rapid.Int64Range(1, 5).Draw(t, "count")
				emitted += count
				q.push([]Event{{Gap: Lost, Count: uint64(count)}})
			},
			"drain": drain,
		})
		drain(t)
	})
}
