package brokers_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// loop is a project whose instance out publishes what its instance in receives.
func loop(module, topicWord string) map[string]string {
	return project(fmt.Sprintf(`out %s_out %q:"loop"`, module, topicWord), fmt.Sprintf(`in %s_in %q:"loop"`, module, topicWord))
}

func TestSignalsGoOutAndComeBackInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		limit := map[string]string{"mqtt": "max_packet_size 2000", "nats": "max_payload: 2000"}[module]
		h := newBroker(t, module, limit).start().host(loop(module, topicWord)).connected()
		in, refused := h.Watch("main/in"), h.Watch("main/out/error")
		sent := append(numbers(0, 3000), `{"id":9007199254740993,"levels":[2.0,true,"é"]}`)
		h.send("main/out", sent...)
		in.Expect(parse(t, sent...)...)

		h.send("main/out", "1", strconv.Quote(strings.Repeat("x", 3000)), "2")
		in.Expect(parse(t, "1", "2")...)
		wantReason(t, refused, "bytes are over", "2000", `"`+topicWord+`":"loop"`)
		if h.awaitMetric("published_total", 3003); h.metric("connects_total") != 1 || h.metric("lost_total") != 0 {
			t.Error("the connection broke, or something was lost")
		}
	})
}

func TestABrokerThatIsAwayIsRetried(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		b := newBroker(t, module)
		h := b.host(loop(module, topicWord))
		in := h.Watch("main/in")
		for round := range 2 {
			h.awaitStatus("not connected").awaitMetric("connected", 0)
			h.send("main/out", numbers(round*10, 10)...)
			b.start()
			if round > 0 {
				wantInexactGap(t, in) // What was published before the subscription was back is missed.
			}
			in.Expect(parse(t, numbers(round*10, 10)...)...)
			h.awaitStatus("connected to "+b.url).awaitMetric("published_total", float64(round*10+10))
			b.kill()
		}
		if h.Module(h.module).Restarts != 0 {
			t.Error("the module was restarted")
		}
	})
}

func TestAStopWithoutABrokerCountsTheBacklog(t *testing.T) {
	t.Parallel()
	h := newBroker(t, "mqtt").host(project(`out mqtt_out "topic":"t"`))
	const sent = 40
	h.send("main/out", numbers(0, sent)...)
	must(h.Manage().StopService(t.Context(), "main"))(t)
	if got := must(h.Manage().Service(t.Context(), "main"))(t).Discarded; got != sent {
		t.Errorf("%d were discarded, want %d", got, sent)
	}
}

func TestAStopPublishesWhatIsQueued(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		files := loop(module, topicWord)
		files["services/main.cfg"] = `{"auto_start":true,"execution":[{"name":"in"}]}`
		files["services/sender.cfg"] = `{"auto_start":true,"execution":[{"name":"out"}]}`
		h := newBroker(t, module).start().host(files).connected()
		in := h.Watch("main/in")
		h.send("sender/out", numbers(0, 500)...)
		must(h.Manage().StopService(t.Context(), "sender"))(t)
		in.Expect(parse(t, numbers(0, 500)...)...)
	})
}

func TestMistakesAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ module, instance, setting, want string }{
		{"mqtt", `it mqtt_in "topic":"a/#/b"`, "username=u", "attr_value.topic"},
		{"nats", `it remote "terminal":"plant"`, "username=u", "attr_value.terminal"},
		{"nats", "it relay", "export=plant", "nats.export"},
		{"nats", "it relay", "url=nats://u:hunter2@127.0.0.1", "set nats.username and nats.password"},
		{"mqtt", "it relay", "url=127.0.0.1:1883", "must be mqtt://HOST[:PORT]"},
		{"mqtt", "it relay", "ca_file=ca.pem", "begin it with mqtts://"},
	} {
		dir := moduletest.WriteProject(t, "", project(c.instance))
		output, err := exec.Command(rig.Binary("sighost"), "--check", "-p", dir, "--module", c.module, "--set", c.module+"."+c.setting).CombinedOutput()
		if rig.WantText(t, string(output), c.want); err == nil || strings.Contains(string(output), "hunter2") {
			t.Errorf("%+v passed, or its password was shown: %s", c, output)
		}
	}
}
