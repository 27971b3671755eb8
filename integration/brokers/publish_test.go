package brokers_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// listen subscribes to all of a broker's messages, straight at the broker. Each is "TOPIC PAYLOAD".
func (b *broker) listen() *device {
	b.t.Helper()
	if b.module == "mqtt" {
		return b.device("listener").subscribe("#")
	}
	d, conn := &device{b: b}, must(nats.Connect(b.address, nats.UserInfo("listener", "")))(b.t)
	b.t.Cleanup(conn.Close)
	must(conn.Subscribe(">", func(m *nats.Msg) { d.receive(m.Subject, m.Data) }))(b.t)
	must(0, conn.Flush())(b.t)
	return d
}

func TestWhatASignalFillsInStaysOneLevel(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		b := newBroker(t, module).start()
		separator := map[string]string{"mqtt": "/", "nats": "."}[module]
		template := strings.Join([]string{"alarms", "${input.key}", "warm"}, separator)
		h := b.host(services("main", fmt.Sprintf("out: {type: %s_out, %s: %q}", module, topicWord, template))).connected()
		heard := b.listen()
		h.send("main/out", `{"key":7}`, `{"id":8}`, `{"key":"a/+/#.*.> b\n"}`)
		heard.want(map[string][]string{
			"mqtt": {`alarms/7/warm {"key":7}`, `alarms/a%2F%2B%2F%23.*.> b%0A/warm {"key":"a/+/#.*.> b\n"}`},
			"nats": {`alarms.7.warm {"key":7}`, `alarms.a/+/#%2E%2A%2E%3E%20b%0A.warm {"key":"a/+/#.*.> b\n"}`},
		}[module]...)
		h.awaitFailures("main/out", 1, "input.key is missing", "id")
		h.send("main/out", fmt.Sprintf(`{"key":%q}`, strings.Repeat("x", 70_000)))
		h.awaitFailures("main/out", 2, "bytes long")
	})
}

func TestABacklogOutlastsTheModuleAndTheHost(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		link := &shim{closed: true}
		b := newBroker(t, module).start().through(link)
		h := b.host(services("main", fmt.Sprintf("out: {type: %s_out, %s: t}", module, topicWord)))
		heard := b.listen()
		h.send("main/out", "1")
		h.Restart(module)
		h.send("main/out", "2")
		h.Kill(module)
		h.WaitForRecovery(module)
		h.send("main/out", "3")
		h.Stop()

		link.locked(func() { link.closed = false })
		h = h.again()
		heard.want(onT("1", "2", "3")...)
		h.Stop()
		h.again().send("main/out", "4")
		heard.want(onT("1", "2", "3", "4")...)
	})
}

func TestAFrozenBrokerHoldsNoSource(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		b := newBroker(t, module).start()
		h := b.host(services("main", fmt.Sprintf(`
source: {type: relay}
out: {type: %s_out, %s: t, format: text, from: source}
in: {type: %[1]s_in, %[2]s: other}
state: {type: logger, from: in/connected}`, module, topicWord))).connected()
		h.awaitLogged("state", "true")
		b.signal(syscall.SIGSTOP)
		h.send("main/source", "0")
		h.awaitStatus("no answer from").awaitMetric("connected", 0)
		const count = 12 // More than holds the sources of a broker that is only slow.
		for range count {
			h.send("main/source", strconv.Quote(strings.Repeat("x", 400_000)))
		}
		h.awaitLogged("state", "true", "false")

		b.signal(syscall.SIGCONT)
		moduletest.Eventually(t, "the backlog to be published", func() bool { return h.metric("published_total") >= count })
		moduletest.Eventually(t, "the source to be connected", func() bool { return len(h.logged("state")) > 2 })
	})
}

