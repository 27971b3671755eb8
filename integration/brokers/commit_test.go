package brokers_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// totals has two instances with filters that overlap, and the sum of what each has had.
const totals = `
wide: {type: mqtt_in, topic: plant/+, qos: 2}
narrow: {type: mqtt_in, topic: plant/count, qos: 2}
wide_total: {type: accumulate, from: wide, initial: 0, update: state + input}
narrow_total: {type: accumulate, from: narrow, initial: 0, update: state + input}`

// crash kills the host, and starts another.
func (h *host) crash() *host {
	h.t.Helper()
	h.Signal(syscall.SIGKILL)
	h.Wait()
	return h.again()
}

func (h *host) total(instance string) int {
	h.t.Helper()
	text := must(h.Manage().InstanceState(h.t.Context(), "main", instance, ""))(h.t).State
	total, _ := strconv.Atoi(string(text)) // There is none at first.
	return total
}

// awaitTotals waits until both have got that far, and checks that they are no further.
func (h *host) awaitTotals(want int) {
	h.t.Helper()
	for _, instance := range []string{"wide_total", "narrow_total"} {
		moduletest.Eventually(h.t, fmt.Sprint(instance, " to be ", want), func() bool { return h.total(instance) >= want })
		if got := h.total(instance); got != want {
			h.t.Fatalf("%s is %d, want %d", instance, got, want)
		}
	}
}

// last is sent last, and is so large that no repeat of the others can pass for it.
const last = 1_000_000_000

func TestWhatWasCommittedButNotAcknowledgedCountsOnce(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for _, version := range []string{"5", "3.1.1"} {
		for _, qos := range []string{"1", "2"} {
			tests[fmt.Sprintf("MQTT %s, QoS %s", version, qos)] = func(t *testing.T) { countThroughLostAcks(t, version, qos) }
		}
	}
	rig.Together(t, tests)
}

func countThroughLostAcks(t *testing.T, version, qos string) {
	swallow, swallowed := true, 0
	s := &shim{toBroker: func(_ *pipe, f *frame) bool {
		isAck := f.kind() == packets.PUBACK || f.kind() == packets.PUBREC
		if isAck && swallow {
			swallowed++
		}
		return !isAck || !swallow
	}}
	awaitAcks := func(messages int) {
		t.Helper()
		copies := map[string]int{"5": 2, "3.1.1": 1}[version]
		moduletest.Eventually(t, "the acknowledgements", func() (all bool) {
			s.locked(func() { all = swallowed >= messages*copies })
			return all
		})
		s.locked(func() { swallowed = 0 })
	}
	b := mqttThrough(t, s)
	h := b.host(services("main", totals), "version="+version).connected()
	equal := slices.Repeat([]string{"1"}, 8)
	b.publishLines("plant/count", equal, "-q", qos)
	awaitAcks(len(equal))

	h.Kill("mqtt")
	awaitAcks(len(equal))
	h.Signal(syscall.SIGKILL)
	h.Wait()
	s.cut()
	s.locked(func() { swallow = false })
	b.publishLines("plant/count", append(equal, strconv.Itoa(last)), "-q", qos)
	h.again().awaitTotals(2*len(equal) + last)
}

func countThroughKills(t *testing.T, b *broker, kills int, settings ...string) {
	h := b.host(services("main", totals), append(settings, "broker_queue=0")...).connected()
	random, sent := rand.New(rand.NewPCG(22, 1)), 0
	for kill := range kills {
		done := make(chan struct{})
		go func() {
			defer close(done)
			b.publishLines("plant/count", slices.Repeat([]string{"1"}, 400))
		}()
		goal := sent + random.IntN(300)
		moduletest.Eventually(t, "a part of the messages", func() bool { return h.total("narrow_total") > goal })
		if kill%2 == 0 {
			h = h.crash()
		} else {
			h.Kill("mqtt")
			h.WaitForRecovery("mqtt")
		}
		<-done
		sent += 400
	}
	b.publish("plant/count", strconv.Itoa(last))
	h.awaitTotals(sent + last)
}

func TestEqualMessagesCountOnceThroughKills(t *testing.T) {
	t.Parallel()
	rig.Together(t, map[string]func(*testing.T){
		"MQTT 5":     func(t *testing.T) { countThroughKills(t, newBroker(t, "mqtt").start(), 4) },
		"MQTT 3.1.1": func(t *testing.T) { countThroughKills(t, newBroker(t, "mqtt").start(), 4, "version=3.1.1") },
	})
}

func TestSoakEqualMessagesCountOnceThroughKills(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	countThroughKills(t, newBroker(t, "mqtt").start(), 100)
}

