package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

func TestMain(m *testing.M) { rig.Main(m) }

const out = `"dir":"out"`

// The service main has the relays a and b, and a feeds sink. The others are stopped: flood emits
// 0, 1, 2 … at 200,000 a second, and steady at 1,000.
var project = map[string]string{
	"configurations/a.cfg":    `{"type":"relay"}`,
	"configurations/b.cfg":    `{"type":"relay"}`,
	"configurations/sink.cfg": `{"type":"filter","attr_value":{"condition":"true"}}`,
	"configurations/fast.cfg": `{"type":"simulator","attr_value":{"end":4000000000,"interval_ms":5,"count":1000}}`,
	"configurations/slow.cfg": `{"type":"simulator","attr_value":{"end":4000000000,"interval_ms":2,"count":2}}`,
	"services/main.cfg": `{"auto_start":true,"execution":[
		{"name":"a","receivers":{"__default_terminal_value":[{"name":"sink"}]}},{"name":"b"},{"name":"sink"}]}`,
	"services/flood.cfg":  `{"execution":[{"name":"fast"}]}`,
	"services/steady.cfg": `{"execution":[{"name":"slow"}]}`,
}

type host struct {
	*moduletest.Host
	t *testing.T
}

// start runs the project, with the feed's settings given as KEY=VALUE.
func start(t *testing.T, settings ...string) host {
	t.Helper()
	var args []string
	for _, setting := range settings {
		args = append(args, "--set", "signal_feed."+setting)
	}
	return host{moduletest.Start(t, moduletest.Options{Files: project, Args: args}), t}
}

func (h host) dial() *rawws.Client {
	h.t.Helper()
	return rawws.Dial(h.t, h.URL)
}

// watch returns a new connection with the subscription "a" to an output.
func (h host) watch(path string, fields ...string) *rawws.Client {
	h.t.Helper()
	c := h.dial()
	c.Subscribe("a", path, append(fields, out)...)
	return c
}

func (h host) post(path string) {
	h.t.Helper()
	if r := rig.Do(h.t, http.MethodPost, h.URL+path, ""); r.Status/100 != 2 {
		h.t.Fatalf("POST %s: %d %s", path, r.Status, r.Body)
	}
}

// send injects JSON values at an instance of main.
func (h host) send(instance string, values ...string) {
	h.t.Helper()
	h.sendTo("main/"+instance, values...)
}

// sendTo injects JSON values at SERVICE/INSTANCE.
func (h host) sendTo(path string, values ...string) {
	h.t.Helper()
	service, instance, _ := strings.Cut(path, "/")
	url := h.URL + "/services/" + service + "/instances/" + instance + "/inputs/" + terminal.Default
	rig.Do(h.t, http.MethodPost, url, strings.Join(values, "\n"), "Content-Type", "application/x-ndjson").Want(h.t, http.StatusAccepted)
}

func (h host) waitForMetric(name string, want float64) {
	h.t.Helper()
	moduletest.Eventually(h.t, fmt.Sprint(name, " to be ", want), func() bool { return h.Metric(name) == want })
}

// fill sends far more through main/a than sockets and the feed hold, and returns how many signals that
// took once the feed has dealt with them all.
func (h host) fill() int64 {
	h.t.Helper()
	const rounds, each = 12, 20
	witness := h.watch("main/a")
	for range rounds {
		h.send("a", repeated(each, strconv.Quote(strings.Repeat("x", 60_000)))...)
		for range each {
			if frame := witness.Frame(); frame.First != rawws.Text || len(frame.Payload) < 60_000 {
				h.t.Fatalf("a client that keeps reading got %.100q", frame.Payload)
			}
		}
	}
	witness.Close()
	return rounds * each
}

func repeated(count int, text string) []string { return slices.Repeat([]string{text}, count) }

// numbers returns the ints from first up to end, which is left out.
func numbers(first, end int) (texts []string) {
	for n := first; n < end; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func expectValues(t *testing.T, c *rawws.Client, values ...string) (last rawws.Message) {
	t.Helper()
	for _, want := range values {
		if last = c.Next(); last.Op != "signal" || string(last.Value) != want {
			t.Fatalf("got %.300s, want the value %.300s", last.Text, want)
		}
	}
	return last
}

// expectNothing shows that no message is on its way, by a command whose reply would follow it.
func expectNothing(c *rawws.Client) {
	c.SendText(rawws.SubscribeCommand("probe", "main/b/nope"))
	c.Expect(`{"op":"error","id":"probe","error":"not_found"}`)
}

// tally follows a subscription to a source that counts up from 0.
type tally struct{ delivered, dropped int64 }

func (y *tally) add(t *testing.T, m rawws.Message) {
	t.Helper()
	switch {
	case m.Op == "dropped" && m.Count > 0:
		y.dropped += m.Count
	case m.Op == "signal" && m.Seq == y.delivered && string(m.Value) == strconv.FormatInt(y.total(), 10):
		y.delivered++
	default:
		t.Fatalf("after %d delivered and %d dropped came %s", y.delivered, y.dropped, m.Text)
	}
}

func (y *tally) total() int64 { return y.delivered + y.dropped }

func (y *tally) readUntil(t *testing.T, c *rawws.Client, total int64) {
	t.Helper()
	for y.total() < total {
		y.add(t, c.Next())
	}
}

// emitted returns how many signals a service has emitted.
func (h host) emitted(service string) int64 {
	h.t.Helper()
	return int64(h.Metric(`sighost_service_signals_total{service="` + service + `"}`))
}
