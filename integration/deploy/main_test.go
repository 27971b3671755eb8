// Package deploy_test tests, with the real host, how modules are installed, applied, rolled back and
// confined. The vendor's module is this test binary, run again.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) {
	if os.Getenv("SIGHOST_MODULE") != "" {
		serveAcme()
	}
	rig.Main(m)
}

var self, _ = os.Executable()

const (
	adminToken = "admin-0123456789abcdef"
	readToken  = "reader-0123456789abcdef"

	relayService = "capsules:\n  entry: {type: relay}\n"
	acmeService  = "capsules:\n  entry: {type: relay}\n  stamp: {type: acme_stamp, from: entry}\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is an operator's folder: sighost.json, modules.d and the project.
type site struct {
	t   *testing.T
	dir string
	// url is that of the host, once it runs.
	url string
}

func newSite(t *testing.T, files map[string]string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	s.write("sighost.json", "{}")
	s.write("project/services/main.yaml", relayService)
	for name, text := range files {
		s.write(name, text)
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *site) writeJSON(name string, object map[string]any) {
	s.t.Helper()
	text, err := json.Marshal(object)
	must(s.t, err)
	s.write(name, string(text))
}

// release writes a version of the vendor's module, and returns its path. The version is appended to the program.
func (s *site) release(name, version string) string {
	s.t.Helper()
	program, err := os.ReadFile(self)
	must(s.t, err)
	path := s.path(name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	syscall.ForkLock.RLock() // A process forked now would hold the file open for writing.
	defer syscall.ForkLock.RUnlock()
	must(s.t, os.WriteFile(path+".new", append(program, versionMark+version...), 0o755))
	must(s.t, os.Rename(path+".new", path))
	return path
}

func (s *site) start(options moduletest.Options) *moduletest.Host {
	s.t.Helper()
	options.Args = append([]string{"--config", s.path("sighost.json"), "-p", s.path("project")}, options.Args...)
	h := moduletest.Start(s.t, options)
	s.url = h.URL
	return h
}

// sigctl runs in the site's folder, and returns what it prints.
func (s *site) sigctl(wantStatus int, args ...string) string {
	s.t.Helper()
	command := exec.Command(rig.Binary("sigctl"), args...)
	command.Dir, command.Env = s.dir, append(os.Environ(), "SIG_ADDR="+s.url)
	said, _ := command.CombinedOutput()
	if status := command.ProcessState.ExitCode(); status != wantStatus {
		s.t.Fatalf("sigctl %v: got status %d, want %d:\n%s", args, status, wantStatus, said)
	}
	return string(said)
}

// apply returns the changes as lines.
func apply(t *testing.T, h *moduletest.Host, dryRun bool) (lines string) {
	t.Helper()
	applied, err := h.Manage().Apply(t.Context(), dryRun)
	must(t, err)
	for _, change := range applied.Changes {
		lines += change.String() + "\n"
	}
	return lines
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func serviceOf(t *testing.T, h *moduletest.Host, name string) manage.Service {
	t.Helper()
	service, err := h.Manage().Service(t.Context(), name)
	must(t, err)
	return service
}

// pids returns the process of each module.
func pids(t *testing.T, h *moduletest.Host) map[string]int {
	t.Helper()
	modules, err := h.Manage().Modules(t.Context())
	must(t, err)
	byName := map[string]int{}
	for _, m := range modules {
		byName[m.Name] = m.PID
	}
	return byName
}
