package manage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
)

func TestAGeneratedClientCompilesStrictlyAndWorks(t *testing.T) {
	t.Parallel()
	node, packages := rig.Tool(t, "node"), rig.Path("integration", "manage", "typed", "node_modules")
	if _, err := os.Stat(filepath.Join(packages, ".package-lock.json")); err != nil {
		rig.Missing(t, "integration/manage/typed/node_modules (make node-packages)")
	}
	a, dir := start(t, nil), t.TempDir()
	run := func(args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), node, args...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	program, err := os.ReadFile(filepath.Join("typed", "use.mts"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "use.mts"), program, 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(a.ok("GET /openapi.json", "").Body), 0o644))
	must(t, os.Symlink(packages, filepath.Join(dir, "node_modules")))

	run("node_modules/openapi-typescript/bin/cli.js", "openapi.json", "-o", "api.ts")
	generated, err := os.ReadFile(filepath.Join(dir, "api.ts"))
	must(t, err)
	for line := range strings.Lines(string(generated)) {
		// The generator declares its own empty sections at the top level.
		if strings.Contains(line, "Record<string, never>") && !strings.HasPrefix(line, "export type ") {
			t.Errorf("a free-form object has no fields: %s", line)
		}
	}
	run("node_modules/typescript/bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext", "use.mts")
	wantEqual(t, run("use.mjs", a.URL), `[{"interval_ms":250},1,"ticker","not_found"]`)
}
