// Package console_test drives the console in headless Chromium, and briefly in Firefox. The tests in
// JavaScript start their own hosts, since they stop, kill and restart them.
package console_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

func TestMain(m *testing.M) { rig.Main(m) }

var project = map[string]string{"services/main.yaml": "capsules:\n  tick: {type: ticker, interval_ms: 100}\n"}

func TestFilesNeedNoToken(t *testing.T) {
	dir := moduletest.WriteProject(t, "", map[string]string{"tokens": "admin-0123456789ab admin\nread-0123456789ab read main/tick/*\n"})
	url := moduletest.Start(t, moduletest.Options{Files: project, Args: []string{"--token-file", filepath.Join(dir, "tokens")}}).URL
	for _, path := range []string{"/", "/ui"} {
		to := rig.Do(t, "GET", url+path, "").Want(t, http.StatusFound).Header.Get("Location")
		if to != "ui/" {
			t.Errorf("%s leads to %q", path, to)
		}
	}
	for path, contentType := range map[string]string{
		"/ui/": "text/html", "/ui/store/worker.js": "text/javascript", "/ui/js/src/client.js": "text/javascript",
		"/ui/vendor/uplot/LICENSE": "text/plain", "/ui/vendor/dagre/LICENSE": "text/plain",
	} {
		header := rig.Do(t, "GET", url+path, "").Want(t, http.StatusOK).Header
		rig.WantText(t, header.Get("Content-Type"), contentType)
		rig.WantText(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
		rig.Do(t, "GET", url+path, "", "If-None-Match", header.Get("ETag")).Want(t, http.StatusNotModified)
	}
	// Only a file under the folder of this very version may be kept without asking again.
	page := rig.Do(t, "GET", url+"/ui/", "")
	script := regexp.MustCompile(`files-\w+/app.js`).FindString(page.Body)
	rig.WantText(t, page.Header.Get("Cache-Control"), "no-cache")
	rig.WantText(t, rig.Do(t, "GET", url+"/ui/"+script, "").Want(t, http.StatusOK).Header.Get("Cache-Control"), "immutable")
	rig.WantText(t, rig.Do(t, "GET", url+"/ui/files-0/app.js", "").Want(t, http.StatusOK).Header.Get("Cache-Control"), "no-cache")

	rig.Do(t, "GET", url+"/ui/nope.js", "").WantError(t, fault.NotFound, "nope.js")
	rig.Do(t, "GET", url+"/ui/style/", "").WantError(t, fault.NotFound)
	rig.Do(t, "POST", url+"/ui/", "{}", "Authorization", "Bearer admin-0123456789ab").WantError(t, fault.MethodNotAllowed)

	rig.Do(t, "GET", url+"/ui/session", "").WantError(t, fault.Unauthorized)
	session := rig.Do(t, "GET", url+"/ui/session", "", "Authorization", "Bearer read-0123456789ab").Want(t, http.StatusOK)
	rig.WantText(t, session.Body, `"role":"read"`, `"patterns":["main/tick/*"]`, `{"name":"signal_feed","state":"running"}`)
}

func TestATokenFindsAndConfirmsOnlyWhatItCovers(t *testing.T) {
	const alarm = "capsules:\n  warm: {type: alarm, key: input.id, raise: input.temp > 1}\n"
	dir := moduletest.WriteProject(t, "", map[string]string{"tokens": "admin-0123456789ab admin\nread-0123456789ab read open/*/*\n"})
	files := map[string]string{"services/open.yaml": alarm, "services/hidden.yaml": alarm}
	url := moduletest.Start(t, moduletest.Options{Files: files, Args: []string{"--token-file", filepath.Join(dir, "tokens")}}).URL
	for _, service := range []string{"open", "hidden"} {
		input := url + "/services/" + service + "/instances/warm/inputs/" + terminal.Default
		rig.Do(t, "POST", input, `{"id":"warm-1","temp":0}`, "Authorization", "Bearer admin-0123456789ab").Want(t, http.StatusAccepted)
	}
	ask := func(path string) rig.Response {
		return rig.Do(t, "GET", url+path, "", "Authorization", "Bearer read-0123456789ab")
	}

	found := ask("/ui/find?text=warm").Want(t, http.StatusOK).Body
	rig.WantText(t, found, `{"terminal":"open/warm","type":"alarm","exact":true}`, `{"terminal":"open/warm","key":"warm-1"}`)
	if strings.Contains(found, "hidden") {
		t.Errorf("it found %s", found)
	}
	rig.WantText(t, ask("/ui/find?text=%5B").Want(t, http.StatusOK).Body, `"total":0`)
	ask("/ui/find?text="+strings.Repeat("a", 257)).WantError(t, fault.BadRequest, "256 bytes")

	session := ask("/ui/session?terminal=open/warm&terminal=hidden/warm&terminal=absent/warm").Want(t, http.StatusOK).Body
	refused := `/warm":{"problem":"this token may not watch it"}`
	rig.WantText(t, session, `"open/warm":{"alarm":true,"fields":["temp"]}`, `"hidden`+refused, `"absent`+refused)
	ask("/ui/session?"+strings.Repeat("terminal=a/b&", 257)).WantError(t, fault.BadRequest, "256 terminals")
}

func TestInChromium(t *testing.T) {
	browser := chromium(t)
	// The tests mostly wait, so two run at a time.
	slots := make(chan struct{}, 2)
	tests := map[string]func(*testing.T){}
	for _, name := range []string{
		"truth", "alarms", "cards", "walls", "finding", "parts", "values", "outages", "history", "operating", "editor", "fields", "merging", "coediting", "journey",
	} {
		tests[name] = func(t *testing.T) {
			slots <- struct{}{}
			defer func() { <-slots }()
			rig.NodeTests(t, name+".test.js", browser)
		}
	}
	rig.Together(t, tests)

	t.Run("proxy", func(t *testing.T) {
		// nginx's default Host is the name of its upstream.
		host := moduletest.Start(t, moduletest.Options{Files: project, Modules: []string{"history"}, Args: []string{"--allow-host", "sighost"}})
		good := proxies.StartExample(t, "console.conf", host.URL)
		withDefaultHost := proxies.StartExample(t, "console.conf", host.URL, "proxy_set_header Host $http_host;", "")
		rig.NodeTests(t, "proxy.test.js", browser, "GOOD_PROXY="+good, "DEFAULT_HOST_PROXY="+withDefaultHost)
	})
}

// TestSoakTruth takes random steps for some minutes with each seed.
func TestSoakTruth(t *testing.T) {
	if !rig.Long() {
		t.Skip("a soak")
	}
	browser := chromium(t)
	for range 8 {
		rig.NodeTests(t, "truth.test.js", browser, "TRUTH_STEPS=20", fmt.Sprint("TRUTH_SEED=", rand.IntN(1e9)))
	}
}

// TestSoakMerging has two people edit one service many times over, with new seeds.
func TestSoakMerging(t *testing.T) {
	if !rig.Long() {
		t.Skip("a soak")
	}
	for range 4 {
		rig.NodeTests(t, "merging.test.js", "EDIT_ROUNDS=1000", fmt.Sprint("EDIT_SEED=", rand.IntN(1e9)))
	}
}

func TestInFirefox(t *testing.T) {
	rig.Node(t)
	rig.NodeTests(t, "firefox.test.js", "FIREFOX_URL="+startFirefox(t))
}

// chromium returns the variable that tells browser.js which program to launch.
func chromium(t *testing.T) string {
	t.Helper()
	return "CHROMIUM=" + rig.Tool(t, "chromium-headless-shell")
}

var listeningLine = regexp.MustCompile(`listening on (ws://\S+)\s`)

// startFirefox runs it until the test ends, and returns the URL by which it is driven.
func startFirefox(t *testing.T) (url string) {
	t.Helper()
	profile := moduletest.WriteProject(t, "", map[string]string{"user.js": `user_pref("network.dns.disabled", true);`})
	home := t.TempDir()
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command := exec.Command(rig.Tool(t, "firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	command.Env = append(os.Environ(), "HOME="+home)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The whole group, so that no helper process writes to the profile while it is removed.
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait() // It was killed.
	})
	moduletest.Eventually(t, "the browser to listen", func() bool {
		text, _ := os.ReadFile(log.Name()) // An empty text is looked at again.
		match := listeningLine.FindSubmatch(text)
		if match != nil {
			url = string(match[1])
		}
		return match != nil
	})
	return url
}
