package brokers_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// host is a sighost with a broker's module.
type host struct {
	*moduletest.Host
	t      *testing.T
	module string
}

// project returns the files of a service main of unwired instances, each "NAME TYPE PROPERTIES".
func project(instances ...string) map[string]string {
	files := map[string]string{}
	var execution []string
	for _, instance := range instances {
		parts := strings.SplitN(instance, " ", 3)
		files["configurations/"+parts[0]+".cfg"] = fmt.Sprintf(`{"type":%q,"attr_value":{%s}}`, parts[1], strings.Join(parts[2:], ""))
		execution = append(execution, fmt.Sprintf(`{"name":%q}`, parts[0]))
	}
	files["services/main.cfg"] = `{"auto_start":true,"execution":[` + strings.Join(execution, ",") + "]}"
	return files
}

func (b *broker) flags(settings ...string) []string {
	var args []string
	for _, setting := range append([]string{"url=" + b.url}, settings...) {
		args = append(args, "--set", b.module+"."+setting)
	}
	return args
}

func (b *broker) hostWith(options moduletest.Options) *host {
	b.t.Helper()
	return &host{Host: moduletest.Start(b.t, options), t: b.t, module: b.module}
}

// host starts a host for the broker, with further settings of its module.
func (b *broker) host(files map[string]string, settings ...string) *host {
	b.t.Helper()
	modules := []string{"--modules", "http_server,mgmt_http,signal_feed," + b.module}
	return b.hostWith(moduletest.Options{Files: files, Args: append(modules, b.flags(settings...)...)})
}

func must[T any](answer T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
}

func parse(t *testing.T, texts ...string) []value.Value {
	t.Helper()
	list := must(value.ParseJSONWith([]byte("["+strings.Join(texts, ",")+"]"), value.NullsAsNaN))(t)
	return slices.Collect(list.Items())
}

func (h *host) send(path string, texts ...string) {
	h.t.Helper()
	h.Inject(path, parse(h.t, texts...)...)
}

func (h *host) awaitStatus(text string) *host {
	h.t.Helper()
	moduletest.Eventually(h.t, "the status to hold "+text, func() bool { return strings.Contains(h.Module(h.module).Status, text) })
	return h
}

func (h *host) metric(name string) float64 {
	h.t.Helper()
	return h.Metric("sighost_" + h.module + "_" + name)
}

func (h *host) awaitMetric(name string, want float64) *host {
	h.t.Helper()
	moduletest.Eventually(h.t, fmt.Sprint(name, " to be ", want), func() bool { return h.metric(name) == want })
	return h
}

func (h *host) connected() *host { return h.awaitMetric("connected", 1) }

// numbers returns the JSON of from and the ints after it.
func numbers(from, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = strconv.Itoa(from + i)
	}
	return texts
}

func wantReason(t *testing.T, errors *moduletest.Watcher, texts ...string) {
	t.Helper()
	rig.WantText(t, errors.Next().Value.String(), texts...)
}
