package deploy_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// socketsOf lists the private sockets of a module of the test's host.
func socketsOf(t *testing.T, h *moduletest.Host, name string) []string {
	t.Helper()
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", h.Module(name).PID))
	must(t, err)
	_, dir, _ := strings.Cut(string(environment), "PLUGIN_UNIX_SOCKET_DIR=")
	dir, _, _ = strings.Cut(dir, "\x00")
	entries, err := os.ReadDir(dir)
	must(t, err)
	var sockets []string
	for _, entry := range entries {
		if entry.Type() == os.ModeSocket {
			sockets = append(sockets, filepath.Join(dir, entry.Name()))
		}
	}
	if len(sockets) < 3 {
		t.Fatalf("%s has only the sockets %v", name, sockets)
	}
	return sockets
}

// needSandbox skips the test on a kernel that says that it cannot stop what the test tries.
func needSandbox(t *testing.T, h *moduletest.Host, gaps ...string) {
	t.Helper()
	m := h.Module("acme")
	for _, gap := range append(gaps, "nothing is confined") {
		if strings.Contains(m.SandboxGaps, gap) {
			h.WaitForLog("sandbox is incomplete")
			t.Skip(m.SandboxGaps)
		}
	}
	wantEqual(t, "sandboxed", m.Sandboxed, true)
}

func TestASandboxStopsWhatAnUnconfinedModuleCanDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"secret": "hidden", "data/in": "given", "shared/in": "given"})
	entry := map[string]any{"path": self, "settings": map[string]any{"data": "../data"}}
	s.writeJSON("modules.d/acme.json", entry)
	h := s.start(moduletest.Options{})
	address := strings.TrimPrefix(h.URL, "http://")
	forbidden := [][2]string{
		{"read", s.path("secret")},
		{"read", s.path("sighost.json")},
		{"read", s.path("project/services/main.yaml")},
		{"read", fmt.Sprintf("/proc/%d/cmdline", h.PID())},
		{"write", s.path("project/planted")},
		{"write", s.path("project/.state/planted")},
		{"write", s.path("modules.d/planted")},
		{"signal", ""},
		{"leave group", ""},
		{"port", address},
		{"multipath port", address},
	}
	for _, attempt := range forbidden {
		wantEqual(t, fmt.Sprint("unconfined, ", attempt), try(h, attempt[0], attempt[1]), allowed)
	}

	entry["sandbox"], entry["allow_paths"] = true, []string{"../shared"}
	s.writeJSON("modules.d/acme.json", entry)
	wantEqual(t, "changes", apply(t, h, false), "reconfigured module acme: sandbox\n")
	needSandbox(t, h, "host's port", "signalling")
	for _, attempt := range forbidden {
		got := try(h, attempt[0], attempt[1])
		if !strings.Contains(got, "permission denied") && !strings.Contains(got, "not permitted") {
			t.Errorf("confined, %v: %s", attempt, got)
		}
	}

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer other.Close()
	for _, attempt := range [][2]string{
		{"read", s.path("data/in")}, {"write", s.path("data/out")}, {"write", s.path("shared/out")},
		{"own folders", ""}, {"run", ""}, {"port", other.Listener.Addr().String()},
	} {
		wantEqual(t, fmt.Sprint("confined, ", attempt), try(h, attempt[0], attempt[1]), allowed)
	}

	h.Kill("acme")
	h.WaitForRecovery("acme")
	rig.WantText(t, try(h, "read", s.path("secret")), "permission denied")
	wantEqual(t, "after a crash", try(h, "read", s.path("data/in")), allowed)
}

func TestASandboxFollowsFilesThatAreReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"etc/given": "1", "shared/own": "1"})
	s.writeJSON("modules.d/acme.json", map[string]any{
		"path": self, "sandbox": true, "allow_paths": []string{"../etc/given", "../etc/late", "../shared", "../shared/own"},
	})
	h := s.start(moduletest.Options{})
	needSandbox(t, h)
	renameOver := func(name string) {
		s.write("new", "2")
		must(t, os.Rename(s.path("new"), s.path(name)))
	}

	renameOver("shared/own")
	wantEqual(t, "a file in an allowed folder", try(h, "read", s.path("shared/own")), allowed)
	wantEqual(t, "an apply", apply(t, h, true), "")
	for i, name := range []string{"etc/given", "etc/late"} {
		renameOver(name)
		moduletest.Eventually(t, "a new process", func() bool { return h.Module("acme").Restarts == i+1 })
		wantEqual(t, name, try(h, "read", s.path(name)), allowed)
		rig.WantText(t, h.Module("acme").LastError, s.path(name))
	}
	s.write("etc/other", "hidden")
	rig.WantText(t, try(h, "read", s.path("etc/other")), "permission denied")
}

