// Package console_test drives the console in headless Chromium.
package console_test

import (
	"maps"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

var project = map[string]string{
	"configurations/plain.cfg": `{"type":"relay"}`,
	"configurations/kept.cfg":  `{"type":"relay"}`,
	"configurations/tick.cfg":  `{"type":"ticker","attr_value":{"interval_ms":100}}`,
	"configurations/wave.cfg":  `{"type":"waveform","attr_value":{"shape":"Square","amplitude":3}}`,
	"configurations/gate.cfg":  `{"type":"filter","attr_value":{"condition":"input > 1"}}`,
	"services/main.cfg":        `{"auto_start":true,"execution":[{"name":"plain"},{"name":"kept"},{"name":"tick"},{"name":"wave"},{"name":"gate"}]}`,
	"services/loop.cfg": `{"execution":[
		{"name":"plain","receivers":{"__default_terminal_value":[{"name":"kept"},{"name":"gate"}]}},
		{"name":"kept","receivers":{"__default_terminal_value":[{"name":"gate"},{"name":"kept"}]}},
		{"name":"gate","receivers":{"false":[{"name":"plain"}]}},
		{"name":"tick"}]}`,
}

func start(t *testing.T, args ...string) string {
	t.Helper()
	return moduletest.Start(t, moduletest.Options{Files: project, Args: args}).URL
}

func startGuarded(t *testing.T) string {
	t.Helper()
	dir := moduletest.WriteProject(t, "", map[string]string{"tokens": "admin-0123456789ab admin\nread-0123456789ab read main/tick/*\n"})
	return start(t, "--token-file", filepath.Join(dir, "tokens"))
}

// chromium returns the variable that names the browser.
func chromium(t *testing.T) string {
	t.Helper()
	rig.Node(t)
	return "CHROMIUM=" + rig.Tool(t, "chromium")
}

func TestFilesNeedNoToken(t *testing.T) {
	url := startGuarded(t)
	for _, path := range []string{"/", "/ui"} {
		if to := rig.Do(t, "GET", url+path, "").Want(t, http.StatusFound).Header.Get("Location"); to != "/ui/" {
			t.Errorf("%s leads to %q", path, to)
		}
	}
	for path, contentType := range map[string]string{"/ui/": "text/html", "/ui/worker.js": "text/javascript", "/ui/js/src/client.js": "text/javascript"} {
		header := rig.Do(t, "GET", url+path, "").Want(t, http.StatusOK).Header
		rig.WantText(t, header.Get("Content-Type"), contentType)
		rig.WantText(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
		rig.Do(t, "GET", url+path, "", "If-None-Match", header.Get("ETag")).Want(t, http.StatusNotModified)
	}
	rig.Do(t, "GET", url+"/ui/nope.js", "").WantError(t, fault.NotFound, "nope.js")
	rig.Do(t, "GET", url+"/ui/style/", "").WantError(t, fault.NotFound)
	rig.Do(t, "POST", url+"/ui/", "{}", "Authorization", "Bearer admin-0123456789ab").WantError(t, fault.MethodNotAllowed)

	rig.Do(t, "GET", url+"/ui/session", "").WantError(t, fault.Unauthorized)
	session := rig.Do(t, "GET", url+"/ui/session", "", "Authorization", "Bearer read-0123456789ab").Want(t, http.StatusOK)
	rig.WantText(t, session.Body, `"role":"read"`, `{"name":"signal_feed","state":"running"}`)
}

func TestDrawing(t *testing.T) { rig.NodeTests(t, "drawing.test.js") }

func TestInBrowser(t *testing.T) {
	browser := chromium(t)
	rig.Together(t, map[string]func(*testing.T){
		"signals": func(t *testing.T) {
			url := start(t, "--module", "long_poll", "--set", "signal_feed.retain=main/kept/*", "--set", "signal_feed.retain_signals=100")
			rig.NodeTests(t, "signals.test.js", browser, "SIG_URL="+url)
		},
		"operating": func(t *testing.T) {
			rig.NodeTests(t, "operating.test.js", browser,
				"SIG_URL="+start(t, "--module", "long_poll"),
				"GUARDED_URL="+startGuarded(t),
				"POLL_ONLY_URL="+start(t, "--modules", "http_server,console,long_poll"),
				"NO_SIGNALS_URL="+start(t, "--disable", "signal_feed"))
		},
	})
}

func TestAloneUnderLoad(t *testing.T) {
	rig.Alone(t)
	browser := chromium(t)
	files := rig.Dashboard()
	maps.Copy(files, map[string]string{
		"configurations/quiet.cfg": `{"type":"relay"}`,
		"configurations/fast.cfg":  `{"type":"simulator","attr_value":{"end":1000000000,"interval_ms":10,"count":1000}}`,
		"services/idle.cfg":        `{"auto_start":true,"execution":[{"name":"quiet"}]}`,
		"services/flood.cfg":       `{"execution":[{"name":"fast"}]}`,
	})
	cert, key := selfsigned.New()
	both := filepath.Join(moduletest.WriteProject(t, "", map[string]string{"tls.pem": cert + key}), "tls.pem")
	host := moduletest.Start(t, moduletest.Options{
		Files:   files,
		Modules: []string{"long_poll"},
		Args:    []string{"--tls-cert", both, "--tls-key", both, "--set", "long_poll.hold=8s"},
	})
	rig.NodeTests(t, "load.test.js", browser, "SIG_URL="+host.URL)
}
