package modules_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func wantRefusedUpgrade(t *testing.T, h *moduletest.Host, name string, reasons ...string) {
	t.Helper()
	before := h.Module(name)
	rig.Do(t, http.MethodPost, h.URL+"/modules/"+name+"/restart", "").WantError(t, fault.InvalidConfig, reasons...)
	if after := h.Module(name); after.PID != before.PID || after.Restarts != before.Restarts {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestUpgradeOfEachOwnModule(t *testing.T) {
	t.Parallel()
	dir, whole := t.TempDir(), readFile(t, rig.Binary("sig-signal-feed"))
	feed := filepath.Join(dir, "sig-signal-feed")
	install(t, feed, whole)
	h := moduletest.Start(t, moduletest.Options{Files: chain("main", "entry relay"), Modules: []string{"long_poll"}, Args: []string{"--module-dir", dir}})

	out := h.Watch("main/entry")
	install(t, feed, whole[:len(whole)/4])
	wantRefusedUpgrade(t, h, "signal_feed", feed)
	h.Inject("main/entry", value.Int(1))
	out.Expect(value.Int(1))

	install(t, feed, whole)
	system, err := h.Manage().System(t.Context())
	must(t, err)
	for _, name := range system.Modules {
		old := h.Module(name).PID
		h.Restart(name)
		awaitGone(t, old)
		if m := h.Module(name); m.Restarts != 1 || m.LastError != "" {
			t.Errorf("got %+v", m)
		}
	}
	out = h.Watch("main/entry")
	h.Inject("main/entry", value.Int(2))
	out.Expect(value.Int(2))
	if strings.Contains(h.Log(), "did not stop cleanly") {
		t.Error("a module had to be killed")
	}
	rig.Do(t, http.MethodPost, h.URL+"/modules/absent/restart", "").WantError(t, fault.NotFound, "signal_feed")
}

func TestBinaryThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	h, binary := startLab(t, chain("main", "a pass"))
	for edition, reason := range map[string]string{
		"bare": `"pass"`, "picky": "will not do", "renamed": "is the module other", "needy": "needs absent", "clashing": "both claim", "future": "version 2",
	} {
		rewrite(t, binary, as(edition))
		wantRefusedUpgrade(t, h, "lab", reason)
	}
	must(t, os.Remove(binary))
	wantRefusedUpgrade(t, h, "lab", "NOT_FOUND")
	out := h.Watch("main/a")
	h.Inject("main/a", value.Int(1))
	out.Expect(value.Int(1))
}

func TestUpgradeChangesACapsuleUnderItsService(t *testing.T) {
	t.Parallel()
	h, binary := startLab(t, chain("main", "a pass"))
	out := h.Watch("main/a")
	rewrite(t, binary, as("grown"))
	h.Restart("lab")
	if version := h.Module("lab").Version; version != "grown" {
		t.Errorf("the version is %q", version)
	}
	rig.WantText(t, h.Get("/capsules"), `"copy"`, `"level"`)
	h.Inject("main/a", value.Int(1), value.String("who"))
	out.Expect(value.Int(1), value.String(`main/a {"level":7}`))
	wantRunning(t, h, "main", 0)
}

func TestUpgradeUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	for mode, count := range map[string]int{"fast": 500, "slow": 20} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			h, binary := startLab(t, chain("main", counting(count), "a pass", fmt.Sprintf(`b pass {"mode":%q}`, mode), "tally tally"))
			// The last edition is never slow, since the stop at the end has a time limit.
			for _, edition := range []string{"", "quick"} {
				awaitMore(t, h, float64(5*count))
				rewrite(t, binary, as(edition))
				h.Restart("lab")
			}
			awaitMore(t, h, float64(5*count))
			wantWhole(t, h, 3)
		})
	}
}

func TestUpgradeOfASourceThatWaitsForRoom(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", "source flood", "gate gate"))
	flooded := awaitStandstill(t, h, "sighost_lab_flooded_total")
	h.Restart("lab")
	// All that the old process held has reached the host, which now accounts for it.
	if accounted := float64(stopService(t, h, "main")); accounted < flooded {
		t.Errorf("of %v signals that never got through, %v were counted", flooded, accounted)
	}
}

func TestPin(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", map[string]string{"lab.key": "from-the-file\n"})
	binary, config, ran := filepath.Join(dir, "sig-lab"), filepath.Join(dir, "sighost.json"), filepath.Join(dir, "ran")
	pin := func() string {
		sum := fmt.Sprintf("%x", sha256.Sum256(readFile(t, binary)))
		must(t, os.WriteFile(config, fmt.Appendf(nil, `{"listen":"0","modules":[{"name":"http_server"},{"name":"mgmt_http"},
			{"path":"sig-lab","sha256":%q,"settings":{"password":"@lab.key"}}]}`, sum), 0o600))
		return sum
	}
	rewrite(t, binary, as("first"))
	first := pin()
	h := moduletest.Start(t, moduletest.Options{Args: []string{"--config", config}})
	rig.WantText(t, h.Get("/lab/password"), "from-the-file")

	rewrite(t, binary, fmt.Sprintf("touch '%s'", ran), as("second"))
	rig.WantText(t, refusedStart(t, "--config", config), "pinned to "+first)
	wantRefusedUpgrade(t, h, "lab", "pinned to "+first)
	h.Kill("lab")
	h.WaitForRecovery("lab")
	rig.WantText(t, h.Get("/lab/edition"), "first")
	if _, err := os.Stat(ran); err == nil {
		t.Error("the binary was run against its pin")
	}

	rewrite(t, binary, as("third"))
	pin()
	h.Restart("lab")
	rig.WantText(t, h.Get("/lab/edition"), "third")
}
