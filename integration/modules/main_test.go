// Package modules_test tests the supervision of modules and the SDK, with the real host. The modules
// are this test binary, run again in one of its roles.
package modules_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) {
	if os.Getenv("SIGHOST_MODULE") == "" {
		rig.Main(m)
	}
	switch role := strings.Join(os.Args[1:], " "); role {
	case "judge":
		serveJudge()
	case "future":
		serveFutureProtocol()
	default:
		serveLab(role)
	}
}

// quickHealth is short enough to wait for, and long enough for a healthy module on a busy machine.
const quickHealth = "--health-timeout=2s"

var self, _ = os.Executable()

// as returns the shell command that becomes a module in that role.
func as(role string) string { return fmt.Sprintf("exec '%s' %s", self, role) }

// script writes an executable that runs the shell commands.
func script(t *testing.T, name string, commands ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rewrite(t, path, commands...)
	return path
}

func rewrite(t *testing.T, path string, commands ...string) {
	t.Helper()
	install(t, path, []byte("#!/bin/sh\n"+strings.Join(commands, "\n")+"\n"))
}

// install replaces an executable, which may be running.
func install(t *testing.T, path string, content []byte) {
	t.Helper()
	syscall.ForkLock.RLock() // A process forked now would hold the file open for writing.
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path+".new", content, 0o755))
	must(t, os.Rename(path+".new", path))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// chain is a service whose instances are wired in a row. Each is "NAME TYPE [PROPERTIES]", and may end
// in " -> RECEIVERS", which replaces its wiring.
func chain(service string, instances ...string) map[string]string {
	files, execution := map[string]string{}, make([]string, len(instances))
	for i, instance := range instances {
		instance, receivers, wired := strings.Cut(instance, " -> ")
		parts := append(strings.SplitN(instance, " ", 3), "{}")
		files["configurations/"+parts[0]+".cfg"] = fmt.Sprintf(`{"type":%q,"attr_value":%s}`, parts[1], parts[2])
		switch {
		case wired:
		case i+1 < len(instances):
			receivers = to(strings.Fields(instances[i+1])[0])
		default:
			receivers = "{}"
		}
		execution[i] = fmt.Sprintf(`{"name":%q,"receivers":%s}`, parts[0], receivers)
	}
	files["services/"+service+".cfg"] = `{"auto_start":true,"execution":[` + strings.Join(execution, ",") + `]}`
	return files
}

// to wires the default output to instances.
func to(names ...string) string {
	return `{"__default_terminal_value":[{"name":"` + strings.Join(names, `"},{"name":"`) + `"}]}`
}

func project(services ...map[string]string) map[string]string {
	files := map[string]string{}
	for _, service := range services {
		maps.Copy(files, service)
	}
	return files
}

// counting is the instance "source" of 0, 1, 2 …, so many each millisecond.
func counting(count int) string {
	return fmt.Sprintf(`source simulator {"end":1000000000000,"interval_ms":1,"count":%d}`, count)
}

// startLab runs a host with the lab module, and with the judge if the project uses it.
func startLab(t *testing.T, files map[string]string, args ...string) (h *moduletest.Host, binary string) {
	t.Helper()
	binary = script(t, "sig-lab", as(""))
	modules := []string{binary}
	if strings.Contains(fmt.Sprint(files), `"tally"`) {
		modules = append(modules, script(t, "sig-judge", as("judge")))
	}
	return moduletest.Start(t, moduletest.Options{Files: files, Modules: modules, Args: args}), binary
}

// refusedStart returns what a host says that must exit with status 1.
func refusedStart(t *testing.T, args ...string) string {
	t.Helper()
	sockets := socketsFolder(t)
	command := exec.Command(rig.Binary("sighost"), append([]string{"-p", t.TempDir()}, args...)...)
	command.Env = append(os.Environ(), "TMPDIR="+sockets)
	output, _ := command.CombinedOutput()
	if status := command.ProcessState.ExitCode(); status != 1 {
		t.Fatalf("got exit status %d, want 1: %s", status, output)
	}
	wantEmpty(t, sockets)
	return string(output)
}

// socketsFolder is a TMPDIR whose path is short enough for sockets.
func socketsFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func service(t *testing.T, h *moduletest.Host, name string) manage.Service {
	t.Helper()
	s, err := h.Manage().Service(t.Context(), name)
	must(t, err)
	return s
}

func wantRunning(t *testing.T, h *moduletest.Host, name string, discarded uint64) {
	t.Helper()
	if s := service(t, h, name); s.State != manage.Running || s.Discarded != discarded {
		t.Fatalf("the service %s is %s (%s) with %d discarded, want running with %d", name, s.State, s.Error, s.Discarded, discarded)
	}
}

func awaitFailure(t *testing.T, h *moduletest.Host, name string) (reason string) {
	t.Helper()
	moduletest.Eventually(t, name+" to fail", func() bool { return service(t, h, name).State == manage.Failed })
	return service(t, h, name).Error
}

// stopService returns how many signals the service has discarded.
func stopService(t *testing.T, h *moduletest.Host, name string) uint64 {
	t.Helper()
	_, err := h.Manage().StopService(t.Context(), name)
	must(t, err)
	return service(t, h, name).Discarded
}

func ints(from, count int) []value.Value {
	values := make([]value.Value, count)
	for i := range values {
		values[i] = value.Int(int64(from + i))
	}
	return values
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	must(t, err)
	return n
}

// awaitGone counts a zombie as gone: nothing may be there to reap an orphan.
func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		moduletest.Eventually(t, fmt.Sprint("the end of process ", pid), func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
