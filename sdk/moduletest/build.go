package moduletest

import (
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Build compiles the main package in pkgDir, which is "." for the test's own, and returns the path of
// the binary, for [Options.Modules]. It has the race detector if the test has.
func Build(t testing.TB, pkgDir string) string {
	t.Helper()
	dir, err := filepath.Abs(pkgDir)
	if err != nil {
		t.Fatalf("cannot build %s: %v", pkgDir, err)
	}
	binary := filepath.Join(t.TempDir(), "sig-"+strings.TrimPrefix(filepath.Base(dir), "sig-"))
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	command := exec.Command("go", args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("cannot build %s: %v\n%s", dir, err, output)
	}
	return binary
}
