package modules_test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestNodeModule(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "node")
	if _, err := os.Stat(rig.Path("examples", "node-module", "node_modules")); err != nil {
		rig.Missing(t, "what `make node-packages` fetches")
	}
	h := moduletest.Start(t, moduletest.Options{
		Project: rig.Path("examples", "node-module", "project"),
		Files:   project(chain("probe", `s scale {"factor":-2}`), chain("load", counting(5), "same scale", "count counter")),
		Modules: []string{rig.Path("examples", "node-module", "sig-scale")}, Args: []string{"--set", "scale.label=mine"},
	})
	rest := []value.Value{value.Bool(true), value.String("é"), value.List(value.Int(1), value.Map(nil))}
	probe := func() {
		scaled, other := h.Watch("probe/s"), h.Watch("probe/s/other")
		h.Inject("probe/s", value.Int(-300), rest[0], rest[1], value.Double(0.25), rest[2], value.Int(1<<40))
		scaled.Expect(value.Double(600), value.Double(-0.5), value.Double(-(1 << 41)))
		other.Expect(rest...)
	}
	probe()
	rig.WantText(t, rig.Do(t, http.MethodGet, h.URL+"/scale", "").Want(t, http.StatusOK).Body, `"label":"mine"`, `"other":3`)
	rig.WantText(t, h.Log(), "[INFO]  scale: started: node=v")
	if scaled := h.Metric("sighost_scale_scaled_total"); scaled < 3 {
		t.Errorf("the metric is %v", scaled)
	}

	h.Restart("scale")
	if discarded := stopService(t, h, "load"); discarded != 0 {
		t.Errorf("an upgrade and a stop discarded %d", discarded)
	}
	h.Kill("scale")
	last := h.WaitForRecovery("scale").PID
	probe()
	h.Watch("main/half").Next()
	h.Signal(syscall.SIGKILL)
	h.Wait()
	awaitGone(t, last)
}

func TestEmbedExample(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), moduletest.Build(t, rig.Path("examples", "embed")),
		moduletest.WriteProject(t, rig.Path("examples", "embed", "project"), nil))
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	awaited := map[string]bool{`got "hello"`: true, "got 2": true}
	for lines, read := bufio.NewScanner(output), 0; len(awaited) > 0 && read < 40 && lines.Scan(); read++ {
		delete(awaited, lines.Text())
	}
	must(t, command.Process.Signal(syscall.SIGTERM))
	if err := command.Wait(); err != nil || len(awaited) > 0 {
		t.Errorf("it ended with %v, and never printed %v", err, awaited)
	}
}

func TestNewModule(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my modules")
	must(t, os.Mkdir(dir, 0o700))
	run := func(wantStatus int, in, program string, args ...string) string {
		t.Helper()
		command := exec.Command(program, args...)
		command.Dir, command.Env = in, append(os.Environ(), "GOPROXY=off", "GOFLAGS=-mod=readonly")
		said, _ := command.CombinedOutput()
		if status := command.ProcessState.ExitCode(); status != wantStatus {
			t.Fatalf("%s %v: got status %d, want %d:\n%s", program, args, status, wantStatus, said)
		}
		return string(said)
	}
	sigctl, installed := rig.Binary("sigctl"), filepath.Join(t.TempDir(), "sigctl")
	install(t, installed, readFile(t, sigctl))
	rig.WantText(t, run(2, dir, sigctl, "new", "module", "Acme-Tools"), "lower-case letters")
	rig.WantText(t, run(2, dir, sigctl, "new", "module", "acme", "--source", dir), "not a checkout")
	rig.WantText(t, run(2, dir, installed, "new", "module", "acme"), "--source")
	wantEmpty(t, dir)

	rig.WantText(t, run(0, dir, installed, "new", "module", "acme_tools", "--source", rig.Path()), "cd sig-acme-tools")
	rig.WantText(t, run(1, dir, sigctl, "new", "module", "acme_tools"), "there already")
	if text := readFile(t, filepath.Join(dir, "sig-acme-tools", "go.mod")); strings.Contains(string(text), rig.Path()) {
		t.Errorf("go.mod has a path into the checkout:\n%s", text)
	}
}
