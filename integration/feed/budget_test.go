package feed_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/sdk/moduletest"
)

const bufferBytes = "sighost_signal_feed_buffer_bytes"

func TestTapsAndValuesGoWithTheirService(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=*/*/*")
	taps := h.Metric("sighost_taps")
	for round := range 5 {
		name := fmt.Sprint("passing", round)
		h.create(name, "one")
		h.sendTo(name+"/one", numbers(0, 100)...)
		expectValues(t, h.watch(name+"/one", `"replay":1`), "99")
		h.remove(name)
	}
	h.waitForMetric(bufferBytes, 0)
	h.waitForMetric("sighost_taps", taps+5) // Those that clients still ask for by name.

	h.create("passing0", "one")
	expectNothing(h.watch("passing0/one", `"replay":100`))
}

func TestASubscriptionByNameOutlastsItsService(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=cold/*/*")
	h.create("cold", "one")
	plain, indexed := h.watch("cold/one"), h.watch("cold/one", `"replay":0`)
	h.sendTo("cold/one", "1")
	h.remove("cold")
	h.create("cold", "one")
	h.sendTo("cold/one", "2")

	expectValues(t, plain, "1", "2")
	expectValues(t, indexed, "1")
	reset := indexed.Next()
	if m := expectValues(t, indexed, "2"); reset.Op != "reset" || m.Idx != reset.Idx+1 {
		t.Errorf("got %s and then %s", reset.Text, m.Text)
	}
}

func TestRetentionStaysWithinTheBudgetAndKeepsQuietTerminals(t *testing.T) {
	t.Parallel()
	const limit = 500_000
	h := start(t, "retain=*/*/*", fmt.Sprint("max_buffer_bytes=", limit))
	h.send("b", "1", "2")
	var relays []string
	for i := range 10 {
		relays = append(relays, fmt.Sprint("r", i))
	}
	h.create("busy", relays...)
	for _, relay := range relays {
		h.sendTo("busy/"+relay, append(repeated(300, strconv.Quote(strings.Repeat("x", 500))), "7")...)
	}
	expectValues(t, h.watch("busy/r0", `"replay":1`), "7")
	expectValues(t, h.watch("main/b", `"replay":9`), "1", "2")
	moduletest.Eventually(t, "the budget to be used, but no more", func() bool {
		used := h.Metric(bufferBytes)
		return used >= limit/2 && used <= limit
	})
}

func TestStalledClientsStayWithinTheBudgetAndAreToldWhatTheyLost(t *testing.T) {
	t.Parallel()
	const limit = 10 << 20
	h := start(t, fmt.Sprint("max_buffer_bytes=", limit), "max_unsent_bytes=100000000")
	stalled := h.watch("main/a")
	sent := h.fill()
	moduletest.Eventually(t, "the feed to be within its budget", func() bool { return h.Metric(bufferBytes) <= limit })
	var got tally
	for got.total() < sent {
		m := stalled.Next()
		got.dropped += m.Count
		if m.Op == "signal" {
			got.delivered++
		}
	}
	if got.dropped == 0 || got.total() != sent {
		t.Errorf("of %d signals: %+v", sent, got)
	}
	h.waitForMetric(bufferBytes, 0)
}

// watchCostly subscribes 16 times with different conditions that each repeat a term, and that nothing meets.
func (h host) watchCostly(path, term string) *rawws.Client {
	c := h.dial()
	for i := range 16 {
		condition := strings.Repeat(term+" || ", 900/(len(term)+4)) + fmt.Sprint("input == -", i+1)
		c.Subscribe(strconv.Itoa(i), path, out, `"where":`+strconv.Quote(condition))
	}
	return c
}

func expectEstimatedDrop(t *testing.T, c *rawws.Client) {
	t.Helper()
	if m := c.Next(); m.Op != "dropped" || m.Count < 1 || !strings.HasSuffix(m.Text, `,"exact":false}`) {
		t.Errorf("got %.200s, want an inexact gap", m.Text)
	}
}

func TestCostlyConditionsOnAFloodCostOnlyTheirViewer(t *testing.T) {
	t.Parallel()
	h := start(t)
	costly, modest := h.watchCostly("main/b", "input*3<-1"), h.watch("main/b", `"where":"input % 10000 == 0"`)
	h.send("b", numbers(0, 50_001)...)
	expectValues(t, modest, "0", "10000", "20000", "30000", "40000", "50000")
	expectEstimatedDrop(t, costly)
}

func TestCostlyConditionsOnALongListCostOnlyTheirViewer(t *testing.T) {
	t.Parallel()
	h := start(t)
	costly, other := h.watchCostly("main/b", "input[399999]==2"), h.watch("main/b")
	h.send("b", "["+strings.Repeat("1,", 399_999)+"1]", "7")
	other.Expect(`{"op":"dropped","id":"a","count":1}`)
	expectValues(t, other, "7")
	expectEstimatedDrop(t, costly)
	if crashes := h.Metric(`sighost_module_restarts_total{module="signal_feed"}`); crashes != 0 {
		t.Errorf("the feed was restarted %v times", crashes)
	}
}
