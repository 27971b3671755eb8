package deploy_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestTheFeedGoesOffAndOnAndAModuleIsAddedWhileLongPollsGoOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"project/services/clock.yaml": "capsules:\n  tick: {type: ticker, interval: 50ms}\n"})
	h := s.start(moduletest.Options{Modules: []string{"long_poll"}})
	before := pids(t, h)

	ctx, cancel := context.WithTimeout(t.Context(), 4*moduletest.Patience)
	defer cancel()
	poll, err := h.Client().Subscribe(ctx, terminal.Ref{Service: "clock", Instance: "tick", Terminal: "count"}, client.SubscribeOptions{LongPoll: true})
	must(t, err)
	defer poll.Close()
	ticks, failure := make(chan int64, 1<<16), make(chan error, 1)
	go func() {
		defer close(ticks)
		for event, err := range poll.All(ctx) {
			if err == nil && event.Gap != client.NoGap {
				err = errors.New("a gap: " + event.Gap.String())
			}
			if err != nil {
				failure <- err
				return
			}
			count, _ := event.Value.AsInt()
			ticks <- count
		}
	}()
	last := <-ticks
	wantPolling := func() {
		t.Helper()
		for range len(ticks) + 2 {
			count, open := <-ticks
			if !open {
				t.Fatalf("the poll ended: %v", <-failure)
			}
			wantEqual(t, "the next tick", count, last+1)
			last = count
		}
	}

	viewer := rawws.Dial(t, h.URL)
	s.write("sighost.json", `{"disable": ["signal_feed"]}`)
	wantEqual(t, "a dry run", apply(t, h, true), "removed module signal_feed\n")
	viewer.Subscribe("a", "main/entry")
	rig.WantText(t, s.sigctl(0, "apply"), "removed module signal_feed")
	viewer.ExpectClose(1001)
	wantEqual(t, "/feed", rawws.Upgrade(t, h.URL+"/feed", nil).Status, http.StatusNotFound)
	wantPolling()

	s.write("sighost.json", `{}`)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	rig.WantText(t, s.sigctl(0, "apply"), "added module signal_feed", "added module acme")
	h.Watch("clock/tick/count").Next()
	wantEqual(t, "the new route", h.Get("/acme/hello"), "hello from 0")
	wantPolling()

	wantEqual(t, "a further apply", apply(t, h, false), "")
	after := pids(t, h)
	for _, name := range []string{"http_server", "mgmt_http", "console", "long_poll"} {
		wantEqual(t, "the process of "+name, after[name], before[name])
	}
}

func TestAnInvalidApplyChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	h := s.start(moduletest.Options{})
	before, out := pids(t, h), h.Watch("main/entry")
	const valid = `{"disable": ["console"]}`
	for _, c := range []struct{ file, text, reason string }{
		{"sighost.json", `{"disable": ["console"]`, "sighost.json"},
		{"sighost.json", `{"disable": ["console"], "state_dir": "elsewhere"}`, "needs a new process"},
		{"sighost.json", `{"disable": ["http_server"]}`, "NOT_FOUND"},
		{"modules.d/x.json", `{"name": "absent"}`, "sig-absent"},
		{"modules.d/x.json", `{"name": "long_poll", "settings": {"colour": 1}}`, "colour"},
		{"modules.d/x.json", `{"name": "long_poll", "role": "root"}`, "x.json"},
		{"modules.d/x.json", `{"name": "long_poll", "max_memory": 256}`, "256MiB"},
		{"modules.d/x.json", `{"name": "long_poll", "allow_paths": ["a"]}`, `"sandbox": true`},
		{"project/services/main.yaml", "capsules:\n  entry: {type: rely}\n", "rely"},
	} {
		s.write("sighost.json", valid)
		s.write("modules.d/x.json", `{"name": "long_poll"}`)
		s.write("project/services/main.yaml", "capsules:\n  other: {type: relay}\n")
		s.write(c.file, c.text)
		rig.Do(t, http.MethodPost, h.URL+"/system/apply", "").WantError(t, fault.InvalidConfig, c.reason)
	}

	// This one is found only once long_poll has been added, which is then taken back.
	s.write("project/services/main.yaml", "capsules:\n  other: {type: relay}\n")
	s.writeJSON("modules.d/y.json", map[string]any{"path": self, "settings": map[string]any{"greeting": "refuse"}})
	rig.Do(t, http.MethodPost, h.URL+"/system/apply", "").WantError(t, fault.InvalidConfig, "flux capacitor")

	if after := pids(t, h); !maps.Equal(before, after) {
		t.Errorf("%v became %v", before, after)
	}
	h.Inject("main/entry", value.Int(1))
	out.Expect(value.Int(1))
}