func TestASandboxHasSharedMemoryOfItsOwn(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(systemPython); err != nil {
		rig.Missing(t, systemPython)
	}
	if err := exec.Command("unshare", "--map-root-user", "--mount", "true").Run(); err != nil {
		t.Skip("this system forbids namespaces")
	}
	others, err := os.CreateTemp("/dev/shm", "sighost-test")
	must(t, err)
	defer os.Remove(others.Name())
	defer others.Close()
	s := newSite(t, nil)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self, "sandbox": true})
	h := s.start(moduletest.Options{})
	needSandbox(t, h)

	const pool = "import multiprocessing\nwith multiprocessing.Pool(2) as pool: assert pool.map(abs, [-1, -2]) == [1, 2]"
	wantEqual(t, "multiprocessing", try(h, "python", pool), allowed)
	rig.WantText(t, try(h, "read", others.Name()), "no such file")
	_, err = os.Stat(others.Name())
	must(t, err)
}

func TestAnInstalledModuleCannotGetRoundItsRole(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"sighost.json": `{"token_file": "tokens"}`, "tokens": adminToken + " admin\n"})
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self, "sandbox": true, "max_memory": "200MiB"})
	h := s.start(moduletest.Options{Token: adminToken})
	needSandbox(t, h)
	before, out := pids(t, h), h.Watch("main/entry")

	rig.WantText(t, try(h, "read", s.path("tokens")), "permission denied")
	rig.WantText(t, try(h, "write", s.path("project/services/main.yaml")), "permission denied")
	rig.WantText(t, try(h, "edit", "main"), `"role"`)
	rig.WantText(t, try(h, "edit as itself", "main"), `"role"`)
	rig.WantText(t, try(h, "port", strings.TrimPrefix(h.URL, "http://")), "status 401")
	for _, socket := range socketsOf(t, h, "mgmt_http") {
		rig.WantText(t, try(h, "socket", socket), "refused")
	}

	_, _ = rig.Try(http.MethodGet, h.URL+probePath("memory", ""), "", "Authorization", "Bearer "+adminToken) // It may be killed before it answers.
	rig.WantText(t, h.WaitForRecovery("acme").LastError, "past its max_memory of 200 MiB")

	h.Inject("main/entry", value.Int(1))
	out.Expect(value.Int(1))
	after := pids(t, h)
	after["acme"] = before["acme"]
	if !maps.Equal(before, after) || len(serviceOf(t, h, "main").Instances) != 1 {
		t.Errorf("the rest of the host has noticed: %v became %v", before, after)
	}
	score, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", after["console"]))
	must(t, err)
	wantEqual(t, "a module's oom_score_adj", string(score), "1000\n")
}

// These checks need no Landlock, so they are tried from outside a sandbox.
func TestEachPrivateSocketAcceptsOnlyItsPeer(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h := s.start(moduletest.Options{})
	for _, socket := range append(socketsOf(t, h, "mgmt_http"), socketsOf(t, h, "signal_feed")...) {
		rig.WantText(t, try(h, "socket", socket), "refused")
	}
	for _, socket := range socketsOf(t, h, "acme") {
		if filepath.Base(socket) == "host" {
			wantEqual(t, "its own socket to the host", try(h, "socket", socket), allowed)
		}
	}
}

func TestASandboxThatWouldOpenWhatIsPrivateIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"sighost.json": `{"token_file": "keys/tokens"}`, "keys/tokens": adminToken + " admin\n"})
	h := s.start(moduletest.Options{Token: adminToken})
	must(t, os.Symlink(s.path("keys"), s.path("harmless")))
	for private, entry := range map[string]map[string]any{
		"keys/tokens": {"allow_paths": []string{"../harmless"}},
		"project":     {"settings": map[string]any{"data": "../project"}},
		"modules.d":   {"allow_paths": []string{"."}},
	} {
		entry["path"], entry["sandbox"] = self, true
		s.writeJSON("modules.d/acme.json", entry)
		rig.Do(t, http.MethodPost, h.URL+"/system/apply", "", "Authorization", "Bearer "+adminToken).
			WantError(t, fault.InvalidConfig, "sandbox would open", s.path(private))
	}
}

func TestModulesShowTheirUsage(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h := s.start(moduletest.Options{})
	before := h.Module("acme")
	wantEqual(t, "taking memory", try(h, "memory", ""), allowed)
	after := h.Module("acme")
	if before.MemoryBytes == 0 || before.MemoryBytes >= hogLimit || after.MemoryBytes < hogLimit || after.CPUSeconds <= before.CPUSeconds {
		t.Errorf("%+v became %+v", before, after)
	}
	if h.Metric(`sighost_module_memory_bytes{module="acme"}`) < hogLimit || h.Metric(`sighost_module_cpu_seconds_total{module="acme"}`) < after.CPUSeconds {
		t.Error("/metrics disagrees with /modules")
	}
}
