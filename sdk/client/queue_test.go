package client

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func frameOf(terminal string, first, count int64) *packedFrame {
	f := &packedFrame{terminal: terminal}
	for n := range count {
		f.signals.Add(value.Int(first + n))
	}
	return f
}

func TestTheQueueAccountsForEverySignalWithinItsBound(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		q := newQueue(0, rapid.IntRange(1, 400).Draw(t, "bytes"))
		q.maxEntries = rapid.IntRange(1, 8).Draw(t, "entries")
		terminals := rapid.SampledFrom(rapid.SampledFrom([][]string{{""}, {"a", "b"}}).Draw(t, "terminals"))
		emitted, accounted := map[string]int64{}, map[string]int64{}
		read := func(t *rapid.T) {
			if maps.Equal(emitted, accounted) {
				return
			}
			events, _ := q.next(ctx)
			for _, event := range events {
				accounted[event.Terminal] += int64(max(event.Count, 1))
				if event.Gap == NoGap && event.Value != value.Int(accounted[event.Terminal]) {
					t.Fatalf("got %v in the place of %d", event.Value, accounted[event.Terminal])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"signals": func(t *rapid.T) {
				terminal, count := terminals.Draw(t, "terminal"), rapid.Int64Range(1, 30).Draw(t, "count")
				f := frameOf(terminal, emitted[terminal]+1, count)
				emitted[terminal] += count
				taken := q.pushFrame(f)
				if !taken {
					q.push(f.appendEvents(nil))
				}
			},
			"drop": func(t *rapid.T) {
				terminal, count := terminals.Draw(t, "terminal"), rapid.Int64Range(1, 5).Draw(t, "count")
				emitted[terminal] += count
				q.push([]Event{{Gap: Lost, Count: uint64(count), Terminal: terminal}})
			},
			"read": read,
			"": func(t *rapid.T) {
				if entries := len(q.waiting.events) + len(q.waiting.frames); entries > 2*q.maxEntries || len(q.overflow) > 4 {
					t.Fatalf("%d entries and %d gaps wait", entries, len(q.overflow))
				}
			},
		})
		for !maps.Equal(emitted, accounted) {
			read(t)
		}
	})
}

func TestARareSignalSurvivesInAFullQueue(t *testing.T) {
	q := newQueue(100, 0)
	q.push(frameOf("flood", 0, 1000).appendEvents(nil))
	q.push(frameOf("rare", 7, 1).appendEvents(nil))
	events, _ := q.next(t.Context())
	if !slices.Contains(events, Event{Terminal: "rare", Value: value.Int(7)}) {
		t.Errorf("it is not among the %d events", len(events))
	}
}