func TestATokenEndsEvenIfTheRestIsInvalid(t *testing.T) {
	t.Parallel()
	const config, admin = `{"token_file": "tokens"}`, adminToken + " admin\n"
	s := newSite(t, map[string]string{"sighost.json": config, "tokens": admin + readToken + " read\n"})
	h := s.start(moduletest.Options{Token: adminToken})
	post := func(path string) rig.Response {
		return rig.Do(t, http.MethodPost, h.URL+path, "", "Authorization", "Bearer "+adminToken)
	}
	viewer := rawws.Dial(t, h.URL, "Authorization", "Bearer "+readToken)

	s.write("tokens", admin+"short read\n")
	post("/system/apply?dry_run=true").WantError(t, fault.InvalidConfig, "line 2")
	s.write("tokens", admin)
	wantEqual(t, "a dry run", apply(t, h, true), "changed file token_file\n")
	viewer.Subscribe("a", "main/entry")

	s.write("sighost.json", "{")
	post("/system/apply").WantError(t, fault.InvalidConfig, "sighost.json")
	viewer.ExpectDrop()

	// A new token file needs a new process of the server, which the answer has to pass first.
	s.write("sighost.json", `{"token_file": "others"}`)
	s.write("others", admin+readToken+" read\n")
	wantEqual(t, "changes", apply(t, h, false), "reconfigured module http_server: token_file; after this answer\n")
	h.WaitForRecovery("http_server")
	rawws.Dial(t, h.URL, "Authorization", "Bearer "+readToken).Subscribe("a", "main/entry")
}

func TestSignalsReadTheConfigFileAndTheParameters(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"sighost.json": `{"params": "site.yaml"}`, "site.yaml": "factor: 2\n", "project/params.yaml": "factor: 1\n",
		"project/services/main.yaml": "capsules:\n  scale: {type: transform, expression: input * params.factor}\n",
	})
	h := s.start(moduletest.Options{})
	out := h.Watch("main/scale")
	h.Inject("main/scale", value.Int(1))
	out.Expect(value.Int(2))

	s.write("site.yaml", "factor: 3\n")
	s.write("sighost.json", `{"params": "site.yaml", "log_level": "debug", "disable": ["console"]}`)
	h.Signal(syscall.SIGUSR1)
	h.WaitForLog("apply done")
	rig.WantText(t, h.Log(), "removed module console", "changed instance main/scale")
	h.Inject("main/scale", value.Int(1))
	out.Expect(value.Int(3))
	h.WaitForLog("operation=inject")

	s.write("other.yaml", "factor: 4\n")
	s.write("sighost.json", `{"params": "other.yaml"}`)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("runtime restarted")
	wantEqual(t, "modules", len(pids(t, h)), 5)
	out = h.Watch("main/scale")
	wantEqual(t, "the added module", h.Get("/acme/hello"), "hello from 0")
	h.Inject("main/scale", value.Int(1))
	out.Expect(value.Int(4))
}

func TestACleanStopLosesNothingOnTheWayToTheHistory(t *testing.T) {
	t.Parallel()
	const count = 50_000
	s := newSite(t, nil)
	options := moduletest.Options{Modules: []string{"history"}}
	h := s.start(options)
	values := make([]value.Value, count)
	for i := range values {
		values[i] = value.Int(int64(i))
	}
	h.Inject("main/entry", values...)
	h.Stop()
	recorded := s.start(options).Get("/history/main/entry?from=-1h&limit=1000000")
	wantEqual(t, "recorded signals", strings.Count(recorded, `"value":`), count)
}