// The long form takes longer than any fixed time-out for a ping would be.
func slowLink(t *testing.T, size int) {
	for name, out := range map[string]string{"mqtt": "mqtt_out, topic: t", "mqtt at QoS 0": "mqtt_out, topic: t, qos: 0", "nats": "nats_out, subject: t"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t, name[:4]).start().through(&shim{rate: 20_000})
			h := b.host(services("main", "out: {format: text, type: "+out+"}")).connected()
			heard := b.listen()
			payloads := append([]string{strings.Repeat("x", size)}, slices.Repeat([]string{strings.Repeat("y", 1000)}, size/4000)...)
			for _, payload := range payloads {
				h.send("main/out", strconv.Quote(payload))
			}
			for waited := 0; len(heard.received()) == 0 && waited < size; waited += 20_000 { // As long as the link needs.
				time.Sleep(time.Second)
			}
			heard.want(onT(payloads...)...)
			h.awaitMetric("published_total", float64(len(payloads)))
			if h.metric("connects_total") != 1 || h.metric("lost_total") != 0 {
				t.Error("the connection broke, or something counts as lost")
			}
		})
	}
}

func TestASlowLinkIsNotADeadOne(t *testing.T) {
	t.Parallel()
	slowLink(t, 60_000)
}

func TestSoakASlowLinkIsNotADeadOne(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	slowLink(t, 800_000)
}

func TestAPublishThatCostsTheConnectionIsGivenUp(t *testing.T) {
	t.Parallel()
	for _, qos := range []int{0, 1, 2} {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			t.Parallel()
			closed := map[*pipe]bool{}
			s := &shim{toBroker: func(p *pipe, f *frame) bool {
				m := as[*packets.Publish](f)
				if m == nil || m.Topic != "forbidden" {
					return true
				}
				closed[p] = true
				p.close()
				return false
			}}
			b := mqttThrough(t, s)
			h := b.host(services("bad", fmt.Sprintf("out: {type: mqtt_out, topic: forbidden, qos: %d}", qos), "good", "out: {type: mqtt_out, topic: t}")).connected()
			heard, refused := b.listen(), h.Watch("bad/out/error")
			const count = 50
			for round := range 2 { // At QoS 0, the first may all be lost with the connection.
				h.send("bad/out", numbers(0, count)...)
				moduletest.Eventually(t, "all to be given up", func() bool {
					return h.metric("unusable_total")+h.metric("lost_total") == float64((round+1)*count)
				})
			}
			if lost := h.metric("lost_total"); qos > 0 && lost > 0 {
				t.Errorf("%v were lost", lost)
			}
			wantReason(t, refused, "do its permissions allow this topic?", `"topic":"forbidden"`)
			h.send("good/out", numbers(0, count)...)
			heard.want(onT(numbers(0, count)...)...)
			s.locked(func() {
				if len(closed) > count/5 {
					t.Errorf("the connection was closed %d times", len(closed))
				}
			})
		})
	}
}

func TestQoS2IsPublishedOnceThroughABrokenConnection(t *testing.T) {
	t.Parallel()
	answers := 0
	s := &shim{toClient: func(p *pipe, f *frame) bool {
		if f.kind() == packets.PUBREC || f.kind() == packets.PUBCOMP {
			answers++
			if answers%25 == 0 {
				p.close()
			}
		}
		return true
	}}
	b := mqttThrough(t, s)
	h := b.host(services("main", "out: {type: mqtt_out, topic: t, qos: 2}")).connected()
	heard := b.listen()
	h.send("main/out", numbers(0, 60)...)
	h.awaitMetric("published_total", 60)
	heard.want(onT(numbers(0, 60)...)...)
}

func TestTheQoSIsLoweredToTheBrokersHighest(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt", "max_qos 1").start()
	h := b.host(services("main", "in: {type: mqtt_in, topic: t, qos: 2}\nout: {type: mqtt_out, topic: t, qos: 2}")).connected()
	in := h.Watch("main/in")
	h.send("main/out", "1")
	wantNext(t, in, "1")
}

