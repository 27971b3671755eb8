package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func TestSplitKeepsEverySignalInItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 100
		whole := frame{run: 7, position: 1000}
		var want []value.Signal
		now := int64(1)
		whole.signals.SetTime(now)
		for _, size := range rapid.SliceOf(rapid.IntRange(-20, 2*limit)).Draw(t, "steps") {
			switch text := value.String(strings.Repeat("x", max(size, 0))); {
			case size < -10:
				now++
				whole.signals.SetTime(now)
			case size < 0:
				whole.signals.AddLost(uint64(-size))
				want = append(want, value.Signal{Lost: uint64(-size), Time: now})
			case headerSize+9+2+size > limit:
				whole.signals.Add(text)
				want = append(want, value.Signal{Lost: 1, Time: now})
			default:
				whole.signals.Add(text)
				want = append(want, value.Signal{Value: text, Time: now})
			}
		}
		var got []value.Signal
		next := whole.position
		for part := range whole.split(limit) {
			payload := part.appendTo(nil)
			parsed, err := parseFrame(payload)
			if err != nil || len(payload) > limit || parsed.position != next || parsed.run != whole.run {
				t.Fatalf("a part of %d bytes is at %d, not %d: %v", len(payload), parsed.position, next, err)
			}
			got, next = slices.AppendSeq(got, parsed.signals.All()), parsed.end()
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestOwnTimesTravelInAFormThatAnOlderEdgePassesOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 120
		var whole frame
		for i, at := range rapid.SliceOf(rapid.Int64Range(-1, 3)).Draw(t, "own times") {
			whole.signals.SetTime(int64(1000 + i/3))
			if at < 0 {
				whole.signals.AddLost(2)
			} else {
				whole.signals.AddAt(value.Int(int64(i)), at)
			}
		}
		var got, older []value.Signal
		for part := range whole.split(limit) {
			payload := part.appendTo(nil)
			parsed, err := parseFrame(payload)
			plain, plainErr := value.ParseBatch(payload[headerSize:])
			if err != nil || plainErr != nil || plain.HasOwnTimes() || len(payload) > limit {
				t.Fatalf("% x: %v, %v", payload, err, plainErr)
			}
			got, older = slices.AppendSeq(got, parsed.signals.All()), slices.AppendSeq(older, plain.All())
		}
		if !slices.Equal(got, slices.Collect(whole.signals.All())) || !slices.Equal(older, slices.Collect(whole.signals.WithoutOwnTimes().All())) {
			t.Fatalf("got %v, and an older edge %v", got, older)
		}
	})
}

func FuzzParseFrame(f *testing.F) {
	f.Add(frame{flags: flagLate, run: 1, age: time.Second, position: 5, signals: value.BatchOf(value.Int(1))}.appendTo(nil))
	f.Add(frame{position: 1 << 60}.appendTo(nil))
	var timed value.Batch
	timed.AddAt(value.Int(1), 5)
	f.Add(frame{signals: timed}.appendTo(nil))
	f.Fuzz(func(t *testing.T, payload []byte) {
		parsed, err := parseFrame(payload)
		if err != nil {
			return
		}
		if !bytes.Equal(parsed.signals.WithoutOwnTimes().Packed(), payload[headerSize:]) { // Own times have several spellings.
			return
		}
		var gap value.Batch
		lost, _ := new(tally).admit(parsed, time.Hour)
		gap.AddGap(lost)
		if _, err := value.ParseBatch(gap.Packed()); err != nil || !bytes.Equal(parsed.appendTo(nil), payload) {
			t.Fatalf("%+v does not come back, or causes a gap that the host refuses: %v", parsed, err)
		}
	})
}
