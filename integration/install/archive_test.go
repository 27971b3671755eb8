package install_test

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

var (
	code        = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func wantNoDeadLink(t *testing.T, archive string) {
	links := 0
	err := filepath.WalkDir(archive, func(page string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(page, ".md") {
			return err
		}
		prose := inlineCode.ReplaceAllString(code.ReplaceAllString(read(t, page), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			links++
			if !leadsSomewhere(t, page, found[1]) {
				t.Errorf("%s links to %s", strings.TrimPrefix(page, archive), found[1])
			}
		}
		return nil
	})
	if err != nil || links == 0 {
		t.Errorf("found %d links, and %v", links, err)
	}
}

func leadsSomewhere(t *testing.T, page, target string) bool {
	if strings.Contains(target, "://") {
		return true
	}
	path, anchor, _ := strings.Cut(target, "#")
	if path != "" {
		page = filepath.Join(filepath.Dir(page), path)
	}
	if _, err := os.Stat(page); err != nil || anchor == "" {
		return err == nil
	}
	for _, found := range heading.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

// wantSmallWhenIdle is here because the other tests' binaries have the race detector.
func wantSmallWhenIdle(t *testing.T, archive string) {
	if runtime.GOOS != "linux" {
		t.Skip("memory is measured on Linux only")
	}
	t.Setenv("SIGHOST_BIN", filepath.Join(archive, "bin", "sighost"))
	h := moduletest.Start(t, moduletest.Options{Project: filepath.Join(archive, "examples", "counter")})
	status := read(t, fmt.Sprintf("/proc/%d/status", h.PID()))
	kib, err := strconv.Atoi(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindStringSubmatch(status)[1])
	if err != nil {
		t.Fatal(err)
	}
	modules, err := h.Manage().Modules(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	own := uint64(kib) << 10
	for _, m := range modules {
		own += m.MemoryBytes
	}
	t.Logf("%.1f MiB", float64(own)/(1<<20))
	// The Go runtime keeps some memory for each core.
	if own > 20<<20 && runtime.NumCPU() <= 4 {
		t.Errorf("the host and its modules have %d KiB of their own", own>>10)
	}
}

// shipNewModule does what the new module's README says, as a vendor and then as an operator.
func shipNewModule(t *testing.T, archive string) {
	t.Setenv("PATH", filepath.Join(archive, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("SIGHOST_BIN", "")
	t.Setenv("GOPROXY", "off") // Building the archive has fetched the libraries.
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOFLAGS", "-trimpath") // So that it shares the compiled libraries of that build.
	made, moved := t.TempDir(), filepath.Join(t.TempDir(), "my modules")
	run(t, made, "sigctl", "new", "module", "acme")
	if err := os.Rename(filepath.Join(made, "sig-acme"), moved); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(read(t, moved, "go.mod"), archive) {
		t.Error("go.mod has a path into the archive")
	}
	rig.WantText(t, read(t, moved, "README.md"), "sigctl modules install sig-acme")
	rig.WantText(t, run(t, moved, "go", "test", "-vet=off", "-count=1", "-v"), "--- PASS: TestWorksBeforeAndAfterACrash")
	run(t, moved, "go", "build")

	config := filepath.Join(moduletest.WriteProject(t, "", map[string]string{"sighost.json": "{}"}), "sighost.json")
	h := moduletest.Start(t, moduletest.Options{Args: []string{"--config", config}})
	run(t, moved, "sigctl", "modules", "install", "sig-acme", "--config", config)
	t.Setenv("SIG_ADDR", h.URL)
	rig.WantText(t, run(t, moved, "sigctl", "apply"), "added module acme")
	rig.WantText(t, h.Get("/acme/status"), `"greeting":"hello"`)
	if rig.Long() {
		crossCompile(t, moved)
	}
}

// crossCompile is for the long form, since it compiles every library once more.
func crossCompile(t *testing.T, dir string) {
	run(t, dir, "env", "GOOS=linux", "GOARCH=arm64", "go", "build", "-o", "dist/linux-arm64/")
	crossed, err := elf.Open(filepath.Join(dir, "dist", "linux-arm64", "sig-acme"))
	if err != nil {
		t.Fatal(err)
	}
	defer crossed.Close()
	if crossed.Machine != elf.EM_AARCH64 {
		t.Errorf("it was built for %v", crossed.Machine)
	}
}
