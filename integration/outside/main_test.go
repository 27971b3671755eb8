// Package outside_test runs the modules exec and http_client against real programs and servers.
package outside_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { rig.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, module, service string, args ...string) *moduletest.Host {
	t.Helper()
	return moduletest.Start(t, moduletest.Options{Files: map[string]string{"services/main.yaml": service}, Modules: []string{module}, Args: args})
}

// refused returns what --check says of a service that it must refuse.
func refused(t *testing.T, module, service string, args ...string) string {
	t.Helper()
	dir := moduletest.WriteProject(t, "", map[string]string{"services/main.yaml": service})
	output, err := exec.Command(rig.Binary("sighost"), append([]string{"--check", "-p", dir, "--module", module}, args...)...).CombinedOutput()
	if err == nil {
		t.Fatalf("--check accepted:\n%s", service)
	}
	return string(output)
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	syscall.ForkLock.RLock() // A process forked now would hold a script open for writing.
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// fromManual returns the code block of docs/outside.md that holds the text.
func fromManual(t *testing.T, text string) string {
	t.Helper()
	page, err := os.ReadFile(rig.Path("docs", "outside.md"))
	must(t, err)
	for _, block := range regexp.MustCompile("(?s)```[a-z]*\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("the manual has no block with %q", text)
	return ""
}

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	must(t, err)
	return v
}

func ints(count int) (values []value.Value) {
	for n := range count {
		values = append(values, value.Int(int64(n)))
	}
	return values
}

func wantGap(t *testing.T, w *moduletest.Watcher) {
	t.Helper()
	if event := w.Next(); event.Gap != client.Lost || !event.Inexact {
		t.Fatalf("got %+v, want an inexact gap", event)
	}
}

// awaitFailure waits until an instance's last failure holds the text.
func awaitFailure(t *testing.T, h *moduletest.Host, instance, text string) (found manage.Node) {
	t.Helper()
	moduletest.Eventually(t, "a failure with "+text, func() bool {
		service, err := h.Manage().Service(t.Context(), "main")
		must(t, err)
		for _, node := range service.Instances {
			if node.Name == instance && node.LastFailure != nil && strings.Contains(node.LastFailure.Reason, text) {
				found = node
				return true
			}
		}
		return false
	})
	return found
}
