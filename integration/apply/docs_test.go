package apply_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

const docsMain = `package main

import (
	"errors"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

func main() {
	m := module.New(module.Info{Name: "docs", Version: "1"})
	m.Capsule(totalType)
	m.Capsule(capsule.Type{Name: "count", Inputs: totalType.Inputs, Outputs: totalType.Outputs, Properties: capsule.KeyProperties(), New: newCount})
	m.Serve()
}
`

const docsTest = `package main

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)
`

// buildFromDocs tests and builds a module of the code in the manual.
func buildFromDocs(t *testing.T) (binary string) {
	page, err := os.ReadFile(rig.Path("docs", "writing-capsules.md"))
	must(t, err)
	program, test := docsMain, docsTest
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.HasPrefix(block[1], "func Test") {
			test += block[1]
		} else {
			program += block[1]
		}
	}
	dir := moduletest.WriteProject(t, "", map[string]string{"main.go": program, "main_test.go": test})
	binary, source := filepath.Join(dir, "sig-docs"), filepath.Join(dir, "main.go")
	for _, args := range [][]string{
		{"test", rig.RaceFlag(), "-vet=off", source, filepath.Join(dir, "main_test.go")},
		{"build", rig.RaceFlag(), "-ldflags=-s -w", "-o", binary, source},
	} {
		command := exec.Command("go", args...)
		command.Dir = rig.Path()
		output, err := command.CombinedOutput()
		if err != nil || strings.Contains(string(output), "no tests to run") {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
	}
	return binary
}

func TestTheManualsCapsulesKeepTheirStateThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{
		Files:   map[string]string{"services/main.yaml": "capsules:\n  total: {type: total}\n  count: {type: count, from: total, key: \"'all'\"}\n"},
		Modules: []string{buildFromDocs(t)},
	})
	total, count := h.Watch("main/total"), h.Watch("main/count")
	h.Inject("main/total", value.Int(2))
	count.Expect(parse(t, `{"count":1,"key":"all"}`))
	h.Restart("docs")
	h.Inject("main/total", value.Int(3))
	total.Expect(value.Double(2), value.Double(5))
	count.Expect(parse(t, `{"count":2,"key":"all"}`))
}
