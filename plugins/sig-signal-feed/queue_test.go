package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wsio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// account is what one subscription was offered, and what its client has made of the frames.
type account struct {
	subscription            *subscription
	encoder                 encoder
	emitted, accounted, seq int64
}

func (a *account) read(t *rapid.T, payload []byte) {
	var messages []json.RawMessage
	if a.subscription.batch && json.Unmarshal(payload, &messages) == nil {
		for _, message := range messages {
			a.read(t, message)
		}
		return
	}
	var m struct {
		Op         string
		Seq, Count int64
		Value      string
	}
	if err := json.Unmarshal(payload, &m); err != nil {
		t.Fatalf("%s: %v", payload, err)
	}
	if m.Op == "dropped" {
		a.accounted += m.Count
		return
	}
	if strings.TrimSpace(m.Value) != strconv.FormatInt(a.accounted, 10) || m.Seq != a.seq {
		t.Fatalf("got %.100s, want seq %d and the value %d", payload, a.seq, a.accounted)
	}
	a.accounted++
	a.seq++
}

func TestEverySignalIsDeliveredOrCountedInItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := queue{queueLimits: queueLimits{
			queueSignals:   rapid.IntRange(1, 20).Draw(t, "queue_signals"),
			queueBytes:     rapid.IntRange(1, 2000).Draw(t, "queue_bytes"),
			maxUnsentBytes: rapid.IntRange(1, 4000).Draw(t, "max_unsent_bytes"),
		}}
		accounts := map[*subscription]*account{}
		var all []*account
		for i := range rapid.IntRange(1, 4).Draw(t, "subscriptions") {
			a := &account{subscription: newSubscription(strconv.Itoa(i), nil)}
			a.subscription.batch = rapid.Bool().Draw(t, "batch")
			a.encoder.deliver = func(p part) { q.offer(a.subscription, p) }
			accounts[a.subscription], all = a, append(all, a)
		}
		write := func(budget int) {
			items, size := q.take(nil, budget)
			for _, it := range items {
				var w workspace
				it.subscription.render(&w, it.part)
				for frames := after(0, w.finish()); len(frames) > 0; {
					h, _ := wsio.ParseHeader(frames)
					accounts[it.subscription].read(t, frames[h.Size:][:h.Length])
					frames = frames[h.Size:][h.Length:]
				}
			}
			q.written(size)
		}

		t.Repeat(map[string]func(*rapid.T){
			"emit": func(t *rapid.T) {
				a := rapid.SampledFrom(all).Draw(t, "to")
				for _, padding := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(-3, 200), rapid.IntRange(-3, 2*sharedFrom)), 1, 30).Draw(t, "signals") {
					if padding < 0 { // Lost before it reached the feed.
						a.encoder.addLost(uint64(-padding))
						a.emitted += int64(-padding)
						continue
					}
					a.encoder.add(&value.Signal{Value: value.String(strconv.FormatInt(a.emitted, 10) + strings.Repeat(" ", padding))}, 0)
					a.emitted++
				}
				a.encoder.flush()
			},
			"write": func(t *rapid.T) { write(rapid.IntRange(1, 3000).Draw(t, "budget")) },
			"": func(t *rapid.T) {
				for _, a := range all {
					s := a.subscription
					if s.signals > q.queueSignals || (s.bytes > q.queueBytes && s.signals > 1) || len(s.backlog) > 2*q.queueSignals+1 {
						t.Fatalf("a backlog of %d signals and %d bytes in %d parts is over its limits", s.signals, s.bytes, len(s.backlog))
					}
					if len(s.backlog) > 0 && !q.behind() {
						t.Fatal("a backlog waits although there is room")
					}
				}
			},
		})

		for q.unsent > 0 {
			write(1000)
		}
		for _, a := range all {
			if a.accounted != a.emitted {
				t.Fatalf("%d signals were emitted, and %d delivered or counted", a.emitted, a.accounted)
			}
		}
	})
}

func TestSeqCarriesIntoNewDigits(t *testing.T) {
	s := newSubscription(`9:9`, nil)
	one := part{chunk: &chunk{text: []byte("}"), bounds: []uint32{0, 1}}, count: 1}
	for seq := range 10_002 {
		var w workspace
		s.render(&w, one)
		if want := framed([]byte(`{"op":"signal","id":"9:9","seq":` + strconv.Itoa(seq))); string(w.frames) != string(want) {
			t.Fatalf("got %q, want %q", w.frames, want)
		}
	}
}
