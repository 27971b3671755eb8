package brokers_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/integration/internal/rig"
)

// connectVersionAt is the place of the protocol level in a short CONNECT.
const connectVersionAt = 8

// script returns the command that runs one of this folder's JavaScript files.
func script(t *testing.T, file string, args ...string) []string {
	t.Helper()
	node := rig.Tool(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		rig.Missing(t, "integration/brokers/node_modules (make node-packages)")
	}
	return append([]string{node, file}, args...)
}

// newOldBroker prepares one that speaks only MQTT 3.1.1: aedes, or nats-server.
func newOldBroker(t *testing.T, name string) *broker {
	t.Helper()
	b := &broker{t: t, module: "mqtt", address: rig.FreeAddress(t)}
	b.url = "mqtt://" + b.address
	if name == "aedes" {
		b.command = script(t, "aedes.js", b.port())
	} else {
		config := fmt.Sprintf("server_name: plant\nlisten: 127.0.0.1:-1\njetstream {store_dir: %q}\nmqtt {listen: %q}\n", t.TempDir(), b.address)
		b.command = []string{rig.Tool(t, "nats-server"), "-c", writeFile(t, "broker.conf", config)}
	}
	t.Cleanup(b.kill)
	return b
}

// on311 runs a test with each broker, and the settings that make the module speak 3.1.1 to it.
func on311(t *testing.T, test func(b *broker, settings ...string)) {
	t.Parallel()
	rig.Together(t, map[string]func(*testing.T){
		"mosquitto":   func(t *testing.T) { test(newBroker(t, "mqtt").start(), "version=3.1.1") },
		"nats-server": func(t *testing.T) { test(newOldBroker(t, "nats-server").start()) },
		"aedes":       func(t *testing.T) { test(newOldBroker(t, "aedes").start()) },
	})
}

func TestMQTT311KeepsSessionsAndRoutesEachMessageOnce(t *testing.T) {
	on311(t, func(b *broker, settings ...string) {
		b.publish("site/b/level", "0", "-r")
		h := b.host(services("main", `
all: {type: mqtt_in, topic: "site/+/+"}
some: {type: mqtt_in, topic: site/b/level, retained: false}
out: {type: mqtt_out, topic: "site/${levels(if(input < 100, 'a/level', 'b/level'))}"}
all_seen: {type: logger, from: all}
some_seen: {type: logger, from: some}`), append(settings, "status_topic=hosts/plant")...).awaitStatus("; MQTT 3.1.1")
		b.wantRetained("hosts/plant", "online")
		h.awaitLogged("all_seen", "0")
		h.send("main/out", numbers(1, 199)...)
		h.awaitLogged("all_seen", numbers(0, 200)...)
		h.awaitLogged("some_seen", numbers(100, 100)...)

		h.Stop()
		b.wantRetained("hosts/plant", "offline")
		b.publishLines("site/b/level", numbers(200, 100))
		h = h.again()
		h.awaitLogged("some_seen", numbers(200, 100)...)
		b.publish("site/a/level", "300")
		h.awaitLogged("all_seen", numbers(200, 101)...) // The retained message has not come again.
	})
}

func TestMQTT5IsNotGivenUpIfItIsAskedFor(t *testing.T) {
	t.Parallel()
	newOldBroker(t, "nats-server").start().host(services("main", logsTopicT), "version=5").awaitStatus("does not speak this version of MQTT; see mqtt.version")
}

func TestABrokerThatClosesAtMQTT5IsSpokenToIn311(t *testing.T) {
	t.Parallel()
	b := mqttThrough(t, &shim{toBroker: func(p *pipe, f *frame) bool {
		refused := f.kind() == packets.CONNECT && f.bytes[connectVersionAt] == 5
		if refused {
			p.close()
		}
		return !refused
	}})
	h := b.host(services("main", logsTopicT)).awaitStatus("; MQTT 3.1.1")
	b.publish("t", "1")
	h.awaitLogged("seen", "1")
}
