// Package js_test runs the JavaScript client's tests, against the real binaries.
package js_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

var relays = map[string]string{
	"configurations/plain.cfg": `{"type":"relay"}`,
	"configurations/kept.cfg":  `{"type":"relay"}`,
	"configurations/tick.cfg":  `{"type":"ticker","attr_value":{"interval_ms":10}}`,
	"services/main.cfg":        `{"auto_start":true,"execution":[{"name":"plain"},{"name":"kept"},{"name":"tick"}]}`,
}

// start runs a host with long poll, and returns the variable that names it.
func start(t *testing.T, files map[string]string, args ...string) string {
	t.Helper()
	rig.Node(t)
	return "SIG_URL=" + moduletest.Start(t, moduletest.Options{Files: files, Modules: []string{"long_poll"}, Args: args}).URL
}

func TestVectorsAndInput(t *testing.T) {
	rig.NodeTests(t, rig.Path("sdk", "js", "test", "vectors.test.js"))
	rig.NodeTests(t, rig.Path("sdk", "js", "test", "input.test.js"))
}

func TestClient(t *testing.T) {
	rig.Together(t, map[string]func(*testing.T){
		"subscriptions": func(t *testing.T) {
			rig.NodeTests(t, "subscriptions.test.js", start(t, relays, "--set", "signal_feed.retain=main/kept/*", "--set", "long_poll.hold=200ms"))
		},
		"recovery": func(t *testing.T) {
			rig.NodeTests(t, "recovery.test.js", start(t, relays, "--set", "signal_feed.retain=main/kept/*",
				"--set", "signal_feed.retain_signals=100", "--set", "signal_feed.max_connections=500"))
		},
		"patterns": func(t *testing.T) {
			rig.NodeTests(t, "patterns.test.js", start(t, relays, "--set", "signal_feed.retain=main/kept/*", "--set", "signal_feed.retain_signals=100"))
		},
		"times": func(t *testing.T) {
			service := "capsules:\n  timed: {type: timestamp, time: input}\n"
			rig.NodeTests(t, "times.test.js", start(t, map[string]string{"services/main.yaml": service}))
		},
		"tokens": func(t *testing.T) {
			tokens := moduletest.WriteProject(t, "", map[string]string{"tokens": "admin-0123456789ab admin\nread/0123456789ab== read main/tick/*\n"})
			rig.NodeTests(t, "tokens.test.js", start(t, relays, "--token-file", filepath.Join(tokens, "tokens")))
		},
		"a client that is not ours": func(t *testing.T) {
			rig.NodeTests(t, "session.test.js", "SIG_URL="+startCounter(t))
		},
	})
}

func startCounter(t *testing.T) string {
	t.Helper()
	rig.Node(t)
	return moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", "counter")}).URL
}

func TestFallingBehind(t *testing.T) {
	host := start(t, rig.Dashboard())
	tests := map[string]func(*testing.T){}
	for _, scenario := range []string{"unpaced", "hopeless"} {
		tests[scenario] = func(t *testing.T) { rig.NodeTests(t, "pacer.test.js", host, "SCENARIO="+scenario) }
	}
	for _, name := range proxies.Names {
		tests[name] = func(t *testing.T) {
			rig.NodeTests(t, "proxy.test.js", "SIG_URL="+proxies.Start(t, name, strings.TrimPrefix(host, "SIG_URL=")))
		}
	}
	rig.Together(t, tests)
}

func TestThePacerPreventsLoss(t *testing.T) {
	rig.NodeTests(t, "pacer.test.js", start(t, relays), "SCENARIO=paced")
}

func tsc() string { return rig.Path("integration", "node_modules", "typescript", "bin", "tsc") }

// run returns what a program prints.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func readFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = readFile(t, filepath.Join(dir, entry.Name()))
	}
	return files
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDeclarationsAreCurrent(t *testing.T) {
	fresh := t.TempDir()
	run(t, rig.Path("sdk", "js"), rig.Node(t), tsc(), "--outDir", fresh)
	if !maps.Equal(readFiles(t, fresh), readFiles(t, rig.Path("sdk", "js", "types"))) {
		t.Error("sdk/js/types is not what the JSDoc in sdk/js/src gives; run make js-types")
	}
}

// From a packed copy that is installed in another folder, the README's first example runs, and a
// TypeScript program compiles.
func TestPackedPackage(t *testing.T) {
	npm, url := rig.Tool(t, "npm"), startCounter(t)
	_, example, _ := strings.Cut(readFile(t, rig.Path("sdk", "js", "README.md")), "```js\n")
	example, _, _ = strings.Cut(example, "```")
	dir := moduletest.WriteProject(t, "", map[string]string{
		"package.json": `{"private":true,"type":"module"}`,
		"consumer.ts":  readFile(t, "consumer.ts"),
		"watch.mjs":    strings.ReplaceAll(example, "http://127.0.0.1:8080", url),
	})
	archive := run(t, dir, npm, "pack", "--silent", rig.Path("sdk", "js"))
	run(t, dir, npm, "install", "--offline", "--no-audit", "--no-fund", "./"+archive)
	if err := os.Symlink(rig.Path("integration", "node_modules", "ws"), filepath.Join(dir, "node_modules", "ws")); err != nil {
		t.Fatal(err)
	}
	if got := run(t, dir, rig.Node(t), "watch.mjs"); strings.Count(got, "int ") != 3 {
		t.Errorf("the example printed %q, want three ints", got)
	}
	run(t, dir, rig.Node(t), tsc(), "--strict", "--noEmit", "--skipDefaultLibCheck", "--module", "nodenext", "--target", "es2022", "consumer.ts")
}
