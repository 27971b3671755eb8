package host_test

import (
	"errors"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

var binaries = []string{rig.Binary("")}

// handlerType is a capsule type with one input and one output.
func handlerType(name string, handle func(out capsule.Output, v value.Value)) capsule.Type {
	return capsule.Type{
		Name: name, Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) { handle(ctx.Output(capsule.Default), v) }), nil
		},
	}
}

// embed returns a host with one service of one instance for each type, all under the type's name.
func embed(t *testing.T, types ...capsule.Type) *host.Host {
	files := map[string]string{}
	for _, typ := range types {
		files["configurations/"+typ.Name+".cfg"] = `{"type":"` + typ.Name + `"}`
		files["services/"+typ.Name+".cfg"] = `{"auto_start":true,"execution":[{"name":"` + typ.Name + `"}]}`
	}
	h := host.New(host.Config{
		Project: moduletest.WriteProject(t, "", files), Listen: "0", Modules: host.DefaultModules(), ModuleDirs: binaries, Capsules: types,
	})
	t.Cleanup(h.Stop)
	return h
}

func mustStart(t *testing.T, h *host.Host) (url string) {
	t.Helper()
	if err := h.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return "http://" + h.Addr().String()
}

func inject(t *testing.T, h *host.Host, name string, values ...value.Value) {
	t.Helper()
	if err := h.Manage().Inject(t.Context(), terminal.Ref{Service: name, Instance: name, Terminal: terminal.Default}, value.BatchOf(values...)); err != nil {
		t.Fatal(err)
	}
}

var pass = handlerType("pass", capsule.Output.Emit)

func TestAnEmbeddedHostStartsAndStopsAnyNumberOfTimes(t *testing.T) {
	t.Parallel()
	h := embed(t, pass)
	for range 3 {
		url := mustStart(t, h)
		if h.Start(t.Context()) == nil {
			t.Error("it started twice")
		}
		if err := h.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		c := rawws.Dial(t, url)
		c.Subscribe("a", "pass/pass", `"dir":"out"`)
		inject(t, h, "pass", value.Int(4))
		h.Stop()
		if m := c.Next(); string(m.Value) != "4" {
			t.Errorf("got %s", m.Text)
		}
		c.ExpectClose(1001)
		if _, err := h.Manage().Services(t.Context()); !errors.Is(err, fault.Unavailable) || h.Addr() != nil {
			t.Errorf("after the stop: %v, %v", err, h.Addr())
		}
	}
}

func TestAMissingNeedOrBinaryIsErrNotFound(t *testing.T) {
	t.Parallel()
	for _, modules := range [][]host.Module{{{Name: "signal_feed"}}, {{Name: "signal_feed"}, {Name: "http_server"}}, {{Name: "absent"}}} {
		h := host.New(host.Config{Project: counter, Listen: "0", Modules: modules, ModuleDirs: binaries})
		if err := h.Start(t.Context()); !errors.Is(err, host.ErrNotFound) {
			t.Errorf("%v gave %v", modules, err)
		}
	}
}

func TestAnEmbeddersErrorsNameFieldsAndNoFlags(t *testing.T) {
	t.Parallel()
	project := moduletest.WriteProject(t, counter, nil)
	brokers := moduletest.WriteProject(t, "", map[string]string{"services/main.yaml": "capsules:\n  in: {type: mqtt_in, topic: a}\n"})
	server := []host.Module{{Name: "http_server"}}
	for field, config := range map[string]host.Config{
		"Config.Project":         {},
		"Config.ModuleDirs":      {Project: project, Modules: server},
		"Config.Listen":          {Project: project, Modules: server, ModuleDirs: binaries},
		"Config.StateDir":        {Project: project, StateDir: os.DevNull},
		"mqtt in Config.Modules": {Project: brokers},
		"http_server.tls_key": {
			Project: project, Listen: "0", Modules: server, ModuleDirs: binaries, Settings: map[string]map[string]string{"http_server": {"tls_cert": "c"}},
		},
	} {
		err := host.New(config).Start(t.Context())
		if err == nil || !strings.Contains(err.Error(), field) || strings.Contains(err.Error(), " -") {
			t.Errorf("want an error that names %s and no flag, got %v", field, err)
		}
	}
}

func TestAnEmbedderAppliesItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	config := host.Config{Project: moduletest.WriteProject(t, counter, nil), Listen: "0", Modules: host.DefaultModules(), ModuleDirs: binaries}
	config.Reload = func() (host.Config, error) { return config, nil }
	h := host.New(config)
	defer h.Stop()
	url := mustStart(t, h)
	rig.Do(t, http.MethodPost, url+"/services/main/stop", "").Want(t, http.StatusOK)

	config.Disabled = []string{"mgmt_http"}
	changes, err := h.Apply(t.Context())
	if err != nil || len(changes) != 1 || changes[0].String() != "removed module mgmt_http" {
		t.Errorf("got %v, %v", changes, err)
	}
	rig.Do(t, http.MethodGet, url+"/services", "").WantError(t, fault.NotFound)

	config.Listen = "1"
	_, err = h.Apply(t.Context())
	if !errors.Is(err, fault.InvalidConfig) || !strings.Contains(err.Error(), "the address has changed") {
		t.Errorf("got %v", err)
	}
}

func TestValuesThatJSONCannotHoldStillGiveValidFrames(t *testing.T) {
	t.Parallel()
	h := embed(t, pass)
	c := rawws.Dial(t, mustStart(t, h))
	c.Subscribe("a", "pass/pass", `"dir":"out"`)
	inject(t, h, "pass",
		value.Double(math.NaN()),
		value.List(value.Double(math.Inf(1)), value.Map(map[string]value.Value{"k\xff": value.Double(math.Inf(-1))})),
		value.String("a\xc3"),
		value.Bytes([]byte{0xff, 0}),
		value.String(strings.Repeat("x", 5<<20)),
		value.Int(1))
	for _, want := range []string{"double null", "list [null,{\"k\ufffd\":null}]", "string \"a\ufffd\"", `bytes "/wA="`} {
		if m := c.Next(); m.Type+" "+string(m.Value) != want {
			t.Errorf("got %s, want %s", m.Text, want)
		}
	}
	c.Expect(`{"op":"dropped","id":"a","count":1}`)
	if m := c.Next(); string(m.Value) != "1" {
		t.Errorf("got %s", m.Text)
	}
}

func TestAPanicOrAStuckHandlerCostsOnlyItsOwnService(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	h := embed(t, pass,
		handlerType("panics", func(capsule.Output, value.Value) { panic("bad \xff byte") }),
		handlerType("stuck", func(capsule.Output, value.Value) {
			close(entered)
			<-release
		}))
	url := mustStart(t, h)
	inject(t, h, "panics", value.Int(1), value.Int(2))
	go func() {
		_ = h.Manage().Inject(t.Context(), terminal.Ref{Service: "stuck", Instance: "stuck", Terminal: terminal.Default}, value.BatchOf(value.Int(1)))
	}()
	<-entered

	var failed manage.Service
	moduletest.Eventually(t, "the failure to be settled", func() bool {
		failed = rig.Decode[manage.Service](t, rig.Do(t, http.MethodGet, url+"/services/panics", ""))
		return failed.Discarded == 1
	})
	if failed.State != manage.Failed || !strings.Contains(failed.Error, "bad \ufffd byte") {
		t.Errorf("got %+v", failed)
	}
	c := rawws.Dial(t, url)
	c.Subscribe("a", "pass/pass")
	inject(t, h, "pass", value.Int(1))
	h.Stop()
	if m := c.Next(); string(m.Value) != "1" {
		t.Errorf("got %s", m.Text)
	}
}
