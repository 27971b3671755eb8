package host_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestEachWayToStopEndsTheModulesAndExitsCleanly(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testing.T, *moduletest.Host){
		"SIGINT":  func(_ *testing.T, h *moduletest.Host) { h.Signal(syscall.SIGINT) },
		"SIGTERM": func(_ *testing.T, h *moduletest.Host) { h.Signal(syscall.SIGTERM) },
		"REST": func(t *testing.T, h *moduletest.Host) {
			rig.Do(t, http.MethodPost, h.URL+"/system/shutdown", "").Want(t, http.StatusAccepted)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := moduletest.Start(t, moduletest.Options{Project: counter})
			modules := rig.Decode[manage.Modules](t, rig.Do(t, http.MethodGet, h.URL+"/modules", "")).Modules
			stop(t, h)
			if status := h.Wait(); status != 0 || strings.Contains(h.Log(), "[WARN]") || strings.Contains(h.Log(), "[ERROR]") {
				t.Errorf("the host exited with %d, or complained", status)
			}
			for _, m := range modules {
				if syscall.Kill(m.PID, 0) == nil {
					t.Errorf("%s still runs", m.Name)
				}
			}
		})
	}
}

func write(t *testing.T, h *moduletest.Host, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(h.Project, name), []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestARuntimeRestartReadsTheProjectAgainAndKeepsThePortOpen(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{Project: counter, Args: []string{"--health-timeout", "5m"}})
	write(t, h, "services/added.cfg", `{"auto_start":true,"execution":[{"name":"echo"}]}`)

	// A frozen feed holds the restart in its middle.
	feed := h.Module("signal_feed").PID
	h.Freeze("signal_feed")
	h.Signal(syscall.SIGHUP)
	moduletest.Eventually(t, "the restart to begin", func() bool {
		return rig.Do(t, http.MethodGet, h.URL+"/healthz", "").Status == http.StatusServiceUnavailable
	})
	rig.Do(t, http.MethodGet, h.URL+"/services", "").WantError(t, fault.Unavailable)
	if c := rawws.Upgrade(t, h.URL+"/feed", nil); c.Status != http.StatusServiceUnavailable {
		t.Errorf("/feed answered %d", c.Status)
	}
	_ = syscall.Kill(feed, syscall.SIGCONT) // If it has been killed by now, the restart has gone on too.

	h.WaitForLog("runtime restarted")
	rig.WantText(t, rig.Do(t, http.MethodGet, h.URL+"/services/added", "").Body, `"state":"running"`)
	rawws.Dial(t, h.URL).Subscribe("a", "added/echo")
}

func TestAnInvalidProjectLeavesTheOldOneRunning(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{Project: counter})
	c := rawws.Dial(t, h.URL)
	write(t, h, "services/main.cfg", `{"execution":[`)
	rig.Do(t, http.MethodPost, h.URL+"/system/restart", "").WantError(t, fault.InvalidConfig, "main.cfg")
	h.Signal(syscall.SIGHUP)
	moduletest.Eventually(t, "both refusals to be logged", func() bool { return strings.Count(h.Log(), "was not restarted") == 2 })

	c.Subscribe("a", "main/counter/count")
	if m := c.Next(); m.Op != "signal" {
		t.Errorf("got %s", m.Text)
	}
}
