package brokers_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

const logsTopicT = `
in: {type: mqtt_in, topic: t}
seen: {type: logger, from: in}`

// awaitMore waits until a logger has written further signals.
func (h *host) awaitMore(instance string) {
	h.t.Helper()
	before := len(h.logged(instance))
	moduletest.Eventually(h.t, "more signals at "+instance, func() bool { return len(h.logged(instance)) > before+10 })
}

func TestEachInstanceOfAStoppedServiceGetsItsMessagesLater(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(services("main", `
all: {type: mqtt_in, topic: "site/#"}
same: {type: mqtt_in, topic: "site/#", qos: 2}
some: {type: mqtt_in, topic: site/b}
all_seen: {type: logger, from: all}
same_seen: {type: logger, from: same}
some_seen: {type: logger, from: some}`)).connected()
	d := b.device("device")
	h.Stop()
	d.publish("site/a", numbers(0, 100)...)
	d.publish("site/b", numbers(100, 100)...)
	b.publish("site/b", "200", "-q", "2")

	h = h.again()
	h.awaitLogged("all_seen", numbers(0, 201)...)
	h.awaitLogged("same_seen", numbers(0, 201)...)
	h.awaitLogged("some_seen", numbers(100, 101)...)
}

func TestAppliesLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	const steady = "\nsteady: {type: mqtt_in, topic: +/x}\nsteady_seen: {type: logger, from: steady}"
	version := func(name, properties, more string) string {
		return fmt.Sprintf("%s: {type: mqtt_in, %s}\nseen: {type: logger, from: %[1]s}%[3]s%s", name, properties, steady, more)
	}
	h := b.host(services("main", version("in", "topic: a/x", ""))).connected()
	stop := b.device("device").count("a/x")
	for _, next := range []string{
		version("in", "topic: a/x, qos: 2", ""),
		version("in", `topic: "a/#"`, ""),
		version("in", "topic: +/x", ""),
		version("in", "topic: a/+", "\nextra: {type: mqtt_in, topic: a/x}"),
		version("in", "topic: a/+", ""),
		version("renamed", "topic: a/+", ""),
	} {
		h.awaitMore("seen")
		h.apply("main", next)
	}
	h.awaitMore("seen")
	sent := numbers(0, stop())
	h.awaitLogged("seen", sent...)
	h.awaitLogged("steady_seen", sent...)
}

func TestABrokenConnectionRepeatsNothing(t *testing.T) {
	t.Parallel()
	swallowAcks := true
	s := &shim{toBroker: func(_ *pipe, f *frame) bool {
		return !swallowAcks || (f.kind() != packets.PUBACK && f.kind() != packets.PUBREC)
	}}
	b := mqttThrough(t, s)
	h := b.host(services("main", "in: {type: mqtt_in, topic: t, qos: 2}")).connected()
	in, connected, d := h.Watch("main/in"), h.Watch("main/in/connected"), b.device("device")
	same := slices.Repeat([]string{"7"}, 30)
	d.publish("t", same...)
	b.publish("t", "8", "-q", "2")
	wantNext(t, in, append(same, "8")...)

	s.cut()
	s.locked(func() { swallowAcks = false })
	d.publish("t", "7", "9")
	wantNext(t, in, "7", "9")
	wantNext(t, connected, "false", "true")
}

func TestMessagesOfQoS0ThatMayBeMissedLeaveAGap(t *testing.T) {
	t.Parallel()
	s := &shim{}
	b := mqttThrough(t, s)
	h := b.host(services("main", "in: {type: mqtt_in, topic: t}\nafter: {type: relay, from: in}")).connected()
	after := h.Watch("main/after")
	b.publish("t", "1", "-q", "0")
	wantNext(t, after, "1")
	s.cut()
	wantInexactGap(t, after)
}

func TestWhatIsMissedWhileTheHostIsDownLeavesAGap(t *testing.T) {
	onBoth(t, func(t *testing.T, module, _ string) {
		in := map[string]string{"mqtt": "mqtt_in, topic: t, qos: 0", "nats": "nats_in, subject: t"}[module]
		const gap = "signals were lost here"
		h := newBroker(t, module).start().host(services("main", "in: {type: "+in+"}\nseen: {type: logger, from: in}")).connected()
		h.Stop()
		if strings.Contains(h.Log(), gap) {
			t.Error("the first start has a gap")
		}
		h.again().WaitForLog(gap)
	})
}

