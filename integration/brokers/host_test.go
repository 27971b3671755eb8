package brokers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// host is a sighost with a broker's module.
type host struct {
	*moduletest.Host
	t       *testing.T
	module  string
	options moduletest.Options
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
	return &host{Host: moduletest.Start(b.t, options), t: b.t, module: b.module, options: options}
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

// services returns the files of services, from pairs of a name and the lines under "capsules:".
func services(namesAndCapsules ...string) map[string]string {
	files := map[string]string{}
	for pair := range slices.Chunk(namesAndCapsules, 2) {
		files["services/"+pair[0]+".yaml"] = "capsules:\n  " + strings.ReplaceAll(strings.TrimSpace(pair[1]), "\n", "\n  ") + "\n"
	}
	return files
}

// apply changes a running service on disk, and applies that.
func (h *host) apply(service, capsules string) {
	h.t.Helper()
	for name, text := range services(service, capsules) {
		must(0, os.WriteFile(filepath.Join(h.Project, name), []byte(text), 0o644))(h.t)
	}
	must(h.Manage().ApplyService(h.t.Context(), service, false))(h.t)
}

// again starts another host on the project folder of one that has ended.
func (h *host) again() *host {
	h.t.Helper()
	options := h.options
	options.Files, options.Args = nil, append(slices.Clone(options.Args), "-p", h.Project)
	next := &host{Host: moduletest.Start(h.t, options), t: h.t, module: h.module, options: h.options}
	next.Project = h.Project
	return next
}

func (h *host) node(path string) manage.Node {
	h.t.Helper()
	service, name, _ := strings.Cut(path, "/")
	nodes := must(h.Manage().Service(h.t.Context(), service))(h.t).Instances
	return nodes[slices.IndexFunc(nodes, func(n manage.Node) bool { return n.Name == name })]
}

// awaitFailures waits until an instance has had that many, and checks the last one's reason.
func (h *host) awaitFailures(path string, count int, texts ...string) {
	h.t.Helper()
	var node manage.Node
	moduletest.Eventually(h.t, fmt.Sprint(count, " failures of ", path), func() bool {
		node = h.node(path)
		return node.Failed >= uint64(count)
	})
	if node.Failed != uint64(count) {
		h.t.Fatalf("%s has %d failures, want %d: %+v", path, node.Failed, count, node.LastFailure)
	}
	rig.WantText(h.t, node.LastFailure.Reason, texts...)
}

// logged returns what the loggers of that name have written, as JSON, without gaps.
func (h *host) logged(instance string) (texts []string) {
	for line := range strings.Lines(h.Log()) {
		head, _, isSignal := strings.Cut(line, ": instance="+instance+" ")
		_, text, _ := strings.Cut(head, "sighost: ")
		if isSignal && text != "signals were lost here" {
			texts = append(texts, text)
		}
	}
	return texts
}

// awaitLogged waits until a logger has written that many signals, and checks that they are these.
func (h *host) awaitLogged(instance string, want ...string) {
	h.t.Helper()
	moduletest.Eventually(h.t, fmt.Sprint(len(want), " signals at ", instance), func() bool { return len(h.logged(instance)) >= len(want) })
	if got := h.logged(instance); !slices.Equal(got, want) {
		h.t.Fatalf("%s logged %.1000s, want %.1000s", instance, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantNext checks that these values come next, with no gap of any kind.
func wantNext(t *testing.T, w *moduletest.Watcher, texts ...string) {
	t.Helper()
	for i, want := range parse(t, texts...) {
		got := w.Next()
		if got.Gap != client.NoGap || got.Value != want {
			t.Fatalf("signal %d of %d is %.200s, want %.200s", i+1, len(texts), fmt.Sprintf("%+v", got), want)
		}
	}
}

func wantGap(t *testing.T, w *moduletest.Watcher, count uint64) {
	t.Helper()
	got := w.Next()
	if got.Gap != client.Lost || got.Count != count || got.Inexact {
		t.Fatalf("got %+v, want a gap of exactly %d", got, count)
	}
}

func wantInexactGap(t *testing.T, w *moduletest.Watcher) {
	t.Helper()
	got := w.Next()
	if got.Gap != client.Lost || !got.Inexact {
		t.Fatalf("got %+v, want an inexact gap", got)
	}
}
