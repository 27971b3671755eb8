package deploy_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func (s *site) install(binary string, flags ...string) string {
	s.t.Helper()
	return s.sigctl(0, append([]string{"modules", "install", binary, "--config", "sighost.json"}, flags...)...)
}

func TestInstallUpgradeRollBackAndUninstall(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"acme.key": "the-licence-key\n"})
	h := s.start(moduletest.Options{})

	rig.WantText(t, s.install(s.release("download", "1"), "--set", "greeting=one"), "Installed acme 1", "asks for the role admin", "sigctl apply")
	s.write("project/services/main.yaml", acmeService)
	rig.WantText(t, s.sigctl(0, "apply"), "added module acme", "added instance main/stamp")
	out := h.Watch("main/stamp")
	sent := int64(0)
	wantServing := func(want string) {
		t.Helper()
		wantEqual(t, "the route", h.Get("/acme/hello"), want)
		sent++
		h.Inject("main/entry", value.Int(sent))
		out.Expect(value.Int(sent))
	}
	wantServing("one from 1")

	s.install(s.release("download", "2 broken"), "--set", "greeting=two")
	rig.WantText(t, s.sigctl(1, "apply"), "flux capacitor", `version "1" serves again`)
	wantServing("one from 1")
	h.Kill("acme")
	h.WaitForRecovery("acme")
	wantServing("one from 1")

	third := s.release("download", "3 licensed")
	rig.WantText(t, s.install(third), "It needs these", "licence: The key that came with it")
	rig.WantText(t, s.sigctl(1, "apply"), "acme.licence is required")
	rig.WantText(t, s.sigctl(2, "modules", "install", third, "--config", "sighost.json", "--set", "licence=typed"), "licence=@FILE")
	s.install(third, "--set", "licence=@acme.key")
	rig.WantText(t, s.sigctl(0, "apply"), `upgraded module acme: version "1" to "3 licensed"; greeting, licence`)
	wantServing("two from 3 licensed")

	program, err := os.ReadFile(third)
	must(t, err)
	m := h.Module("acme")
	wantEqual(t, "path", m.Path, s.path("modules.d/sig-acme"))
	wantEqual(t, "hash", m.SHA256, fmt.Sprintf("%x", sha256.Sum256(program)))
	wantEqual(t, "settings", fmt.Sprint(m.Settings), "map[greeting:two licence:[secret]]")
	wantEqual(t, "confined, or said not to be", m.Sandboxed || m.SandboxGaps != "", true)

	s.write("acme.key", "the-renewed-key\n")
	wantEqual(t, "a changed secret", apply(t, h, false), "reconfigured module acme: licence\n")
	wantEqual(t, "discarded", serviceOf(t, h, "main").Discarded, 0)

	s.sigctl(0, "modules", "uninstall", "acme", "--config", "sighost.json")
	rig.WantText(t, s.sigctl(1, "apply"), "acme_stamp")
	wantServing("two from 3 licensed")
	s.write("project/services/main.yaml", relayService)
	rig.WantText(t, s.sigctl(0, "apply"), "removed module acme")
	rig.Do(t, http.MethodGet, h.URL+"/acme/hello", "").WantError(t, fault.NotFound)
	s.sigctl(5, "modules", "uninstall", "acme", "--config", "sighost.json")

	s.write("notes.txt", "no program")
	rig.WantText(t, s.sigctl(1, "modules", "install", "notes.txt", "--config", "sighost.json"), "notes.txt")
	left, err := os.ReadDir(s.path("modules.d"))
	must(t, err)
	wantEqual(t, "files left in modules.d", len(left), 0)
}

func TestAnUnpinnedModuleHasACopyToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"project/services/main.yaml": acmeService})
	s.writeJSON("modules.d/acme.json", map[string]any{"path": s.release("sig-acme", "1")})
	h := s.start(moduletest.Options{})
	restart := func() rig.Response { return rig.Do(t, http.MethodPost, h.URL+"/modules/acme/restart", "") }

	// Stopped, its file can be written over in place.
	rig.WantText(t, s.sigctl(0, "modules", "stop", "acme"), "acme: stopped")
	rig.Do(t, http.MethodGet, h.URL+"/acme/hello", "").WantError(t, fault.Unavailable)
	wantEqual(t, "an apply meanwhile", apply(t, h, false), "")
	wantEqual(t, "the state", h.Module("acme").State, manage.Stopped)
	s.write("sig-acme", "half a download")
	rig.WantText(t, s.sigctl(0, "modules", "start", "acme"), "acme: running")
	wantEqual(t, "after a stop", h.Get("/acme/hello"), "hello from 1")

	// The entry is pointed at a new binary beside the old one.
	s.writeJSON("modules.d/acme.json", map[string]any{"path": s.release("sig-acme-2", "2")})
	restart().Want(t, http.StatusOK)
	wantEqual(t, "after a restart", h.Get("/acme/hello"), "hello from 2")

	s.release("sig-acme-2", "3 broken")
	restart().WantError(t, fault.InvalidConfig, "flux capacitor", `version "2" serves again`)
	s.release("sig-acme-2", "4 picky")
	rig.Do(t, http.MethodPost, h.URL+"/system/apply", "").WantError(t, fault.InvalidConfig, "will not do")
	must(t, os.Remove(s.path("sig-acme-2")))
	h.Kill("acme")
	h.WaitForRecovery("acme")
	wantEqual(t, "after a crash", h.Get("/acme/hello"), "hello from 2")

	s.release("sig-acme-2", "5 broken")
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("runtime restarted")
	wantEqual(t, "after a restart of the runtime", h.Get("/acme/hello"), "hello from 2")
}

func TestServicesWaitForAnOptionalModule(t *testing.T) {
	t.Parallel()
	for name, entry := range map[string]map[string]any{
		"missing":  {"path": "sig-acme"},
		"refusing": {"path": self, "settings": map[string]any{"greeting": "refuse"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, map[string]string{"project/services/needy.yaml": acmeService})
			entry["name"], entry["optional"] = "acme", true
			s.writeJSON("modules.d/acme.json", entry)
			h := s.start(moduletest.Options{})
			wantEqual(t, "the module", h.Module("acme").State, manage.Restarting)
			wantEqual(t, "another service", serviceOf(t, h, "main").State, manage.Running)
			rig.WantText(t, serviceOf(t, h, "needy").Error, "waits for the optional module acme")

			if name == "missing" {
				must(t, os.Symlink(self, s.path("modules.d/sig-acme")))
			} else {
				delete(entry, "settings")
				s.writeJSON("modules.d/acme.json", entry)
				rig.WantText(t, apply(t, h, false), "added module acme")
			}
			moduletest.Eventually(t, "the service to start", func() bool { return serviceOf(t, h, "needy").State == manage.Running })
			out := h.Watch("needy/stamp")
			h.Inject("needy/entry", value.Int(1))
			out.Expect(value.Int(1))
		})
	}
}

// The archive holds the SDK of the first release, unchanged, with two modules written for it.
func TestModulesOfTheFirstReleaseStillRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"project/services/main.yaml": "capsules:\n  entry: {type: relay}\n  twice: {type: acme_scale, from: entry, factor: 2}\n",
		"recordings/.keep":           "",
	})
	source := t.TempDir()
	build := exec.Command("sh", "-ec", `tar -xzf "$0/integration/deploy/testdata/protocol-1.tar.gz"; cp "$0"/go.mod "$0"/go.sum .
		go build "$1" -buildvcs=false -ldflags='-s -w' -o bin/ ./acme ./examples/recorder`, rig.Path(), rig.RaceFlag())
	build.Dir, build.Env = source, append(os.Environ(), "GOPROXY=off")
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	s.install(filepath.Join(source, "bin", "acme"), "--set", "greeting=hi")
	s.install(filepath.Join(source, "bin", "recorder"), "--set", "dir=recordings")
	h := s.start(moduletest.Options{})

	out := h.Watch("main/twice")
	for _, disturb := range []func(){func() {}, func() { h.Restart("acme") }, func() { h.Kill("acme"); h.WaitForRecovery("acme") }} {
		disturb()
		h.Inject("main/entry", value.Int(21))
		out.Expect(value.Double(42))
		rig.WantText(t, h.Get("/acme/status"), `"greeting":"hi"`, `"scaled":1`)
	}
	wantEqual(t, "the recorder's restarts", h.Module("recorder").Restarts, 0)
	h.Stop()
	files, err := filepath.Glob(s.path("recordings/*.jsonl"))
	must(t, err)
	wantEqual(t, "recordings", len(files), 1)
	recorded, err := os.ReadFile(files[0])
	must(t, err)
	wantEqual(t, "recorded results", strings.Count(string(recorded), `"value":42`), 3)
}