// filtersSeenBy returns a shim that follows what the broker has been asked for.
func filtersSeenBy(filters map[string]bool) *shim {
	return &shim{toBroker: func(_ *pipe, f *frame) bool {
		if subscribe := as[*packets.Subscribe](f); subscribe != nil {
			filters[subscribe.Subscriptions[0].Topic] = true
		}
		if f.kind() == packets.UNSUBSCRIBE {
			delete(filters, as[*packets.Unsubscribe](f).Topics[0])
		}
		return true
	}}
}

func TestWhatTheProjectNoLongerHasIsDroppedAtTheBroker(t *testing.T) {
	t.Parallel()
	filters := map[string]bool{}
	s := filtersSeenBy(filters)
	b := mqttThrough(t, s)
	one := "in: {type: mqtt_in, topic: other}"
	h := b.host(services(
		"main", logsTopicT+"\nold: {type: mqtt_in, topic: $share/g/old}",
		"kept", one, "deleted", one, "emptied", one, "vanished", one,
	), "client_id=plant").connected()
	awaitEnd := func(service string) {
		t.Helper()
		h.WaitForLog("no longer needs one: client_id=plant-" + service)
		if b.device("plant-" + service).hadSession {
			t.Errorf("the session of %s is still there", service)
		}
	}
	must(h.Manage().StopService(t.Context(), "kept"))(t)
	must(h.Manage().StopService(t.Context(), "deleted"))(t)
	must(0, h.Manage().DeleteService(t.Context(), "deleted", ""))(t)
	h.apply("emptied", "in: {type: relay}")
	awaitEnd("deleted")
	awaitEnd("emptied")

	h.Stop()
	must(0, os.Remove(filepath.Join(h.Project, "services", "vanished.yaml")))(t)
	must(0, os.WriteFile(filepath.Join(h.Project, "services", "main.yaml"), []byte(services("main", logsTopicT)["services/main.yaml"]), 0o644))(t)
	must(0, os.WriteFile(filepath.Join(h.Project, "services", "kept.yaml"), []byte("auto_start: false\ncapsules: {"+one+"}"), 0o644))(t)
	d := b.device("device")
	d.publish("old", "0")
	d.publish("t", "1")
	h = h.again()
	h.awaitLogged("seen", "1")
	moduletest.Eventually(t, "the old filter to be dropped", func() (dropped bool) {
		s.locked(func() { dropped = !filters["$share/g/old"] })
		return dropped
	})
	awaitEnd("vanished")
	if !b.device("plant-kept").hadSession {
		t.Error("a stopped service has lost its session")
	}
}

func TestACopiedProjectHasSessionsOfItsOwn(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	original := b.host(services("main", logsTopicT)).connected()
	original.Stop()
	options := original.options
	options.Project, options.Files = original.Project, nil
	b.device("device").publish("t", "1")

	copied := b.hostWith(options).connected()
	original = original.again().connected()
	b.publish("t", "2")
	copied.awaitLogged("seen", "2")
	original.awaitLogged("seen", "1", "2")
}

func TestAProjectWithoutAStateFolderKeepsItsSession(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	files := services("main", logsTopicT)
	files[".state"] = "a file, so that no folder can be made"
	h := b.host(files).connected()
	h.Stop()
	b.publish("t", "1")
	h.again().awaitLogged("seen", "1")
}

func TestATakeoverIsReported(t *testing.T) {
	t.Parallel()
	s := &shim{}
	b := mqttThrough(t, s)
	silent := b.host(services("main", logsTopicT), "client_id=plant").connected()
	b.device("plant-main")
	silent.awaitStatus("the id plant-main; give each host its own mqtt.client_id")
	silent.Stop()

	// Some brokers say why they end the connection.
	told := b.host(services("main", logsTopicT)).connected()
	in := told.Watch("main/in")
	s.locked(func() {
		for _, p := range s.pipes {
			send(p.client, &packets.Disconnect{ReasonCode: packets.DisconnectSessionTakenOver, Properties: &packets.Properties{}})
		}
	})
	told.WaitForLog("has taken over the session; give each host its own mqtt.client_id")
	wantInexactGap(t, in)
}

func TestASharedSubscriptionGetsAllAfterACrash(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(services("main", "in: {type: mqtt_in, topic: $share/g/x}\nseen: {type: logger, from: in}")).connected()
	h.Kill("mqtt")
	d := b.device("device")
	d.publish("x", numbers(0, 20)...)
	h.WaitForRecovery("mqtt")
	d.publish("x", numbers(20, 20)...)
	h.awaitLogged("seen", numbers(0, 40)...)
}

