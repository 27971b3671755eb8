package host_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

var counter = rig.Path("examples", "counter")

// runToEnd runs a sighost that is expected to exit by itself, and checks that it leaves nothing behind.
func runToEnd(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	temp, err := os.MkdirTemp("", "t") // t.TempDir is too long a path to hold sockets.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	ctx, cancel := context.WithTimeout(t.Context(), moduletest.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, rig.Binary("sighost"), args...)
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "TMPDIR="+temp)
	text, _ := command.CombinedOutput()

	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("it left %v behind", left)
	}
	// Where /proc exists, a module is known by the folder in its environment.
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if environment, _ := os.ReadFile("/proc/" + process.Name() + "/environ"); bytes.Contains(environment, []byte(temp+"\x00")) {
			t.Errorf("it left the process %s running", process.Name())
		}
	}
	return string(text), command.ProcessState.ExitCode()
}

func wantFailure(t *testing.T, args []string, texts ...string) {
	t.Helper()
	output, status := runToEnd(t, args...)
	if status != 1 || !strings.HasPrefix(output, "sighost: ") || strings.Count(output, "sighost: ") != 1 {
		t.Errorf("got the status %d and %q, want 1 and one message", status, output)
	}
	rig.WantText(t, output, texts...)
}