func TestMessagesOverTheQuotaAreRetried(t *testing.T) {
	t.Parallel()
	const count = 120
	seen := 0
	s := &shim{toBroker: func(p *pipe, f *frame) bool {
		m := as[*packets.Publish](f)
		if m == nil {
			return true
		}
		seen++
		if seen%10 == 0 || seen <= 100 {
			return true
		}
		send(p.client, &packets.Puback{PacketID: m.PacketID, ReasonCode: packets.PubackQuotaExceeded, Properties: &packets.Properties{}})
		return false
	}}
	b := mqttThrough(t, s)
	h := b.host(services("main", "out: {type: mqtt_out, topic: t}")).connected()
	heard := b.listen()
	h.send("main/out", numbers(0, count)...)
	h.awaitMetric("published_total", count)
	got, want := heard.await(count), onT(numbers(0, count)...)
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || h.metric("unusable_total") != 0 {
		t.Errorf("got %v", got)
	}
}

func TestWhatANATSServerDeniesIsAFailure(t *testing.T) {
	t.Parallel()
	users := func(permissions string) string {
		return fmt.Sprintf("authorization {users: [{user: listener}, {user: plant, permissions: {%s}}]}", permissions)
	}
	b := newBroker(t, "nats", users(`publish: {deny: ["no.>", "sighost.>"]}, subscribe: {deny: "secret"}`)).start()
	h := b.host(services("main", `
source: {type: relay}
out: {type: nats_out, subject: "${if(input % 2 == 0, 'yes', 'no')}.${input % 10}", from: source}
in: {type: nats_in, subject: secret}
seen: {type: logger, from: in}
state: {type: logger, from: in/connected}`), "username=plant", "export=main/source/*").connected()
	h.awaitFailures("main/in", 1, `denied the subscription to "secret"`)
	h.WaitForLog("do not allow this export")
	h.send("main/source", numbers(0, 1000)...)
	h.awaitFailures("main/out", 500, `"no.9"`, "permissions")
	if lines := strings.Count(h.Log(), "permissions"); lines > 5 {
		t.Errorf("%d lines were logged", lines)
	}

	config := b.command[len(b.command)-1]
	must(0, os.WriteFile(config, []byte("listen: "+b.address+"\n"+users(`publish: ">"`)+"\n"), 0o644))(t)
	b.signal(syscall.SIGHUP)
	h.awaitLogged("state", "false", "true")
	outsider := must(nats.Connect(b.url, nats.UserInfo("listener", "")))(t)
	defer outsider.Close()
	must(0, outsider.Publish("secret", []byte("1")))(t)
	h.awaitLogged("seen", "1")
}

// The broker takes a message for a repeat while it holds another with that packet id.
func TestAQoS2MessageThatACrashLeftHalfWayCostsNoOther(t *testing.T) {
	t.Parallel()
	received := false
	s := &shim{toClient: func(_ *pipe, f *frame) bool {
		first := f.kind() == packets.PUBREC && !received
		received = received || first
		return !first
	}}
	b := mqttThrough(t, s)
	h := b.host(services("old", "out: {type: mqtt_out, topic: old, qos: 2}", "main", "out: {type: mqtt_out, topic: t, qos: 2}")).connected()
	heard := b.device("listener").subscribe("t")
	h.send("old/out", "1")
	moduletest.Eventually(t, "the broker to have it", func() (has bool) {
		s.locked(func() { has = received })
		return has
	})
	must(h.Manage().StopService(t.Context(), "old"))(t)
	h.Kill("mqtt")
	h.WaitForRecovery("mqtt")
	h.send("main/out", "2")
	heard.want("t 2")
}

func TestANATSMessageThatIsSentAgainHasTheSameID(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats").start()
	outsider := must(nats.Connect(b.url))(t)
	defer outsider.Close()
	heard := must(outsider.SubscribeSync("t"))(t)
	must(0, outsider.Flush())(t)
	nextID := func() string { return must(heard.NextMsg(moduletest.Patience))(t).Header.Get(nats.MsgIdHdr) }
	h := b.host(services("main", "out: {type: nats_out, subject: t}")).connected()
	b.signal(syscall.SIGSTOP)
	h.send("main/out", "1")
	h.awaitStatus("no answer from")
	h.Kill("nats")
	b.signal(syscall.SIGCONT)
	h.WaitForRecovery("nats")
	h.send("main/out", "1")
	if first, repeat, other := nextID(), nextID(), nextID(); first == "" || repeat != first || other == first {
		t.Errorf("the ids are %q, %q and %q", first, repeat, other)
	}
}
