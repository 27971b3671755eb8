// Package project_test makes, checks, tests and converts projects as a user does.
package project_test

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// run returns a program's output, which must end with that status.
func run(t *testing.T, status int, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), moduletest.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, rig.Binary(program), args...)
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		t.Fatalf("%s %v: %v, want the status %d:\n%s", program, args, command.ProcessState, status, output)
	}
	return string(output)
}

func onDisk(t *testing.T, dir string) files {
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		found[path] = string(data)
		return err
	}))
	return found
}

func startIn(t *testing.T, dir string, args ...string) *moduletest.Host {
	return moduletest.Start(t, moduletest.Options{Args: append([]string{"-p", dir, "--modules", "http_server,mgmt_http"}, args...)})
}

func TestFromNoProjectToARunningOne(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "plant")
	rig.WantText(t, run(t, 1, "sighost", "-p", dir), "sigctl new project "+dir)
	run(t, 0, "sigctl", "new", "project", dir)
	written := onDisk(t, dir)
	rig.WantText(t, run(t, 1, "sigctl", "new", "project", dir), "is in the way")
	rig.WantText(t, run(t, 0, "sighost", "-p", dir, "--check"), "no problems; found 1 service")
	rig.WantText(t, run(t, 0, "sighost", "-p", dir, "--test"), "2 tests passed")
	rig.WantText(t, run(t, 1, "sighost", "-p", dir, "--test", "--param", "limit=10"), "FAIL  tests/fridge.yaml:", "1 of 2 tests failed")
	wantEqual(t, onDisk(t, dir), written)

	h := startIn(t, dir, "--param", "limit=7")
	rig.WantText(t, rig.Do(t, "GET", h.URL+"/services/fridge/instances/warm", "").Body, `"for_ms":5000`, `7"`)
	rig.WantText(t, h.Log(), "count=1 found=1")
}

// inTheDocs returns each block of YAML that begins with its file's name.
func inTheDocs(t *testing.T) files {
	found := files{}
	for _, page := range []string{"projects.md", "testing-projects.md"} {
		text, err := os.ReadFile(rig.Path("docs", page))
		must(t, err)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(# (\\S+)\n.*?)```").FindAllStringSubmatch(string(text), -1) {
			found[block[2]] = block[1]
		}
	}
	return found
}

func TestTheProjectOfTheDocs(t *testing.T) {
	t.Parallel()
	project := inTheDocs(t)
	rig.WantText(t, run(t, 0, "sighost", "-p", moduletest.WriteProject(t, "", project), "--test"), "3 tests passed")

	sound := moduletest.WriteProject(t, "", project)
	rig.WantText(t, run(t, 0, "sighost", "-p", sound, "--check"), "no problems", "a start needs --module mqtt")
	if said := run(t, 0, "sighost", "-p", sound, "--check", "--module", "mqtt"); strings.Contains(said, "needs") {
		t.Errorf("with the module, the check says %s", said)
	}
	rig.WantText(t, run(t, 1, "sighost", "-p", sound, "--check", "--module", "mqtt", "--disable", "mqtt"), "mqtt, which is disabled")

	project["tests/cold.yaml"] = strings.Replace(project["tests/cold.yaml"], "expect: publish", "expect: pubish", 1)
	dir := moduletest.WriteProject(t, "", project)
	rig.WantText(t, run(t, 1, "sighost", "-p", dir), "services/cold.yaml:5: capsules.telemetry.type", "add --module mqtt")
	rig.WantText(t, run(t, 1, "sighost", "-p", dir, "--check", "--module", "mqtt"), "tests/cold.yaml:15: tests[0].steps[5].expect", "did you mean publish?")
}

func TestCheckSaysWhatItPassedOver(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", files{"services/main.json": "{}"})
	rig.WantText(t, run(t, 0, "sighost", "-p", dir, "--check"), "found no service", "sigctl new project", "passed over services/main.json")
	rig.WantText(t, run(t, 1, "sighost", "-p", dir, "--test"), "has no tests")
}

// graphs returns what a host shows of a project's services, but for where an instance comes from.
func graphs(t *testing.T, h *moduletest.Host) map[string]any {
	shown := map[string]any{}
	for _, name := range []string{"main", "spare"} {
		service := rig.Decode[manage.Service](t, rig.Do(t, "GET", h.URL+"/services/"+name, ""))
		shown[name] = []any{service.State, service.Links}
		for _, node := range service.Instances {
			instance := rig.Decode[manage.Instance](t, rig.Do(t, "GET", h.URL+"/services/"+name+"/instances/"+node.Name, ""))
			shown[name+"/"+node.Name] = []any{instance.Type, instance.Properties}
		}
	}
	return shown
}

var format1 = rig.Path("host", "internal", "project", "testdata", "format-1")

func TestAConvertedProjectRunsTheSame(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, format1, files{"configurations/Unused.cfg": `{"type":"relay"}`})
	must(t, os.Chmod(filepath.Join(dir, "configurations/Sim.cfg"), 0o600))
	stored := onDisk(t, dir)
	h := startIn(t, dir)
	before := graphs(t, h)
	rig.WantText(t, run(t, 1, "sigctl", "convert", dir), "stop it first")
	h.Stop()
	wantEqual(t, onDisk(t, dir), stored)

	run(t, 0, "sigctl", "convert", dir)
	wantEqual(t, slices.Sorted(maps.Keys(onDisk(t, dir))), []string{"configurations/Unused.cfg", "services/main.yaml", "services/spare.yaml"})
	info, err := os.Stat(filepath.Join(dir, "services/main.yaml"))
	must(t, err)
	wantEqual(t, info.Mode(), 0o600)
	rig.WantText(t, run(t, 0, "sigctl", "convert", dir), "nothing to convert")
	wantEqual(t, graphs(t, startIn(t, dir)), before)
}

func TestConvertRemovesNothingThatItHasNotReplaced(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, format1, files{"services/broken.cfg": "{"})
	stored := onDisk(t, dir)
	rig.WantText(t, run(t, 1, "sigctl", "convert", dir), "services/broken.cfg: line 1", "Nothing was converted")
	wantEqual(t, onDisk(t, dir), stored)

	dir = moduletest.WriteProject(t, format1, files{"services/main.yaml": "capsules: {}"})
	rig.WantText(t, run(t, 1, "sigctl", "convert", dir), "services/main.cfg is left as it is: services/main.yaml is there already")
	must(t, os.Remove(filepath.Join(dir, "services/main.yaml")))
	rig.WantText(t, run(t, 0, "sighost", "-p", dir, "--check"), "found 2 services")
}
