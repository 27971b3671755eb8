package modules_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestCrashEndsTheChildAndIsQuoted(t *testing.T) {
	t.Parallel()
	// No health check would notice it in time.
	h, _ := startLab(t, chain("main", "entry relay"), "--health-timeout=1h")
	inside, outside := number(t, h.Get("/lab/spawn")), number(t, h.Get("/lab/spawn?outside"))
	defer func() { _ = syscall.Kill(outside, syscall.SIGKILL) }()
	h.Get("/lab/tap?main/entry")
	if taps := h.Metric("sighost_taps"); taps != 1 {
		t.Errorf("%v terminals are tapped", taps)
	}

	rig.Do(t, http.MethodGet, h.URL+"/lab/crash", "").WantError(t, fault.Unavailable, "lab")
	m := h.WaitForRecovery("lab")
	awaitGone(t, inside)
	for _, text := range []string{m.LastError, h.Log()} {
		rig.WantText(t, text, "exit status 2", "panic: a goroutine's mistake", "lab_test.go")
	}
	rig.WantText(t, h.Log(), "lab: last words")
	moduletest.Eventually(t, "the tap to be released", func() bool { return h.Metric("sighost_taps") == 0 })
	if restarts := h.Metric(`sighost_module_restarts_total{module="lab"}`); restarts != 1 || m.Restarts != 1 {
		t.Errorf("the metric counts %v restarts, and /modules %d", restarts, m.Restarts)
	}
}

func TestEveryModuleComesBack(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", "a pass"), quickHealth)
	all := []string{"http_server", "mgmt_http", "signal_feed", "lab"}
	for _, name := range all {
		h.Kill(name)
		rig.WantText(t, h.WaitForRecovery(name).LastError, "signal: killed")
	}
	frozen := make([]int, len(all))
	for i, name := range all {
		frozen[i] = h.Module(name).PID
	}
	for _, pid := range frozen {
		must(t, syscall.Kill(pid, syscall.SIGSTOP))
	}
	for _, name := range all {
		rig.WantText(t, h.WaitForRecovery(name).LastError, "did not answer within")
	}
	awaitGone(t, frozen...)
	out := h.Watch("main/a")
	h.Inject("main/a", value.Int(1))
	out.Expect(value.Int(1))
	h.Get("/lab/edition")
}

func TestHealthGoesThroughTheWork(t *testing.T) {
	t.Parallel()
	for reason, provoke := range map[string]func(*moduletest.Host){
		"feeling sick":              func(h *moduletest.Host) { h.Get("/lab/sicken") },
		"do not return from a call": func(h *moduletest.Host) { h.Inject("main/a", value.String("hang")) },
		"a tap's handler does not return": func(h *moduletest.Host) {
			h.Get("/lab/tap?other/entry")
			h.Inject("other/entry", value.String("hang"))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			h, _ := startLab(t, project(chain("main", "a pass"), chain("other", "entry relay")), quickHealth)
			out := h.Watch("main/a")
			provoke(h)
			rig.WantText(t, h.WaitForRecovery("lab").LastError, reason)
			h.Inject("main/a", value.Int(1))
			out.Expect(value.Int(1))
		})
	}
}

func TestRestartsBackOff(t *testing.T) {
	t.Parallel()
	h, binary := startLab(t, nil)
	rewrite(t, binary, "echo not today >&2", "exit 7")
	killed := time.Now()
	h.Kill("lab")
	// The pauses before the sixth try are at least 25, 50, 100, 200 and 400 ms.
	moduletest.Eventually(t, "six tries", func() bool { return strings.Count(h.Log(), "module did not start") >= 6 })
	if took := time.Since(killed); took < 775*time.Millisecond {
		t.Errorf("six tries took only %v", took)
	}
	m := h.Module("lab")
	if up := h.Metric(`sighost_module_up{module="lab"}`); m.State != manage.Restarting || m.PID != 0 || up != 0 {
		t.Errorf("got %+v, and the metric %v", m, up)
	}
	rig.WantText(t, m.LastError, "exit status 7", "not today")
	rig.Do(t, http.MethodGet, h.URL+"/lab/edition", "").WantError(t, fault.Unavailable, "lab")

	rewrite(t, binary, as("mended"))
	h.WaitForRecovery("lab")
	rig.WantText(t, h.Get("/lab/edition"), "mended")
}

func TestRefusalAtARuntimeRestartIsRetried(t *testing.T) {
	t.Parallel()
	refuse := filepath.Join(t.TempDir(), "refuse")
	h, _ := startLab(t, chain("main", "a pass"), "--set", "lab.refuse="+refuse)
	must(t, os.WriteFile(refuse, nil, 0o600))
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("runtime restarted")
	rig.WantText(t, h.Log(), "lab flushed")
	rig.WantText(t, h.Module("lab").LastError, "told to refuse")
	wantRunning(t, h, "main", 0)

	must(t, os.Remove(refuse))
	h.WaitForRecovery("lab")
	out := h.Watch("main/a")
	h.Inject("main/a", value.Int(1))
	out.Expect(value.Int(1))
}

func TestFrozenModuleHoldsNothingUp(t *testing.T) {
	t.Parallel()
	for name, act := range map[string]func(*moduletest.Host){
		"upgrade": func(h *moduletest.Host) { h.Restart("lab") },
		"stop":    (*moduletest.Host).Stop,
		"runtime restart": func(h *moduletest.Host) {
			h.Signal(syscall.SIGHUP)
			h.WaitForLog("runtime restarted")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := startLab(t, chain("main", counting(1), "a pass"), quickHealth)
			frozen := h.Module("lab").PID
			h.Freeze("lab")
			act(h)
			awaitGone(t, frozen)
		})
	}
}

func TestModulesEndWithAKilledHost(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, nil)
	pids, sockets := []int{number(t, h.Get("/lab/spawn"))}, h.Get("/lab/sockets")
	for _, name := range []string{"http_server", "mgmt_http", "signal_feed", "lab"} {
		pids = append(pids, h.Module(name).PID)
	}
	h.Freeze("signal_feed")
	h.Signal(syscall.SIGKILL)
	h.Wait()
	awaitGone(t, pids...)
	if _, err := os.Stat(sockets); err == nil {
		t.Errorf("%s was left behind", sockets)
	}
	next := moduletest.Start(t, moduletest.Options{Args: []string{"-p", h.Project, "-m", strings.TrimPrefix(h.URL, "http://")}})
	if next.URL != h.URL {
		t.Errorf("the next host serves %s, not %s", next.URL, h.URL)
	}
}

func TestSocketsAreCleanedAway(t *testing.T) {
	binary, sockets := script(t, "sig-lab", as("")), socketsFolder(t)
	t.Setenv("TMPDIR", sockets)
	h := moduletest.Start(t, moduletest.Options{
		Files:   chain("main", counting(1), "a pass", "tally tally"),
		Modules: []string{binary, script(t, "sig-judge", as("judge"))}, Args: []string{quickHealth},
	})
	folders, err := os.ReadDir(sockets)
	if must(t, err); len(folders) < 5 {
		t.Fatalf("the sockets' folders are %v", folders)
	}
	for _, folder := range folders {
		must(t, os.RemoveAll(filepath.Join(sockets, folder.Name())))
	}
	for _, name := range []string{"http_server", "mgmt_http", "signal_feed", "lab", "judge"} {
		h.WaitForRecovery(name)
	}
	h.Get("/lab/edition")
	h.Watch("main/a").Next()
	wantRunning(t, h, "main", 0)
	h.Stop()
	wantEmpty(t, sockets)
}