func TestMessagesWaitAtTheBrokerForASlowServiceAlone(t *testing.T) {
	t.Parallel()
	holdAService(t, func(h *host) { h.Restart("mqtt") })
}

// A stop waits long for a capsule that is frozen.
func TestSoakMessagesWaitAtTheBrokerThroughTheRestartOfASlowService(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	holdAService(t, func(h *host) { must(h.Manage().RestartService(t.Context(), "slow"))(t) })
}

func holdAService(t *testing.T, meanwhile func(*host)) {
	b := newBroker(t, "mqtt").start()
	files := services("quick", "in: {type: mqtt_in, topic: ping}", "slow", `
in: {type: mqtt_in, topic: big/+, format: text, with_topic: true}
payload: {type: transform, from: in, expression: input.payload}
out: {type: exec, command: cat, from: payload}
number: {type: transform, from: in, expression: "int(split(input.topic, '/')[1])"}
seen: {type: logger, from: number}`)
	flags := append(b.flags(), "--set", "exec.commands=cat=cat", "--health-timeout", "10m")
	h := b.hostWith(moduletest.Options{Files: files, Modules: []string{"mqtt", "exec"}, Args: flags}).connected()
	quick, d := h.Watch("quick/in"), b.device("device")
	holder := h.Module("exec").PID // While it is frozen, its capsule holds the source.
	must(0, syscall.Kill(holder, syscall.SIGSTOP))(t)
	defer func() { _ = syscall.Kill(holder, syscall.SIGCONT) }()

	const count = 200
	payload := strings.Repeat("x", 100_000) // In all, more than the module buffers.
	for n := range count {
		d.publish(fmt.Sprint("big/", n), payload)
	}
	d.publish("ping", "1")
	wantNext(t, quick, "1")
	meanwhile(h)
	if held := count - len(h.logged("seen")); held < count/2 {
		t.Errorf("only %d are held", held)
	}
	must(0, syscall.Kill(holder, syscall.SIGCONT))(t)
	for n := range count { // Each has its own time to come.
		moduletest.Eventually(t, fmt.Sprint("message ", n), func() bool { return len(h.logged("seen")) > n })
	}
	h.awaitLogged("seen", numbers(0, count)...)
}

func TestOverlappingFiltersOnBrokersOfOtherHabits(t *testing.T) {
	t.Parallel()
	// RabbitMQ sends one copy for the subscriptions of QoS 0, and one for all others.
	identifiers := map[byte]int{}
	byClass := &shim{
		toBroker: func(_ *pipe, f *frame) bool {
			if subscribe := as[*packets.Subscribe](f); subscribe != nil {
				identifiers[subscribe.Subscriptions[0].QoS] = *subscribe.Properties.SubscriptionIdentifier
			}
			return true
		},
		toClient: func(p *pipe, f *frame) bool {
			m := as[*packets.Publish](f)
			if m != nil && *m.Properties.SubscriptionIdentifier == identifiers[2] {
				send(p.broker, &packets.Puback{PacketID: m.PacketID, Properties: &packets.Properties{}})
				return false
			}
			if m != nil && m.QoS == 1 {
				f.bytes = publishFor(m, identifiers[1], identifiers[2])
			}
			return true
		},
	}
	noIdentifiers := &shim{toClient: editConnack(func(p *packets.Properties) { p.SubIDAvailable = new(byte(0)) })}
	for name, s := range map[string]*shim{"a copy for each class": byClass, "no identifiers": noIdentifiers} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := mqttThrough(t, s)
			h := b.host(services("main", `
zero: {type: mqtt_in, topic: "a/#", qos: 0}
one: {type: mqtt_in, topic: a/+, qos: 1}
two: {type: mqtt_in, topic: a/x, qos: 2}`)).connected()
			watchers := []*moduletest.Watcher{h.Watch("main/zero"), h.Watch("main/one"), h.Watch("main/two")}
			b.device("device").publish("a/x", "1", "1", "2")
			for _, w := range watchers {
				wantNext(t, w, "1", "1", "2")
			}
		})
	}
}

