package feed_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

// create starts a service of relays.
func (h host) create(service string, relays ...string) {
	h.t.Helper()
	h.store(service, relays...)
	h.post("/services/" + service + "/start")
}

func (h host) store(service string, relays ...string) {
	h.t.Helper()
	var capsules []string
	for _, name := range relays {
		capsules = append(capsules, fmt.Sprintf(`%q:{"type":"relay"}`, name))
	}
	r := rig.Do(h.t, http.MethodPut, h.URL+"/services/"+service, `{"capsules":{`+strings.Join(capsules, ",")+`}}`)
	if r.Status/100 != 2 {
		h.t.Fatalf("PUT %s: %d %s", service, r.Status, r.Body)
	}
}

func (h host) remove(service string) {
	h.t.Helper()
	h.post("/services/" + service + "/stop")
	if r := rig.Do(h.t, http.MethodDelete, h.URL+"/services/"+service, ""); r.Status/100 != 2 {
		h.t.Fatalf("DELETE %s: %d %s", service, r.Status, r.Body)
	}
}

// expectFrom reads a signal of the default terminal of SERVICE/INSTANCE.
func expectFrom(t *testing.T, c *rawws.Client, path, value string) rawws.Message {
	t.Helper()
	m := expectValues(t, c, value)
	if m.Terminal != path+"/"+terminal.Default {
		t.Fatalf("got %s, want it from %s", m.Text, path)
	}
	return m
}

func TestAWildcardFollowsServicesAsTheyAreCreatedAppliedAndDeleted(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.dial()
	c.SendText(rawws.SubscribeCommand("a", "*/*/*"))
	c.Expect(`{"op":"subscribed","id":"a","dir":"out"}`)
	h.send("b", "1")
	m := c.Next()
	if want := fmt.Sprintf(`{"op":"signal","id":"a","seq":0,"terminal":"main/b/%s","t":%d,"type":"int","value":1}`, terminal.Default, m.T); m.Text != want {
		t.Errorf("got %s, want %s", m.Text, want)
	}
	before := h.Metric("sighost_taps")

	h.create("cold", "one")
	h.sendTo("cold/one", "2")
	expectFrom(t, c, "cold/one", "2")

	h.store("cold", "two", "three")
	h.post("/services/cold/apply")
	h.sendTo("cold/two", "3")
	expectFrom(t, c, "cold/two", "3")
	h.waitForMetric("sighost_taps", before+2)

	h.sendTo("cold/three", "4")
	h.remove("cold")
	expectFrom(t, c, "cold/three", "4")
	h.waitForMetric("sighost_taps", before)

	h.create("cold", "one")
	h.sendTo("cold/one", "5")
	if m := expectFrom(t, c, "cold/one", "5"); m.Seq != 4 {
		t.Errorf("the fifth signal is %s", m.Text)
	}
	c.SendText(`{"op":"unsubscribe","id":"a"}`)
	h.waitForMetric("sighost_taps", 0)
	expectNothing(c)
}

func TestAWildcardsOptionsApplyToEachTerminal(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=main/*/*")
	h.send("a", "1", "2", "3")
	h.send("b", "11", "12", "13")
	valuesOf := func(c *rawws.Client, count int) (values []string) {
		for range count {
			values = append(values, string(c.Next().Value))
		}
		slices.Sort(values)
		return values
	}
	even := h.watch("main/*/"+terminal.Default, `"replay":1`, `"where":"input % 2 == 0"`)
	if got := valuesOf(even, 2); !slices.Equal(got, []string{"12", "2"}) {
		t.Errorf("the last even values are %v", got)
	}

	thinned := h.watch("main/*/"+terminal.Default, `"max_hz":0.001`)
	inputs := h.dial()
	inputs.Subscribe("a", "*/sink/*", `"dir":"in"`)
	h.send("a", "5")
	h.send("b", "7")
	if got := valuesOf(thinned, 2); !slices.Equal(got, []string{"5", "7"}) {
		t.Errorf("the first signals of two terminals are %v", got)
	}
	expectFrom(t, inputs, "main/sink", "5")
}

func TestAWildcardRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	c := start(t, "retain=main/a/*").dial()
	for command, want := range map[string]string{
		rawws.SubscribeCommand("x", "main/*/*", `"after":1`):       "bad_request after:",
		rawws.SubscribeCommand("x", "main/a*/*"):                   "bad_request the pattern",
		rawws.SubscribeCommand("x", "main/*/*", `"format":"cbor"`): "bad_request format:",
		rawws.SubscribeCommand("x", "main/a", `"where":"80"`):      "bad_request where:",
		rawws.SubscribeCommand("x", "flood/*/*", `"replay":1`):     "not_retained retain",
	} {
		c.SendText(command)
		if m := c.Next(); !strings.HasPrefix(m.Error+" "+m.Message, want) {
			t.Errorf("%s was answered with %s", command, m.Text)
		}
	}
}

func TestANarrowTokenSeesNothingBeyondItsPatterns(t *testing.T) {
	t.Parallel()
	const admin, narrow = "admin-0123456789abcdef", "narrow-0123456789abcdef"
	tokens := filepath.Join(moduletest.WriteProject(t, "", map[string]string{"tokens": admin + " admin\n" + narrow + " read main/b/*\n"}), "tokens")
	h := host{moduletest.Start(t, moduletest.Options{Files: project, Args: []string{"--token-file", tokens, "--set", "signal_feed.retain=*/*/*"}}), t}
	send := func(instance, value string) {
		url := h.URL + "/services/main/instances/" + instance + "/inputs/" + terminal.Default
		rig.Do(t, http.MethodPost, url, value, "Authorization", "Bearer "+admin).Want(t, http.StatusAccepted)
	}
	wide := rawws.Dial(t, h.URL, "Authorization", "Bearer "+admin)
	wide.Subscribe("a", "*/*/*", `"replay":5`)
	send("a", "1")
	wide.Next()

	c := rawws.Dial(t, h.URL, "Authorization", "Bearer "+narrow)
	c.Subscribe("a", "*/*/*", `"replay":5`, `"announce":true`)
	if m := c.Next(); m.Op != "matched" || m.Terminal != "main/b/"+terminal.Default {
		t.Errorf("got %s", m.Text)
	}
	c.Expect(`{"op":"listed","id":"a"}`)
	rig.Do(t, http.MethodPost, h.URL+"/services/steady/start", "", "Authorization", "Bearer "+admin)
	send("a", "2")
	send("b", "3")
	expectFrom(t, c, "main/b", "3")
	c.SendText(rawws.SubscribeCommand("x", "steady/*/*"))
	c.Expect(`{"op":"error","id":"x","error":"forbidden"}`)
}

func TestEachTerminalOfAWildcardKeepsItsOwnCountBesideAFlood(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/*/*")
	flood := h.fill()
	h.send("b", "7")
	counted, rare := map[string]int64{}, false
	var dropped int64
	for counted["main/a/"+terminal.Default] < flood || !rare {
		m := c.Next()
		counted[m.Terminal] += max(m.Count, 1)
		dropped += m.Count
		if m.Terminal == "main/b/"+terminal.Default {
			rare = true
			if string(m.Value) != "7" {
				t.Fatalf("the rare signal became %s", m.Text)
			}
		}
	}
	if dropped == 0 || counted["main/a/"+terminal.Default] != flood {
		t.Errorf("of %d signals, %v were delivered or counted, and %d dropped", flood, counted, dropped)
	}
}
