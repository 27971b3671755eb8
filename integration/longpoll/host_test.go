package longpoll_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	indexHeader     = "x-opencmw-long-polling-idx"
	lastIndexHeader = "x-opencmw-long-polling-last-idx"
	epochHeader     = "x-sig-long-polling-epoch"
)

// host runs the service main with the relays a to f, so that tests which share it have one each.
type host struct {
	*moduletest.Host
	auth []string // an admin's header, if there are tokens
}

func options(settings ...string) moduletest.Options {
	o := moduletest.Options{Args: []string{"--modules", "http_server,mgmt_http,long_poll"}, Files: map[string]string{}}
	var instances []string
	for _, name := range strings.Split("abcdef", "") {
		o.Files["configurations/"+name+".cfg"] = `{"type":"relay"}`
		instances = append(instances, `{"name":"`+name+`"}`)
	}
	o.Files["services/main.cfg"] = `{"auto_start":true,"execution":[` + strings.Join(instances, ",") + `]}`
	for _, setting := range settings {
		o.Args = append(o.Args, "--set", "long_poll."+setting)
	}
	return o
}

func start(t *testing.T, settings ...string) host {
	t.Helper()
	return host{Host: moduletest.Start(t, options(settings...))}
}

// metric returns a module's figure, such as long_poll_held.
func (h host) metric(name string) int { return int(h.Metric("sighost_" + name)) }

func (h host) awaitMetric(t *testing.T, name string, want int) {
	t.Helper()
	moduletest.Eventually(t, fmt.Sprint(name, " to be ", want), func() bool { return h.metric(name) == want })
}

// topic is a relay's input, as polled at base.
type topic struct {
	t        *testing.T
	host     host
	base     string
	instance string
}

type state struct {
	First, Last              *int64
	Next, Capacity, Epoch, T int64
}

type message struct {
	Idx, T int64
	Type   string
	Value  int64
}

// open makes the topic's first request, and returns it with its epoch.
func (h host) open(t *testing.T, instance string) (topic, int64) {
	t.Helper()
	p := topic{t, h, h.URL, instance}
	return p, p.state().Epoch
}

// via returns the topic as a proxy serves it.
func (p topic) via(proxy string) topic {
	p.base = proxy
	return p
}

func (p topic) path() string { return "/signals/main/" + p.instance + "/__default_terminal_value" }

func (p topic) url(index any) string { return fmt.Sprint(p.base, p.path(), "?LongPollingIdx=", index) }

func (p topic) get(index any) rig.Response {
	p.t.Helper()
	return rig.Do(p.t, "GET", p.url(index), "", p.host.auth...)
}

func (p topic) state() state {
	p.t.Helper()
	return rig.Decode[state](p.t, p.get("State").Want(p.t, 200))
}

func (p topic) inject(lines string) {
	p.t.Helper()
	rig.Do(p.t, "POST", p.host.URL+"/services/main/instances/"+p.instance+"/inputs/__default_terminal_value", lines,
		append([]string{"Content-Type", "application/x-ndjson"}, p.host.auth...)...).Want(p.t, 202)
}

// publish sends count signals, and waits for them. The value of each is its index less the epoch.
func (p topic) publish(count int64) {
	p.t.Helper()
	direct := p.via(p.host.URL)
	before := direct.state()
	var lines strings.Builder
	for n := range count {
		fmt.Fprintln(&lines, before.Next-before.Epoch+n)
	}
	p.inject(lines.String())
	moduletest.Eventually(p.t, "the signals to be buffered", func() bool { return direct.state().Next == before.Next+count })
}

func (p topic) wantRedirect(from any, to int64) {
	p.t.Helper()
	wantHeaders(p.t, p.get(from).Want(p.t, 302),
		"Location", fmt.Sprint("__default_terminal_value?LongPollingIdx=", to), "Cache-Control", "no-store", indexHeader, "")
}

// hold sends count polls at once. Each answer is sent on the channel, with status 0 if there was none.
func (p topic) hold(client *http.Client, index int64, count int) <-chan rig.Response {
	answers := make(chan rig.Response, count)
	for range count {
		go func() { answers <- fetch(client, p.url(index)) }()
	}
	return answers
}

func fetch(client *http.Client, url string) rig.Response {
	response, err := client.Get(url)
	if err != nil {
		return rig.Response{Body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return rig.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// newClient speaks HTTP/1.1, or else only HTTP/2 by prior knowledge. It follows redirects.
func newClient(t *testing.T, http2 bool) *http.Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 100, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!http2)
	if transport.Protocols.SetUnencryptedHTTP2(http2); http2 {
		transport.MaxConnsPerHost = 1
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: 2 * moduletest.Patience}
}

// wantHeaders takes names and values in turn. An empty value stands for no header.
func wantHeaders(t *testing.T, r rig.Response, headers ...any) {
	t.Helper()
	for i := 0; i < len(headers); i += 2 {
		if got, want := r.Header.Get(headers[i].(string)), fmt.Sprint(headers[i+1]); got != want {
			t.Errorf("%s is %q, want %q", headers[i], got, want)
		}
	}
}

func wantValue(t *testing.T, r rig.Response, value int64) {
	t.Helper()
	if got := rig.Decode[message](t, r.Want(t, 200)); got.Value != value {
		t.Fatalf("got %s, want the value %d", r.Body, value)
	}
}
