package feed_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
)

func TestWhereSendsOnlyMatchesAndCountsNoDrops(t *testing.T) {
	t.Parallel()
	h := start(t)
	even, all := h.watch("main/a", `"where":"input % 2 == 0"`), h.watch("main/a")
	h.send("a", "1", "2", `"undecidable"`, strconv.Quote(strings.Repeat("x", 70_000)), "4")
	if m := expectValues(t, even, "2", "4"); m.Seq != 1 {
		t.Errorf("got %s", m.Text)
	}
	expectValues(t, all, "1", "2", `"undecidable"`)
}

func TestBatchPutsManySignalsInAFrame(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a", `"batch":true`)
	h.send("a", "0")
	var got tally
	got.add(t, c.Next())
	h.post("/services/flood/start")
	c.Subscribe("b", "flood/fast", `"batch":true`)
	var messages []rawws.Message
	if err := json.Unmarshal(c.Frame().Payload, &messages); err != nil || len(messages) < 2 {
		t.Fatalf("got %d messages: %v", len(messages), err)
	}
	for seq, m := range messages {
		if m.Op != "signal" || m.ID != "b" || m.Seq != int64(seq) {
			t.Fatalf("got %+v at %d", m, seq)
		}
	}
}

func TestMaxHzEndsOnTheNewestValue(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a", `"max_hz":5`)
	began := time.Now()
	for _, n := range numbers(0, 50) {
		h.send("a", n)
	}
	m := c.Next()
	for ; string(m.Value) != "49"; m = c.Next() {
		if m.Op != "signal" {
			t.Fatalf("got %s", m.Text)
		}
	}
	if most := 1 + int64(time.Since(began).Seconds()*5); m.Seq+1 > most {
		t.Errorf("%d signals came, of at most %d", m.Seq+1, most)
	}
	expectNothing(c)
}

func TestReplayGivesTheLastSignalsAndThenLiveOnes(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=main/a/*", "retain_signals=5")
	h.send("a", numbers(0, 8)...)
	current, none := h.watch("main/a", `"replay":1`), h.watch("main/a", `"replay":0`)
	all, odd := h.watch("main/a", `"replay":100`), h.watch("main/a", `"replay":2`, `"where":"input % 2 == 1"`)
	plain := h.watch("main/a")
	h.send("a", "9")

	expectValues(t, all, "3", "4", "5", "6", "7", "9")
	expectValues(t, odd, "5", "7", "9")
	seven := expectValues(t, current, "7")
	m := expectValues(t, none, "9")
	if want := fmt.Sprintf(`{"op":"signal","id":"a","seq":0,"idx":%d,"t":%d,"type":"int","value":9}`, seven.Idx+1, m.T); m.Text != want {
		t.Errorf("got %s, want %s", m.Text, want)
	}
	if m := plain.Next(); strings.Contains(m.Text, "idx") {
		t.Errorf("a plain subscription got %s", m.Text)
	}
}

func TestAfterResumesAndCountsWhatIsGone(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=main/a/*", "retain_signals=5")
	c := h.watch("main/a", `"replay":0`)
	h.send("a", "0")
	first := c.Next().Idx
	after := func(index int64) *rawws.Client { return h.watch("main/a", fmt.Sprint(`"after":`, index)) }
	h.send("a", append(numbers(1, 10), strconv.Quote(strings.Repeat("x", 70_000)))...)

	recent, old := after(first+7), after(first)
	expectValues(t, recent, "8", "9")
	recent.Expect(fmt.Sprintf(`{"op":"dropped","id":"a","count":1,"idx":%d}`, first+10))
	old.Expect(fmt.Sprintf(`{"op":"dropped","id":"a","count":4,"idx":%d}`, first+4))
	expectValues(t, old, numbers(5, 10)...)
	expectNothing(after(first + 10))

	h.Kill("signal_feed")
	h.WaitForRecovery("signal_feed")
	h.send("a", "20", "21")
	restarted := after(first + 9)
	reset := restarted.Next()
	if m := expectValues(t, restarted, "20", "21"); reset.Op != "reset" || m.Idx != reset.Idx+2 || m.Idx <= first+11 {
		t.Errorf("after %s came the index %d", reset.Text, m.Idx)
	}
}

func TestResumingUnderLoadGivesEachSignalOnce(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=steady/*/*", "retain_signals=100000", "max_connections=100")
	c := h.watch("steady/slow", `"replay":0`)
	h.post("/services/steady/start")
	for round := range 20 {
		last := expectValues(t, c, numbers(round*15, round*15+15)...)
		c.Close()
		c = h.watch("steady/slow", fmt.Sprint(`"after":`, last.Idx))
	}
}

func TestRetentionSeesALaterServiceFromItsFirstSignal(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=later/*/*", "retain_signals=100000")
	rig.Do(t, http.MethodPut, h.URL+"/services/later", `{"execution":[{"name":"slow"}]}`).Want(t, http.StatusCreated)
	h.post("/services/later/start")
	expectValues(t, h.watch("later/slow", `"replay":100000`), "0", "1", "2")
}

func TestHistoryOfATerminalThatIsNotRetained(t *testing.T) {
	t.Parallel()
	c := start(t, "retain=main/a/*").dial()
	for command, want := range map[string]string{
		rawws.SubscribeCommand("x", "main/b", `"replay":1`):      "not_retained",
		rawws.SubscribeCommand("x", "main/b", `"after":1`):       "not_retained",
		rawws.SubscribeCommand("x", "main/b/nope", `"replay":1`): "not_found",
	} {
		c.SendText(command)
		if m := c.Next(); m.Error != want {
			t.Errorf("%s was answered with %s", command, m.Text)
		}
	}
}