// The record, the subscriptions and their identifiers are those that the first release made.
func TestASessionOfTheFirstReleaseGoesOn(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	earlier := paho.NewClient(paho.ClientConfig{Conn: must(net.Dial("tcp", b.address))(t)})
	must(earlier.Connect(t.Context(), &paho.Connect{ClientID: "plant-main", Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}}))(t)
	for filter, id := range map[string]int{"plant/+": 213983010, "plant/count": 220319795, "old": 257807593} {
		must(earlier.Subscribe(t.Context(), &paho.Subscribe{
			Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}, Properties: &paho.SubscribeProperties{SubscriptionIdentifier: &id},
		}))(t)
	}
	must(0, earlier.Disconnect(&paho.Disconnect{}))(t)
	b.publishLines("plant/count", []string{"1", "1", "1", strconv.Itoa(last)})

	filters := map[string]bool{"old": true}
	s := filtersSeenBy(filters)
	files := services("main", totals)
	files[".state/modules/mqtt/main.json"] = `{"version":1,"client_id":"plant-main","filters":["old","plant/+","plant/count"]}`
	b.through(s).host(files, "client_id=plant").awaitTotals(3 + last)
	moduletest.Eventually(t, "the old filter to be dropped", func() (dropped bool) {
		s.locked(func() { dropped = !filters["old"] })
		return dropped
	})
}

func TestAStaleSetpointIsNeverPublished(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, outage := range map[string]func(h *host, link *shim, meanwhile func()) *host{
		"host": func(h *host, _ *shim, meanwhile func()) *host {
			h.Stop()
			meanwhile()
			return h.again()
		},
		"module": func(h *host, _ *shim, meanwhile func()) *host {
			must(h.Manage().StopModule(h.t.Context(), "mqtt"))(h.t)
			meanwhile()
			must(h.Manage().StartModule(h.t.Context(), "mqtt"))(h.t)
			return h
		},
		"service": func(h *host, _ *shim, meanwhile func()) *host {
			must(h.Manage().StopService(h.t.Context(), "main"))(h.t)
			meanwhile()
			must(h.Manage().StartService(h.t.Context(), "main"))(h.t)
			return h
		},
		"link": func(h *host, link *shim, meanwhile func()) *host {
			link.locked(func() { link.closed = true })
			link.cut()
			h.awaitStatus("not connected")
			meanwhile()
			link.locked(func() { link.closed = false })
			return h
		},
	} {
		tests[name] = func(t *testing.T) { refuseStaleSetpoints(t, outage) }
	}
	rig.Together(t, tests)
}

func refuseStaleSetpoints(t *testing.T, outage func(h *host, link *shim, meanwhile func()) *host) {
	const expire = 3 * time.Second
	link := &shim{}
	b := mqttThrough(t, link)
	b.publish("wanted", "1", "-r")
	written := b.device("plc").subscribe("written")
	h := b.host(services("main", fmt.Sprintf(`
wanted: {type: mqtt_in, topic: wanted}
write: {type: mqtt_out, from: wanted, topic: written, expire: %v}`, expire))).connected()
	h.awaitFailures("main/write", 1, "expire") // Nobody knows how old a retained message is.
	b.publish("wanted", "2")
	written.want("written 2")
	h.awaitMetric("published_total", 1)

	h = outage(h, link, func() {
		time.Sleep(expire)
		b.publish("wanted", "3") // It is new, but may be as old as the outage.
	})
	moduletest.Eventually(t, "the setpoint to expire", func() bool {
		write := h.node("main/write")
		return write.Failed > 0 && strings.Contains(write.LastFailure.Reason, "and expire is 3s")
	})
	moduletest.Eventually(t, "a setpoint after the backlog to be written", func() bool {
		b.publish("wanted", "4")
		return len(written.received()) > 1
	})
	if got := written.received()[1]; got != "written 4" {
		t.Errorf("got %q", got)
	}
}

func TestABacklogAsLongAsTheBrokersQueueEndsInAGap(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for _, version := range []string{"5", "3.1.1"} {
		tests["MQTT "+version] = func(t *testing.T) {
			b := newBroker(t, "mqtt", "max_queued_messages 1000").start()
			h := b.host(services("main", "in: {type: mqtt_in, topic: t}"), "version="+version).connected()
			in := h.Watch("main/in")
			waitAtTheBroker := func(count int) {
				must(h.Manage().StopModule(t.Context(), "mqtt"))(t)
				b.publishLines("t", numbers(0, count))
				must(h.Manage().StartModule(t.Context(), "mqtt"))(t)
			}
			waitAtTheBroker(950)
			wantNext(t, in, numbers(0, 950)...)
			waitAtTheBroker(3000)
			wantNext(t, in, numbers(0, 1000)...)
			wantInexactGap(t, in)
			h.WaitForLog("max_queued_messages")
		}
	}
	rig.Together(t, tests)
}
