package main

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

func newTestTopic(expired string) *topic {
	s := defaults()
	s.expired = expired
	return newTopic(s, new(atomic.Uint64))
}

// publish sends one batch: a gap of lost signals, then count values.
func (t *topic) publish(lost uint64, count int) {
	var batch value.Batch
	batch.AddLost(lost)
	for n := range count {
		batch.Add(value.Int(int64(n)))
	}
	t.Signals(batch)
}

// follow polls from index, with a flood before each request, and returns the message that it gets
// and the redirects on the way.
func follow(t *testing.T, topic *topic, index int64, flood func()) (m *message, redirects int) {
	t.Helper()
	for ; redirects < 5; redirects++ {
		flood()
		result, err := topic.poll(index, nil)
		if err != nil || result.promise != nil {
			t.Fatalf("got %+v, %v", result, err)
		}
		if result.message != nil {
			return result.message, redirects
		}
		index = result.redirect
	}
	t.Fatal("a redirect loop")
	return nil, 0
}

func TestFastTerminalCausesNoRedirectLoop(t *testing.T) {
	for name, c := range map[string]struct {
		expired   string
		gap       uint64
		redirects int
	}{
		"oldest":              {toOldest, 0, 1},
		"oldest, with gaps":   {toOldest, 5, 1},
		"next":                {toNext, 0, 1},
		"next, which is lost": {toNext, 5, 2},
	} {
		t.Run(name, func(t *testing.T) {
			topic := newTestTopic(c.expired)
			if _, redirects := follow(t, topic, 0, func() { topic.publish(c.gap, 200) }); redirects != c.redirects {
				t.Errorf("%d redirects, want %d", redirects, c.redirects)
			}
		})
	}
}

func TestHoleRedirectsOnwardAndSkipsNothingElse(t *testing.T) {
	for _, expired := range []string{toOldest, toNext} {
		topic := newTestTopic(expired)
		topic.publish(3, 2)
		topic.publish(1, 0)
		for index, want := range map[int64]int64{0: 3, 2: 3, 5: 6} {
			if result, _ := topic.poll(topic.epoch+index, nil); result.redirect != topic.epoch+want {
				t.Errorf("%s: the hole %d gives %+v, want a redirect to %d", expired, index, result, topic.epoch+want)
			}
		}
	}
}

func TestHeldPollGetsItsMessageOutOfABurst(t *testing.T) {
	topic := newTestTopic(toOldest)
	index := topic.epoch + 7
	held, _ := topic.poll(index, nil)
	topic.publish(0, 500)
	<-held.promise.settled
	result, _ := topic.poll(index, held.promise.message)
	if result.message == nil || !result.message.Value.Equal(value.Int(7)) || result.newest != topic.epoch+499 {
		t.Errorf("got %+v", result)
	}
	if len(topic.promises) > 0 {
		t.Errorf("%d promises are left", len(topic.promises))
	}
}

func TestPinsAreBounded(t *testing.T) {
	small, later := new(message), time.Now().Add(time.Hour)
	small.Value = value.Int(1)
	p := pins{maxBytes: 1 << 20}
	if p.set(pin{-1, small, time.Now()}); p.get(-1) != nil {
		t.Error("a pin outlasts its time")
	}
	for index := range int64(maxPins + 1) {
		p.set(pin{index, small, later})
		p.set(pin{index, small, later})
	}
	if p.get(0) != nil || p.get(1) == nil || len(p.byIndex) != maxPins {
		t.Errorf("%d pins, want the last %d", len(p.byIndex), maxPins)
	}
	large := new(message)
	large.Value = value.String(strings.Repeat("x", p.maxBytes))
	if p.set(pin{0, large, later}); p.get(0) != large || p.bytes != large.Value.Size() {
		t.Errorf("%d bytes are pinned, want only the large value", p.bytes)
	}
}

func TestBodyCountsSignalsWithoutAnIndex(t *testing.T) {
	m := new(message)
	m.Index, m.Time, m.Value, m.Unindexed = 5, int64(2*time.Second), value.Double(2), 9
	if got, want := string(m.body()), `{"idx":5,"t":2000,"type":"double","value":2.0,"dropped":9}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
