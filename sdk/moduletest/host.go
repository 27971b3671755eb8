// Package moduletest runs a real sighost for a test: with the author's module, on a loopback port of
// its own. A test can inject and expect signals, kill, freeze and restart any module, and wait for
// the recovery.
//
// It runs the sighost that SIGHOST_BIN names, or else the one on PATH. Its methods fail the test
// when they cannot do their job, so call them from the test's goroutine.
package moduletest

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/client"
)

// Patience is how long anything is waited for before the test fails.
const Patience = 30 * time.Second

// Options say what to run.
type Options struct {
	// Project is a project's folder. The host gets a copy, so edits leave it as it is.
	Project string
	// Files are written into that copy, or are the whole project: the text of each by its path,
	// such as "services/main.cfg".
	Files map[string]string
	// Modules are registered after the defaults, by name or by the path of a binary.
	Modules []string
	// Role is given to the Modules that are paths, as "role" in their entries would; the default is
	// "read". Sandbox confines them. Both are ignored if Args has --config.
	Role    string
	Sandbox bool
	// Args are further flags of sighost. They come last, so -p and -m may be given again.
	Args []string
	// Token is an admin's, for a host that is given --token-file.
	Token string
	// TLS trusts the certificate of a host that is given --tls-cert.
	TLS *tls.Config
}

// Host is a running sighost. It is stopped when the test ends.
type Host struct {
	// URL is where it serves, such as http://127.0.0.1:41234.
	URL string
	// Project is the folder that it runs.
	Project string

	t       testing.TB
	options Options
	client  *client.Client
	last    map[string]lastProcess
	process *os.Process
	log     *logBuffer
	exited  chan struct{}
	status  int
}

var readyLine = regexp.MustCompile(`ready.*url\W+(https?://[^\s"]+)`)

// Start runs a host, and waits until its modules and services have started.
func Start(t testing.TB, options Options) *Host {
	t.Helper()
	h := &Host{
		Project: WriteProject(t, options.Project, options.Files),
		t:       t, options: options, last: map[string]lastProcess{}, log: new(logBuffer), exited: make(chan struct{}),
	}
	args := []string{"-p", h.Project, "-m", "0"}
	for _, module := range options.Modules {
		args = append(args, "--module", module)
	}
	command := exec.Command(cmp.Or(os.Getenv("SIGHOST_BIN"), "sighost"), append(args, options.Args...)...)
	if options.Role != "" || options.Sandbox {
		command.Env = append(os.Environ(), "SIGHOST_CONFIG="+writeConfig(t, options))
	}
	command.Stdout, command.Stderr = h.log, h.log
	if err := command.Start(); err != nil {
		t.Fatalf("cannot run sighost; put it on PATH or name it in SIGHOST_BIN: %v", err)
	}
	h.process = command.Process
	go func() {
		defer close(h.exited)
		_ = command.Wait() // The exit code says it all.
		h.status = command.ProcessState.ExitCode()
	}()
	t.Cleanup(h.cleanUp)

	Eventually(t, "the host to be ready", func() bool {
		if ready := readyLine.FindStringSubmatch(h.Log()); ready != nil {
			h.URL = ready[1]
		} else if h.hasExited() {
			t.Fatalf("sighost exited with status %d", h.status)
		}
		return h.URL != ""
	})
	return h
}

// writeConfig returns a config file with an entry for each module that is given by its path.
func writeConfig(t testing.TB, options Options) string {
	t.Helper()
	files := map[string]string{"sighost.json": "{}"}
	for i, module := range options.Modules {
		if !strings.Contains(module, "/") {
			continue
		}
		path, err := filepath.Abs(module)
		if err != nil {
			t.Fatalf("cannot find %s: %v", module, err)
		}
		entry, _ := json.Marshal(map[string]any{"path": path, "role": options.Role, "sandbox": options.Sandbox})
		files[fmt.Sprintf("modules.d/%d.json", i)] = string(entry)
	}
	return filepath.Join(WriteProject(t, "", files), "sighost.json")
}

// WriteProject copies the folder from, if it is not "", to a temporary one, adds the files, and returns it.
func WriteProject(t testing.TB, from string, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	if from != "" {
		if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
			t.Fatalf("cannot copy the project: %v", err)
		}
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatalf("cannot write the project: %v", err)
		}
	}
	return dir
}

// PID returns the host's process id.
func (h *Host) PID() int { return h.process.Pid }

// Signal sends the host a signal: SIGHUP restarts the runtime, and SIGUSR1 applies.
func (h *Host) Signal(signal os.Signal) {
	h.t.Helper()
	if err := h.process.Signal(signal); err != nil {
		h.t.Fatalf("cannot signal the host: %v", err)
	}
}

// Wait waits for the host to exit, and returns its status: -1 if a signal killed it.
func (h *Host) Wait() int {
	h.t.Helper()
	Eventually(h.t, "the host to exit", h.hasExited)
	return h.status
}

// Stop stops the host, and fails the test unless it exits cleanly.
func (h *Host) Stop() {
	h.t.Helper()
	h.Signal(syscall.SIGTERM)
	if status := h.Wait(); status != 0 {
		h.t.Errorf("sighost exited with status %d", status)
	}
}

func (h *Host) hasExited() bool { return wake.Closed(h.exited) }

func (h *Host) cleanUp() {
	defer func() {
		_ = h.process.Kill()
		<-h.exited
		if strings.Contains(h.Log(), "WARNING: DATA RACE") {
			h.t.Error("the host or a module has a data race")
		}
		if h.t.Failed() {
			h.t.Logf("sighost's log:\n%s", h.log.excerpt())
		}
	}()
	if h.client != nil {
		h.client.Close()
	}
	if !h.hasExited() {
		h.Stop()
	}
}

// Eventually waits until the condition holds, and fails the test if that takes longer than [Patience].
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	held := poll(condition)
	if !held {
		t.Fatalf("gave up after %v waiting for %s", Patience, what)
	}
}

func poll(condition func() bool) (held bool) {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(pause*3/2, 25*time.Millisecond) {
		held = condition()
		if held || time.Now().After(deadline) {
			return held
		}
		time.Sleep(pause)
	}
}
