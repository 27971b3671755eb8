package main

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

func newTestTopic(expired string) *topic {
	s := defaults(budget.New(budget.DefaultBytes))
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
	if result.message == nil || !strings.HasSuffix(string(result.message.body), `"value":7}`) || result.newest != topic.epoch+499 {
		t.Errorf("got %+v", result)
	}
	if len(topic.promises) > 0 {
		t.Errorf("%d promises are left", len(topic.promises))
	}
}

func TestPinsAreBounded(t *testing.T) {
	small, later := new(message), time.Now().Add(time.Hour)
	p := pins{maxBytes: 4 << 20}
	p.set(pin{-1, small, time.Now().Add(-time.Millisecond)})
	if p.get(-1) != nil {
		t.Error("a pin outlasts its time")
	}
	for index := range int64(maxPins + 1) {
		p.set(pin{index, small, later})
		p.set(pin{index, small, later})
	}
	if p.get(0) != nil || p.get(1) == nil || len(p.byIndex) != maxPins {
		t.Errorf("%d pins, want the last %d", len(p.byIndex), maxPins)
	}
	large := &message{body: make([]byte, p.maxBytes)}
	p.set(pin{0, large, later})
	if p.get(0) != large || p.bytes != large.memory() {
		t.Errorf("%d bytes are pinned, want only the large value", p.bytes)
	}
}

func TestBodyCountsSignalsWithoutAnIndex(t *testing.T) {
	m := newMessage(recent.Entry{Index: 5, Time: int64(2 * time.Second), Value: value.Double(2), Unindexed: 9}, 0)
	if got, want := string(m.body), `{"idx":5,"t":2000,"type":"double","value":2.0,"dropped":9}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnInexactGapShowsAlsoToAClientThatJumpsPastIt(t *testing.T) {
	topic := newTestTopic(toOldest)
	for range 2 { // Indices 0, 1, a hole, 3, 4, a hole.
		topic.publish(0, 2)
		var gap value.Batch
		gap.AddGap(value.Gap{Count: 1, Inexact: true})
		topic.Signals(gap)
	}
	topic.publish(0, 2)
	for index, exactFrom := range map[int64]int64{1: 0, 3: 0, 4: 4, 6: 4, 7: 7} {
		m, _ := follow(t, topic, topic.epoch+index, func() {})
		marked := strings.HasSuffix(string(m.body), `,"exact":false}`)
		if marked != (index == 3 || index == 6) || m.exactFrom != topic.epoch+exactFrom {
			t.Errorf("%d is %s, exact from %d", index, m.body, m.exactFrom-topic.epoch)
		}
	}
	topic.publish(0, 200)
	if m, _ := follow(t, topic, topic.epoch, func() {}); m.exactFrom != topic.epoch+7 {
		t.Errorf("once the gap has expired, a jump is exact from %d", m.exactFrom-topic.epoch)
	}
}

func TestAMessageIsEncodedOnceAndGoesWithItsSignal(t *testing.T) {
	topic := newTestTopic(toOldest)
	topic.publish(0, 1)
	first, _ := follow(t, topic, topic.epoch, func() {})
	again, _ := follow(t, topic, topic.epoch, func() {})
	if first != again {
		t.Error("it was encoded twice")
	}
	topic.publish(0, 100)
	if topic.encoded.bytes != 0 {
		t.Errorf("%d bytes of encodings are left", topic.encoded.bytes)
	}
}

func TestTopicsShareOneBudget(t *testing.T) {
	const limit = 1 << 20
	s := defaults(budget.New(limit))
	quiet := newTopic(s, new(atomic.Uint64))
	quiet.publish(0, 3)
	var large value.Batch
	large.Add(value.String(strings.Repeat("\x01", 10_000))) // Six times as long in JSON.
	all := []*topic{quiet}
	for range 10 {
		topic := newTopic(s, new(atomic.Uint64))
		all = append(all, topic)
		for range 30 {
			topic.Signals(large)
			topic.last()
			if used := s.memory.Used(); used > limit || used < topic.ring.Memory()+topic.encoded.bytes+topic.pins.bytes {
				t.Fatalf("%d bytes are noted", used)
			}
		}
	}
	if quiet.ring.Len() != 3 {
		t.Errorf("the quiet topic has %d signals left", quiet.ring.Len())
	}
	for _, topic := range all {
		topic.close()
		topic.Signals(large)
	}
	if used := s.memory.Used(); used != 0 {
		t.Errorf("%d bytes are left", used)
	}
}

func TestStalledAnswersTakeAtMostHalfTheBudget(t *testing.T) {
	memory := budget.New(1 << 20)
	s := newSending(memory)
	shared, other, small := &message{body: make([]byte, 300<<10)}, &message{body: make([]byte, 300<<10)}, new(message)
	for _, m := range []*message{shared, shared, shared, small} {
		if err := s.begin(m); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.begin(other); !errors.Is(err, fault.Unavailable) {
		t.Errorf("a second large message gave %v", err)
	}
	for _, m := range []*message{shared, shared, shared, small, other} {
		s.end(m)
	}
	if used := memory.Used(); used != 0 {
		t.Errorf("%d bytes are left", used)
	}
}
