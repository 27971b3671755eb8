package host_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestAStartFailureIsOneMessageThatNamesTheCause(t *testing.T) {
	t.Parallel()
	for flags, texts := range map[string][]string{
		"--colour":              {"--colour", "--help"},
		"stray":                 {"stray", "-p"},
		"-l loud":               {"loud", "trace, debug"},
		"-m 70000":              {"70000", "[ADDR:]PORT"},
		"-m ::1:80":             {"brackets"},
		"-o http://a.example":   {"-o", "-m"},
		"--health-timeout soon": {"--health-timeout", "soon"},
		"-m 0 --token-file=":    {"--token-file", "empty"},
		"-m 0.0.0.0:0":          {"--token-file", "--insecure-no-auth"},
		"-p nowhere":            {"nowhere"},
		"--config nowhere.json": {"nowhere.json"},

		"-m 0 --modules signal_feed":                       {"NOT_FOUND", "signal_feed", "http_server"},
		"-m 0 --modules signal_feed,http_server":           {"NOT_FOUND", "signal_feed", "--modules http_server,signal_feed"},
		"-m 0 --disable http_server":                       {"NOT_FOUND", "mgmt_http", "http_server"},
		"-m 0 --modules=":                                  {"NOT_FOUND", "http_server"},
		"-m 0 --module acme_one --module-dir /nowhere":     {"NOT_FOUND", "acme_one", "/nowhere/sig-acme-one", rig.Binary("sig-acme-one")},
		"-m 0 --module ./sig-gone":                         {"NOT_FOUND", "./sig-gone"},
		"-m 0 --modules http_server,signal_feed,mgmt_http": {"--modules http_server,mgmt_http,signal_feed"},
		"-m 0 --module signal_feed":                        {"signal_feed", "twice"},
		"--module long_poll":                               {"long_poll", "add -m PORT"},
		"--modules http_server":                            {"http_server", "-m"},
		"-m 0 --disable feed":                              {`"feed"`, "signal_feed"},

		"-m 0 --set signal_feed":                    {"MODULE.KEY=VALUE"},
		"-m 0 --set feed.max_connections=1":         {`"feed"`, "signal_feed"},
		"-m 0 --set signal_feed.max_conections=1":   {"max_conections", "max_connections", "stall_timeout"},
		"-m 0 --set signal_feed.max_connections=x":  {"signal_feed.max_connections", "whole number"},
		"-m 0 --set signal_feed.max_connections=0":  {"signal_feed.max_connections", "above 0"},
		"-m 0 --set signal_feed.ping_interval=30":   {"signal_feed.ping_interval", "30s"},
		"-m 0 --set signal_feed.retain=main/count*": {"main/count*", "SERVICE/INSTANCE/TERMINAL"},
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			wantFailure(t, append([]string{"-p", counter}, strings.Fields(flags)...), texts...)
		})
	}
}

func TestABusyPort(t *testing.T) {
	t.Parallel()
	first := moduletest.Start(t, moduletest.Options{Project: counter})
	address := strings.TrimPrefix(first.URL, "http://")
	wantFailure(t, []string{"-p", first.Project, "-m", address}, address, "in use", "-m")
}

func TestCheckReportsEveryProblem(t *testing.T) {
	t.Parallel()
	broken := moduletest.WriteProject(t, counter, map[string]string{
		"configurations/counter.cfg": `{"type":"ticker","attr_value":{"intervall_ms":5}}`,
		"services/other.cfg":         `{"execution":[{"name":"ehco"}]}`,
	})
	for _, mode := range []string{"--check", "-m0"} {
		wantFailure(t, []string{"-p", broken, mode}, "counter.cfg", "intervall_ms", "interval_ms", "other.cfg", "ehco")
	}
	if output, status := runToEnd(t, "-p", counter, "--check", "-m", "1"); status != 0 || !strings.Contains(output, "no problems") {
		t.Errorf("got the status %d and %q", status, output)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for flag, text := range map[string]string{"-h": "--module-dir DIR", "--version": "sighost "} {
		if output, status := runToEnd(t, flag); status != 0 || !strings.Contains(output, text) {
			t.Errorf("%s gave the status %d and %q", flag, status, output)
		}
	}
}

func modulesOf(t *testing.T, h *moduletest.Host) []string {
	t.Helper()
	return rig.Decode[manage.System](t, rig.Do(t, http.MethodGet, h.URL+"/system", "")).Modules
}

func TestModulesAreRegisteredInOrder(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--modules", "http_server,long_poll", "--module", rig.Binary("sig-mgmt-http")}})
	if got, want := modulesOf(t, h), []string{"http_server", "long_poll", "mgmt_http"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoAutoStartAndJSONLogs(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--no-auto-start", "--log-json", "-l", "debug"}})
	rig.WantText(t, rig.Do(t, http.MethodGet, h.URL+"/services/main", "").Body, `"state":"stopped"`)
	h.Stop()
	for line := range strings.Lines(h.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log holds %q", line)
		}
	}
}

func TestAConfigFileHoldsTheSameChoicesAndFlagsWin(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123"
	dir := moduletest.WriteProject(t, "", map[string]string{
		"tokens": token + " admin\n",
		"deploy.json": "\ufeff" + strings.ReplaceAll(`{"project": "unused", "listen": 1, "token_file": "tokens", "modules": [
			{"name": "http_server"}, {"name": "mgmt_http"},
			{"name": "signal_feed", "settings": {"max_connections": 1, "max_subscriptions": 1, "retain": ["main/*/*", "a/b/c"]}}]}`, "\n", "\r\n"),
	})
	h := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--config", filepath.Join(dir, "deploy.json"), "--set", "signal_feed.max_subscriptions=2"}})
	rig.Do(t, http.MethodGet, h.URL+"/system", "").Want(t, http.StatusUnauthorized)
	c := rawws.Dial(t, h.URL, "Authorization", "Bearer "+token)
	c.Subscribe("a", "main/echo", `"replay":0`)
	c.Subscribe("b", "main/echo")
	rawws.Dial(t, h.URL, "Authorization", "Bearer "+token).ExpectClose(1013)
}

func TestABrokenConfigFile(t *testing.T) {
	t.Parallel()
	for content, text := range map[string]string{
		``:                     "ends before",
		"{\n\"listen\": 1,\n}": "line 3",
		`{"lisen": "1"}`:       "lisen",
		`{"origins": "a"}`:     "origins",
		`{} {}`:                "more text",
		`{"modules": [{}]}`:    "modules[0]",
		`{"project": "gone"}`:  "/gone",
		`{"modules": [{"name": "a", "sha256": "12"}]}`: "sha256",
	} {
		dir := moduletest.WriteProject(t, "", map[string]string{"deploy.json": content})
		wantFailure(t, []string{"--config", filepath.Join(dir, "deploy.json")}, dir, text)
	}
}
