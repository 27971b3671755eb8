package brokers_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/integration/internal/selfsigned"
)

func TestTheStatusTopicSaysWhetherTheHostIsThere(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	heard := b.device("watcher").subscribe("hosts/plant")
	h := b.host(services("main", logsTopicT), "status_topic=hosts/plant")
	heard.want("hosts/plant online")
	h = h.crash()
	heard.want("hosts/plant online", "hosts/plant offline", "hosts/plant online")
	b.wantRetained("hosts/plant", "online")
	h.Stop()
	b.wantRetained("hosts/plant", "offline")
}

func TestAShortSessionIsToldOf(t *testing.T) {
	t.Parallel()
	b := mqttThrough(t, &shim{toClient: editConnack(func(p *packets.Properties) { p.SessionExpiryInterval = new(uint32(3600)) })})
	const text = "the broker keeps a session for only 1h0m0s"
	b.host(services("main", logsTopicT)).awaitStatus(text).WaitForLog(text)
}

func TestRetainedMessagesThatTheBrokerHasLostArePublishedAgain(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(services("main", `out: {type: mqtt_out, topic: "alarms/${input.key}", retain: true}`)).connected()
	h.send("main/out", `{"key":"a","n":1}`, `{"key":"b","n":2}`, `{"key":"a","n":3}`)
	b.wantRetained("alarms/a", `"n":3`)
	h.awaitMetric("published_total", 3)
	b.kill()
	b.start().wantRetained("alarms/a", `"n":3`)
	b.wantRetained("alarms/b", `"n":2`)

	// A broker that has kept them gets none again.
	heard := b.listen()
	heard.await(2)
	h.Stop()
	h = h.again()
	h.send("main/out", `{"key":"b","n":4}`)
	if got := heard.await(3)[2]; got != `alarms/b {"key":"b","n":4}` {
		t.Errorf("got %s", got)
	}

	h.Stop()
	b.kill()
	b.start()
	h.again()
	b.wantRetained("alarms/a", `"n":3`)
	b.wantRetained("alarms/b", `"n":4`)
}

func TestAnApplyTakesUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	cert, key := selfsigned.New()
	trusted, trustedKey := writeFile(t, "cert.pem", cert), writeFile(t, "key.pem", key)
	b := newBroker(t, "mqtt", fmt.Sprintf("certfile %s\nkeyfile %s\ncafile %[1]s\nrequire_certificate true", trusted, trustedKey)).start()
	b.url = "mqtts://" + b.address
	oldCert, oldKey := selfsigned.New()
	certFile, keyFile := writeFile(t, "cert.pem", oldCert), writeFile(t, "key.pem", oldKey)
	h := b.host(services("main", logsTopicT), "ca_file="+trusted, "cert_file="+certFile, "key_file="+keyFile).awaitStatus("not connected")

	must(0, os.WriteFile(certFile, []byte(cert), 0o600))(t)
	must(0, os.WriteFile(keyFile, []byte(key), 0o600))(t)
	must(h.Manage().Apply(t.Context(), false))(t)
	h.connected()
}
