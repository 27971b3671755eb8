package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/ws"
)

// sighost is the product: the release binaries with the simulator as the source, or, for what the
// simulator cannot make, a host embedded in this binary with the same modules.
type sighost struct{}

func (sighost) start(s *stage, w workload) (source, string, error) {
	if w.Shape != ints || w.Terminals > 1 || w.Flow != "" {
		return startEmbedded(s, w)
	}
	var flags []string
	for module, settings := range moduleSettings(w, s.dir) {
		for key, setting := range settings {
			flags = append(flags, "--set", module+"."+key+"="+setting)
		}
	}
	return startSimulator(s, flags...)
}

// moduleSettings are all that differ from the defaults.
func moduleSettings(w workload, dir string) map[string]map[string]string {
	settings := map[string]map[string]string{"signal_feed": {"max_connections": strconv.Itoa(max(w.Clients, 8))}}
	if file := dir + "/" + certificateFile; w.TLS {
		settings["http_server"] = map[string]string{"tls_cert": file, "tls_key": file}
	}
	return settings
}

// startSighost runs the release binary on a project of the stage, and returns a client for it.
func startSighost(s *stage, project string, flags ...string) (*client.Client, string, error) {
	address, err := s.spawn(s.binary("sighost"), append([]string{"-p", s.path(project), "-m", "0"}, flags...)...).address()
	if err != nil {
		return nil, "", err
	}
	c, err := client.New(address, client.Options{TLS: s.trust})
	if err == nil {
		s.onClose(c.Close)
	}
	return c, address, err
}

// watchedRef is the terminal that clients subscribe to: that of the project's last instance.
func watchedRef(w workload, index int) terminal.Ref {
	steps := flowSteps(w)
	last := steps[len(steps)-1]
	return terminal.Ref{Service: serviceName, Instance: last.name, Terminal: cmp.Or(last.output, outputName(index))}
}

func (sighost) greet(w workload, client int) greeting {
	g := greeting{path: "/feed", opcode: ws.OpText}
	for i, index := range w.watched(client) {
		ref := watchedRef(w, index)
		g.messages = append(g.messages, fmt.Sprintf(`{"op":"subscribe","id":"%x","service":%q,"instance":%q,"terminal":%q,"dir":"out"}`,
			i, ref.Service, ref.Instance, ref.Terminal))
		g.confirmations++
	}
	return g
}

func (sighost) parse(v *viewer, data []byte, whole bool) int {
	const signal = `{"op":"signal"`
	switch {
	case !whole:
		return 0
	case len(data) > len(signal) && string(data[:len(signal)]) == signal:
		v.deliver(data)
	case bytes.HasPrefix(data, []byte(`{"op":"dropped"`)):
		v.dropped += lastNumber(data)
	case bytes.HasPrefix(data, []byte(`{"op":"subscribed"`)):
		v.confirmed++
	default:
		v.refused(data)
	}
	return len(data)
}

// simulator is the built-in source, driven over the management API.
type simulator struct {
	*stage
	client *client.Client
}

func startSimulator(s *stage, flags ...string) (source, string, error) {
	idle := step{name: sourceName, kind: "simulator", properties: properties{"end": math.MaxInt64, "interval_ms": 1}}
	if err := s.write(serviceFiles("project", serviceName, idle)); err != nil {
		return nil, "", err
	}
	c, address, err := startSighost(s, "project", append(flags, "--no-auto-start")...)
	return simulator{s, c}, address, err
}

func (s simulator) emit(o order, begin func()) (int64, error) {
	patch := properties{"attr_value": properties{"count": min(o.count, 1e9), "interval_ms": max(o.interval.Milliseconds(), 1)}}
	if _, err := s.client.Manage().PatchConfiguration(s.ctx, sourceName, []byte(asJSON(patch)), ""); err != nil {
		return 0, err
	}
	begin()
	if _, err := s.client.Manage().StartService(s.ctx, serviceName); err != nil {
		return 0, err
	}
	s.sleep(o.length)
	if _, err := s.client.Manage().StopService(s.ctx, serviceName); err != nil {
		return 0, err
	}
	total, err := scrape(s.stage, s.client.URL(), "sighost_service_signals_total")
	return int64(total), err
}

// scrape returns the first figure of a name from a host's /metrics.
func scrape(s *stage, url, name string) (float64, error) {
	fetcher := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: s.trust, DisableKeepAlives: true}}
	response, err := fetcher.Get(url + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var page strings.Builder
	if _, err := io.Copy(&page, response.Body); err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(page.String())
	if match == nil {
		return 0, fmt.Errorf("/metrics (%s) has no %s", response.Status, name)
	}
	return strconv.ParseFloat(match[1], 64)
}