// publishFor packs a short QoS 1 message with several subscription identifiers, which Paho cannot.
func publishFor(m *packets.Publish, identifiers ...int) []byte {
	var properties []byte
	for _, id := range identifiers {
		properties = binary.AppendUvarint(append(properties, packets.PropSubscriptionIdentifier), uint64(id))
	}
	body := slices.Concat([]byte{0, byte(len(m.Topic))}, []byte(m.Topic), binary.BigEndian.AppendUint16(nil, m.PacketID),
		[]byte{byte(len(properties))}, properties, m.Payload)
	return append([]byte{0x32, byte(len(body))}, body...)
}

func TestRetainedMessagesComeOnceAndAreMarked(t *testing.T) {
	t.Parallel()
	s := &shim{}
	b := mqttThrough(t, s)
	b.publish("t", "1", "-r")
	capsules := `
marked: {type: mqtt_in, topic: t, with_topic: true}
live: {type: mqtt_in, topic: t, retained: false}
marked_seen: {type: logger, from: marked}
live_seen: {type: logger, from: live}`
	h := b.host(services("main", capsules)).connected()
	marked, live := []string{`{"payload":1,"retained":true,"topic":"t"}`}, []string{}
	d := b.device("device")
	next := 2
	wantOnlyWhatIsLive := func() {
		t.Helper()
		h.connected()
		d.publish("t", strconv.Itoa(next))
		marked, live = append(marked, fmt.Sprintf(`{"payload":%d,"topic":"t"}`, next)), append(live, strconv.Itoa(next))
		h.awaitLogged("marked_seen", marked...)
		h.awaitLogged("live_seen", live...)
		next++
	}
	wantOnlyWhatIsLive()
	s.cut()
	h.awaitMetric("connects_total", 2)
	wantOnlyWhatIsLive()
	h.Restart("mqtt")
	wantOnlyWhatIsLive()

	h.apply("main", capsules+"\nnew: {type: mqtt_in, topic: t}\nnew_seen: {type: logger, from: new}")
	h.awaitLogged("new_seen", "1")
	wantOnlyWhatIsLive()

	h.Stop()
	h, marked, live = h.again(), nil, nil
	wantOnlyWhatIsLive()
}

func TestARefusedSubscriptionIsAFailureAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	refuse := true
	s := &shim{toBroker: func(p *pipe, f *frame) bool {
		subscribe := as[*packets.Subscribe](f)
		if subscribe == nil || !refuse {
			return true
		}
		send(p.client, &packets.Suback{PacketID: subscribe.PacketID, Reasons: []byte{packets.SubackNotauthorized}, Properties: &packets.Properties{}})
		return false
	}}
	b := mqttThrough(t, s)
	h := b.host(services("main", logsTopicT+"\nstate: {type: logger, from: in/connected}"))
	h.awaitFailures("main/in", 1, `refused the subscription to "t"`, "Not authorized")
	s.locked(func() { refuse = false })
	h.awaitLogged("state", "false", "true")
	b.publish("t", "1")
	h.awaitLogged("seen", "1")
}

func TestASubscriptionThatCostsTheConnectionLeavesTheOthersWorking(t *testing.T) {
	t.Parallel()
	s := &shim{toBroker: func(p *pipe, f *frame) bool {
		subscribe := as[*packets.Subscribe](f)
		forbidden := subscribe != nil && subscribe.Subscriptions[0].Topic == "forbidden"
		if forbidden {
			p.close()
		}
		return !forbidden
	}}
	b := mqttThrough(t, s)
	h := b.host(services("main", logsTopicT+"\nbad: {type: mqtt_in, topic: forbidden}\nstate: {type: logger, from: in/connected}"))
	h.awaitFailures("main/bad", 1, `"forbidden"`, "do its permissions allow this topic?")
	moduletest.Eventually(t, "the other subscription", func() bool { return slices.Contains(h.logged("state"), "true") })
	b.publish("t", "1")
	h.awaitLogged("seen", "1")
}

func TestAHugeMessageIsNeverSentToUs(t *testing.T) {
	t.Parallel()
	largest := 0
	s := &shim{toClient: func(_ *pipe, f *frame) bool {
		largest = max(largest, len(f.bytes))
		return true
	}}
	b := mqttThrough(t, s)
	in := b.host(services("main", logsTopicT)).connected().Watch("main/in")
	b.publish("t", strings.Repeat("1", 17<<20))
	b.publish("t", "2")
	wantNext(t, in, "2")
	s.locked(func() {
		if largest > 1000 {
			t.Errorf("the broker sent a packet of %d bytes", largest)
		}
	})
}
