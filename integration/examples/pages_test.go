package examples_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// block is a fenced block of a page.
type block struct{ language, text string }

var fence = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

func blocks(page string) []block {
	var found []block
	for _, match := range fence.FindAllStringSubmatch(page, -1) {
		found = append(found, block{match[1], match[2]})
	}
	return found
}

// file returns the path that a block of YAML names in its first line.
func (b block) file() string {
	first, _, _ := strings.Cut(b.text, "\n")
	return strings.TrimPrefix(first, "# ")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// filesOf returns a page's blocks of YAML, by their paths.
func filesOf(t *testing.T, page string) map[string]string {
	files := map[string]string{}
	for _, b := range blocks(read(t, rig.Path(page))) {
		if b.language == "yaml" {
			files[b.file()] = b.text
		}
	}
	return files
}

// wantTestsToPass runs a project's own tests, and makes sure that none of them is passed over.
func wantTestsToPass(t *testing.T, project string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(project, "tests", "*"))
	count := 0
	for _, path := range paths {
		count += strings.Count(read(t, path), "- name: ")
	}
	ctx, cancel := context.WithTimeout(t.Context(), moduletest.Patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, rig.Binary("sighost"), "-p", project, "--test").CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	rig.WantText(t, string(output), fmt.Sprint(count, " test"))
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	files := filesOf(t, "docs/recipes.md")
	for path := range files {
		if files["services/"+filepath.Base(path)] == "" || files["tests/"+filepath.Base(path)] == "" {
			t.Errorf("the recipe of %s needs both a service and a test", path)
		}
	}
	wantTestsToPass(t, moduletest.WriteProject(t, "", files))
}

func TestTheFarms(t *testing.T) {
	t.Parallel()
	wantTestsToPass(t, rig.Path("examples", "farms"))
}

func TestTheServiceOfTheReadme(t *testing.T) {
	t.Parallel()
	files := filesOf(t, "README.md")
	if lines := strings.Count(files["services/cold.yaml"], "\n") - 1; lines != 10 {
		t.Errorf("the service has %d lines below its name, want 10", lines)
	}
	files["tests/cold.yaml"] = `
tests:
  - name: it does what the page says
    steps:
      - emit: readings
        values: [{id: fish, temp: -9}, {id: dairy, temp: -20}]
      - {at: 119s, expect: warm, values: [{state: false}, {state: false}]}
      - {at: 2m, expect: warm, value: {key: fish, state: true}}
      - {expect: publish, filled: [{topic: alarms/fish}, {topic: alarms/dairy}, {topic: alarms/fish}]}
      - {emit: readings, values: [{id: fish, temp: -16}, {id: fish, temp: -18}]}
      - {expect: warm, value: {state: false, value: {temp: -18}}}
`
	wantTestsToPass(t, moduletest.WriteProject(t, "", files))
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, rig.Path("README.md"))
	pages, _ := filepath.Glob(rig.Path("docs", "*.md"))
	for _, page := range pages {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("README.md has no link to docs/%s", filepath.Base(page))
		}
	}
}

// namedMethod is such as `sdk/module/outbox.go`: `outbox.take`.
var namedMethod = regexp.MustCompile("`(\\S+/\\S+\\.go)`: `(\\w+)\\.(\\w+)`")

func TestTheMethodsThatTheArchitectureNamesExist(t *testing.T) {
	named := namedMethod.FindAllStringSubmatch(read(t, rig.Path("docs", "architecture.md")), -1)
	if len(named) == 0 {
		t.Fatal("the page names no method")
	}
	for _, match := range named {
		file, receiver, method := match[1], match[2], match[3]
		declaration := regexp.MustCompile(`\b` + receiver + `(\[.*\])?\) ` + method + `\(`)
		if !declaration.MatchString(read(t, rig.Path(file))) {
			t.Errorf("%s does not declare %s.%s", file, receiver, method)
		}
	}
}
