package brokers_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func (b *broker) edge(terminal string) (*host, *moduletest.Watcher) {
	b.t.Helper()
	h := b.host(project(fmt.Sprintf(`copy remote "terminal":%q`, terminal))).connected()
	return h, h.Watch("main/copy")
}

func TestTypesOrderAndTimesSurviveTheTrip(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats", "max_payload: 1000").start()
	edge, copied := b.edge("later/echo")
	core := b.host(project("echo relay", `raw nats_in "subject":"raw.*","format":"bytes"`), "export=later/*/*,*/echo/*").connected()

	// A service that is created later is exported from its first signal.
	must(core.Manage().PutService(t.Context(), "later", []byte(`{"execution":[{"name":"raw","receivers":{"__default_terminal_value":[{"name":"echo"}]}},{"name":"echo"}]}`), ""))(t)
	must(core.Manage().StartService(t.Context(), "later"))(t)
	original := core.Watch("later/echo")
	sent := append(numbers(0, 2000), "2.0", "true", `"text"`, `{"id":9007199254740993,"list":[-9223372036854775808]}`)
	core.send("later/echo", sent...)
	outsider := must(nats.Connect(b.url))(t)
	defer outsider.Close()
	must(0, outsider.Publish("raw.a", []byte{0xff, 0}))(t)
	for range len(sent) + 1 {
		if want, got := original.Next(), copied.Next(); got.Value != want.Value || got.Gap != client.NoGap {
			t.Fatalf("the edge gave %+v, the core %+v", got, want)
		}
	}

	b.signal(syscall.SIGSTOP)
	before := time.Now().UnixMilli()
	core.send("later/echo", "0")
	after := time.Now().UnixMilli()
	moduletest.Eventually(t, "the clock to move on", func() bool { return time.Now().UnixMilli() > after })
	b.signal(syscall.SIGCONT)
	if got := copied.Next().UnixMilli; got < before || got > after {
		t.Errorf("a signal emitted between %d and %d has the time %d", before, after, got)
	}

	core.send("later/echo", strconv.Quote(strings.Repeat("x", 2000)), "1")
	wantGap(t, copied, 1)
	copied.Expect(parse(t, "1")...)

	foreign := edge.Watch("main/copy/error")
	must(0, outsider.Publish("sighost.later.echo.__default_terminal_value", []byte("hello")))(t)
	wantReason(t, foreign, "not from the export")
}

// ledger checks that each value of a counting source is the one before it, plus 1, plus the gaps between.
type ledger struct {
	stream             *moduletest.Watcher
	delivered, dropped int64
}

func (l *ledger) readUntil(t *testing.T, done func() bool) {
	t.Helper()
	for !done() {
		switch event := l.stream.Next(); {
		case event.Gap != client.NoGap:
			l.dropped += int64(event.Count)
		case event.Value != value.Int(l.total()):
			t.Fatalf("got %v after %d delivered and %d dropped", event.Value, l.delivered, l.dropped)
		default:
			l.delivered++
		}
	}
}

func (l *ledger) total() int64 { return l.delivered + l.dropped }

func TestEverySignalIsDeliveredOrCountedAcrossBrokerDeaths(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats").start()
	files := project(`source simulator "end":1000000000,"interval_ms":10,"count":100`)
	files["services/main.cfg"] = `{"execution":[{"name":"source"}]}`
	core := b.host(files, "export=*/*/*").connected()
	var viewers []*ledger
	for range 2 {
		_, stream := b.edge("main/source")
		viewers = append(viewers, &ledger{stream: stream})
	}
	killBroker := func() {
		before := core.metric("lost_total")
		b.kill()
		moduletest.Eventually(t, "the core to lose signals", func() bool { return core.metric("lost_total") > before })
	}

	must(core.Manage().StartService(t.Context(), "main"))(t)
	for _, v := range viewers {
		v.readUntil(t, func() bool { return v.delivered >= 3000 })
	}
	killBroker()
	b.start()
	for _, v := range viewers {
		v.readUntil(t, func() bool { return v.dropped > 0 })
		resumed := v.delivered
		v.readUntil(t, func() bool { return v.delivered >= resumed+3000 })
	}

	// This loss is at the tail, with no later signal to show it.
	killBroker()
	must(core.Manage().StopService(t.Context(), "main"))(t)
	b.start()
	total := int64(core.Metric("sighost_service_signals_total"))
	for _, v := range viewers {
		if v.readUntil(t, func() bool { return v.total() >= total }); v.total() != total {
			t.Errorf("%d delivered and %d dropped, of %d emitted", v.delivered, v.dropped, total)
		}
	}
}

func TestARestartedModuleLeavesAGap(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats").start()
	edge, copied := b.edge("main/echo")
	core := b.host(project("echo relay"), "export=main/echo/*").connected()
	for _, h := range []*host{core, edge} {
		core.send("main/echo", "1")
		copied.Expect(parse(t, "1")...)
		h.Kill("nats")
		wantInexactGap(t, copied)
		h.WaitForRecovery("nats")
		moduletest.Eventually(t, "frames to flow again", func() bool { return h.metric("received_total")+h.metric("published_total") > 0 })
	}

	// A core that stops and starts in good order has lost nothing.
	core.send("main/echo", "2")
	core.Stop()
	b.host(project("echo relay"), "export=main/echo/*").connected().send("main/echo", "3")
	copied.Expect(parse(t, "2", "3")...)
}

func TestGapsFollowTheLinksOfAnEdge(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats", "max_payload: 1000").start()
	edge := b.host(services("main", "copy: {type: remote, terminal: main/in}\nafter: {type: relay, from: copy}\nstate: {type: logger, from: copy/connected}")).connected()
	after := edge.Watch("main/after")
	mqtt := newBroker(t, "mqtt").start()
	core := b.hostWith(moduletest.Options{
		Files:   services("main", "in: {type: mqtt_in, topic: t, qos: 0}"),
		Modules: []string{"mqtt", "nats"}, Args: append(b.flags("export=main/in/__default_terminal_value"), mqtt.flags()...),
	}).connected()
	mqtt.publish("t", strconv.Quote(strings.Repeat("x", 2000)))
	wantGap(t, after, 1)
	core.Kill("mqtt")
	wantInexactGap(t, after)

	edge.Kill("nats")
	edge.awaitLogged("state", "true", "false", "true")
}

func TestTheEdgesExample(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats").start()
	start := func(config, project string) *host {
		return b.hostWith(moduletest.Options{
			Project: rig.Path("examples", project),
			Args:    append(b.flags(), "--config", rig.Path("examples", "deploy", "edges", config)),
		})
	}
	start("core.json", "plant")
	for range 2 {
		edge := start("edge.json", "deploy/edges/edge")
		for _, path := range []string{"plant/temperature", "plant/level"} {
			if number, _ := edge.Watch(path).Next().Value.AsNumber(); number < 20 || number > 90 {
				t.Errorf("%s gave %v", path, number)
			}
		}
	}
}
