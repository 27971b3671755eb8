package feed_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestASessionOnTheCounterExample(t *testing.T) {
	t.Parallel()
	c := rawws.Dial(t, moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", "counter")}).URL)
	c.SendText(`{"op":"subscribe","id":"b","service":"main","instance":"counter","terminal":"nope"}`)
	c.Expect(`{"op":"error","id":"b","error":"not_found"}`)
	before := time.Now().UnixMilli()
	c.SendText(`{"op":"subscribe","id":"a","service":"main","instance":"counter","terminal":"count"}`)
	c.Expect(`{"op":"subscribed","id":"a","dir":"out"}`)

	first, second := c.Next(), c.Next()
	count, _ := strconv.Atoi(string(first.Value))
	for seq, m := range []rawws.Message{first, second} {
		want := fmt.Sprintf(`{"op":"signal","id":"a","seq":%d,"t":%d,"type":"int","value":%d}`, seq, m.T, count+seq)
		if m.Text != want || m.T < before || m.T > time.Now().UnixMilli() {
			t.Errorf("got %s, want %s with a time from %d on", m.Text, want, before)
		}
	}
}

func TestABadCommandGetsOneErrorAndTheConnectionStaysOpen(t *testing.T) {
	t.Parallel()
	c := start(t).dial()
	c.Subscribe("taken", "main/a")
	long := strings.Repeat("n", 64)
	const anonymous, named, absent = `{"op":"error","error":"bad_request"}`, `{"op":"error","id":"x","error":"bad_request"}`, `{"op":"error","id":"x","error":"not_found"}`
	for command, reply := range map[string]string{
		``: anonymous, `{"op":`: anonymous, `[1]`: anonymous, `null`: anonymous, `"subscribe"`: anonymous, `{}`: anonymous,
		strings.Repeat("[", 4096):                       anonymous,
		`{"op":"unsubscribe"}`:                          anonymous,
		`{"op":"unsubscribe","id":7}`:                   anonymous,
		rawws.SubscribeCommand("", "main/a"):            anonymous,
		rawws.SubscribeCommand(long, "main/a"):          anonymous,
		`{"id":"x"}`:                                    named,
		`{"op":"dance","id":"x"}`:                       named,
		`{"OP":"unsubscribe","id":"x"}`:                 named,
		`{"op":"unsubscribe","id":"x"}`:                 named,
		`{"op":"subscribe","id":"x","service":"main"}`:  named,
		rawws.SubscribeCommand("x", "/a"):               named,
		rawws.SubscribeCommand("x", "main/"+long):       named,
		rawws.SubscribeCommand("x", "main/a/"+long):     named,
		rawws.SubscribeCommand("taken", "main/b"):       `{"op":"error","id":"taken","error":"bad_request"}`,
		rawws.SubscribeCommand("x", "mian/a"):           absent,
		rawws.SubscribeCommand("x", "main/z"):           absent,
		rawws.SubscribeCommand("x", "main/a/"+long[1:]): absent,
		rawws.SubscribeCommand("x", "ma*/a/b"):          absent,
		rawws.SubscribeCommand("x", "main/sink", out):   absent,
	} {
		c.SendText(command)
		if got := c.Next().Text; got != reply {
			t.Errorf("%.100s\ngot  %s\nwant %s", command, got, reply)
		}
	}
}

func TestABadOptionalFieldIsNamed(t *testing.T) {
	t.Parallel()
	c := start(t, "retain=main/*/*").dial()
	for _, field := range []string{
		`"dir":"up"`, `"dir":1`, `"dir":""`, `"where":"input >"`, `"where":true`, `"max_hz":0`, `"max_hz":-1`, `"max_hz":"2"`,
		`"batch":1`, `"replay":-1`, `"replay":1.5`, `"replay":null`, `"after":"1"`, `"after":99999999999999999999`, `"replay":1,"after":1`,
	} {
		c.SendText(rawws.SubscribeCommand("x", "main/a", field))
		if m, name := c.Next(), strings.Split(field, `"`)[1]; m.Error != "bad_request" || m.ID != "x" || !strings.Contains(m.Message, name) {
			t.Errorf("%s was answered with %s", field, m.Text)
		}
	}
}

func TestAnIDIsEchoedAsText(t *testing.T) {
	t.Parallel()
	h := start(t)
	c, id := h.dial(), `","x":"\<é>`+strings.Repeat("i", 51)
	c.Subscribe(id, "main/a", `"colour":{"unknown":[null]}`)
	h.send("a", "1")
	if m := c.Next(); m.ID != id || len(id) != 63 {
		t.Errorf("got %s", m.Text)
	}
}

func TestTheInputIsMeantUnlessDirSaysOtherwise(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.dial()
	for id, test := range map[string]struct{ command, dir string }{
		"1": {rawws.SubscribeCommand("1", "main/b"), "in"},
		"2": {rawws.SubscribeCommand("2", "main/b", out), "out"},
		"3": {rawws.SubscribeCommand("3", "main/sink", `"dir":"in"`), "in"},
		"4": {rawws.SubscribeCommand("4", "main/sink/true"), "out"},
	} {
		c.SendText(test.command)
		c.Expect(`{"op":"subscribed","id":"` + id + `","dir":"` + test.dir + `"}`)
	}
	h.send("a", "5")
	if ids := c.Next().ID + c.Next().ID; ids != "34" && ids != "43" {
		t.Errorf("the signal was seen by %s", ids)
	}
}

func TestUnsubscribeIsSilentAndSeqStartsAgain(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	h.send("a", "1", "2")
	expectValues(t, c, "1", "2")
	c.SendText(`{"op":"unsubscribe","id":"a"}`)
	expectNothing(c)

	h.send("a", "3")
	c.Subscribe("a", "main/a", out)
	h.send("a", "4")
	if m := expectValues(t, c, "4"); m.Seq != 0 {
		t.Errorf("got %s", m.Text)
	}
}

func TestASubscriptionGetsNoHistoryEvenOnATappedTerminal(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.watch("main/a")
	late := h.dial()
	h.send("a", numbers(0, 5000)...)
	late.Subscribe("a", "main/a", out)
	h.send("a", "-1")
	expectValues(t, late, "-1")
}

func TestTheSeventeenthSubscriptionIsTooMany(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.dial()
	for _, id := range numbers(0, 16) {
		c.Subscribe(id, "main/a")
	}
	c.SendText(rawws.SubscribeCommand("16", "main/a"))
	c.Expect(`{"op":"error","id":"16","error":"too_many"}`)
	h.WaitForLog("signal_feed.max_subscriptions")
	c.SendText(`{"op":"unsubscribe","id":"0"}`)
	c.Subscribe("16", "main/a")
}

func TestValuesOfEveryType(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	for _, test := range []struct{ sent, kind, received string }{
		{`9007199254740993`, "int", `9007199254740993`},
		{`-9223372036854775808`, "int", `-9223372036854775808`},
		{`true`, "bool", `true`},
		{`2e0`, "double", `2.0`},
		{`"a\n\"é\u0001"`, "string", `"a\n\"é\u0001"`},
		{`{"b": [9007199254740993], "B": 1, "a": {}}`, "map", `{"B":1,"a":{},"b":[9007199254740993]}`},
		{strings.Repeat("[", 32) + strings.Repeat("]", 32), "list", strings.Repeat("[", 32) + strings.Repeat("]", 32)},
	} {
		h.send("a", test.sent)
		if m := expectValues(t, c, test.received); m.Type != test.kind {
			t.Errorf("got %s, want the type %s", m.Text, test.kind)
		}
	}
}

func TestATerminalIsTappedOnlyWhileItIsSubscribed(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.waitForMetric("sighost_taps", 0)
	first, second := h.watch("main/a"), h.watch("main/a")
	first.Subscribe("b", "main/b")
	h.waitForMetric("sighost_taps", 2)
	h.waitForMetric("sighost_signal_feed_subscriptions", 3)

	first.Close()
	h.waitForMetric("sighost_taps", 1)
	h.send("a", "1")
	expectValues(t, second, "1")
	second.SendText(`{"op":"unsubscribe","id":"a"}`)
	h.waitForMetric("sighost_taps", 0)
	h.waitForMetric("sighost_signal_feed_connections", 1)
}

func TestTheFeedWorksWithoutManagementAndIsGoneWhenDisabled(t *testing.T) {
	t.Parallel()
	counter := rig.Path("examples", "counter")
	alone := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--disable", "mgmt_http"}})
	rawws.Dial(t, alone.URL).Subscribe("a", "main/counter/count")

	without := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--disable", "signal_feed", "--set", "signal_feed.max_connections=1"}})
	if c := rawws.Upgrade(t, without.URL+"/feed", nil); c.Status != http.StatusNotFound {
		t.Errorf("/feed answered %d", c.Status)
	}
	if modules := rig.Do(t, http.MethodGet, without.URL+"/modules", "").Want(t, http.StatusOK).Body; strings.Contains(modules, "signal_feed") {
		t.Errorf("the feed runs: %s", modules)
	}
	without.WaitForLog("disabled module are ignored")
}
