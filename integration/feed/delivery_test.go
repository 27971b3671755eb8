package feed_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestEachValueIsThePreviousPlusOnePlusTheDrops(t *testing.T) {
	h := start(t, "stall_timeout=10m")
	fast, slow, stalled := h.watch("flood/fast"), h.watch("flood/fast"), h.watch("flood/fast")
	var gotFast, gotSlow, gotStalled tally
	h.post("/services/flood/start")
	// The slow reader takes a quarter of what the fast one does.
	for round := int64(1); round <= 200; round++ {
		gotFast.readUntil(t, fast, round*1000)
		gotSlow.readUntil(t, slow, round*250)
	}
	h.post("/services/flood/stop")

	// The terminal is silent now, and the last gap must come all the same.
	emitted := h.emitted("flood")
	for c, got := range map[*rawws.Client]*tally{fast: &gotFast, slow: &gotSlow, stalled: &gotStalled} {
		got.readUntil(t, c, emitted)
		expectNothing(c)
		if got.total() != emitted {
			t.Errorf("%+v do not add up to the %d emitted", got, emitted)
		}
	}
	if gotStalled.dropped == 0 || gotSlow.dropped == 0 {
		t.Errorf("the slow reader got %+v and the stalled one %+v; both should have lost some", gotSlow, gotStalled)
	}
	h.waitForMetric("sighost_signal_feed_dropped_total", float64(gotFast.dropped+gotSlow.dropped+gotStalled.dropped))
}

func TestABurstReachesAReadingClientWhole(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	h.send("a", numbers(0, 10_000)...)
	expectValues(t, c, numbers(0, 10_000)...)
}

func TestAnOversizedValueIsDroppedInItsPlace(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	fits, oversized := strconv.Quote(strings.Repeat("x", 65_000)), strconv.Quote(strings.Repeat("x", 66_000))
	h.send("a", fits, oversized, "2", oversized)
	expectValues(t, c, fits)
	c.Expect(`{"op":"dropped","id":"a","count":1}`)
	if m := expectValues(t, c, "2"); m.Seq != 1 {
		t.Errorf("a drop took a seq: %s", m.Text)
	}
	c.Expect(`{"op":"dropped","id":"a","count":1}`)
}

// behindBeside fills a connection through one subscription, sends the values to a second, and returns
// the second's messages.
func behindBeside(t *testing.T, values []string) (messages []rawws.Message) {
	h := start(t, "stall_timeout=10m")
	c := h.watch("main/a")
	c.Subscribe("b", "main/b", out)
	left := h.fill() + int64(len(values))
	witness := h.watch("main/b")
	h.send("b", values...)
	expectValues(t, witness, values...)

	for left > 0 {
		m := c.Next()
		if left -= max(m.Count, 1); m.ID == "b" {
			messages = append(messages, m)
		}
	}
	expectNothing(c)
	return messages
}

func TestAQueueHolds256SignalsAndMergesItsDrops(t *testing.T) {
	t.Parallel()
	messages := behindBeside(t, numbers(0, 3000))
	var got tally
	for _, m := range messages {
		got.add(t, m)
	}
	if len(messages) != 257 || got != (tally{256, 2744}) {
		t.Errorf("got %+v in %d messages", got, len(messages))
	}
}

func TestAQueueHoldsAbout256KiB(t *testing.T) {
	t.Parallel()
	messages := behindBeside(t, repeated(40, strconv.Quote(strings.Repeat("x", 10<<10))))
	if last := messages[len(messages)-1]; len(messages) != 26 || last.Count != 15 {
		t.Errorf("got %d messages, ending in %.100s; want 25 values and 15 dropped", len(messages), last.Text)
	}
}

func TestARareSignalSurvivesBesideAFlood(t *testing.T) {
	t.Parallel()
	if messages := behindBeside(t, []string{"7"}); len(messages) != 1 || string(messages[0].Value) != "7" {
		t.Errorf("got %+v", messages)
	}
}

func TestCommandsWaitWhileTheConnectionIsBehind(t *testing.T) {
	t.Parallel()
	h := start(t, "stall_timeout=10m")
	c := h.watch("main/a")
	h.fill()
	c.SendText(rawws.SubscribeCommand("b", "main/b"))
	h.watch("main/sink/true") // A later command, on another connection, has been carried out.
	h.waitForMetric("sighost_signal_feed_subscriptions", 2)
	for m := c.Next(); m.Op != "subscribed"; m = c.Next() {
		if m.ID != "a" {
			t.Fatalf("got %s", m.Text)
		}
	}
}

func TestSignalsLostWhileTheFeedIsFrozenAreCounted(t *testing.T) {
	t.Parallel()
	h := host{moduletest.Start(t, moduletest.Options{Files: project, Args: []string{"--health-timeout", "5m"}}), t}
	c := h.watch("main/a")
	pid := h.Module("signal_feed").PID
	h.Freeze("signal_feed")
	const sent = 250
	h.send("a", repeated(sent, strconv.Quote(strings.Repeat("x", 60_000)))...)
	if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	for left := int64(sent); left != 0; {
		left -= max(c.Next().Count, 1)
	}
	expectNothing(c)
	if h.Metric("sighost_tap_dropped_total") == 0 {
		t.Error("the host dropped nothing, so this test shows nothing")
	}
}
