// Package rig builds the product for the integration tests, and holds what they share beyond moduletest.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// checkout is two levels above the folder that go test starts each integration package in.
var checkout, _ = filepath.Abs("../..")

// Path returns the absolute path of something in the checkout.
func Path(parts ...string) string { return filepath.Join(checkout, filepath.Join(parts...)) }

// Binary returns the path of one of the product's binaries, as built for the tests.
func Binary(name string) string { return Path("bin", "test", name) }

// Main is the TestMain of every integration package. It brings the binaries up to date, with the race
// detector if the test has it, and checks for leaked goroutines at the end.
func Main(m *testing.M) {
	// `make test` has built them already, once for all packages.
	if os.Getenv("SIGHOST_BIN") != Binary("sighost") {
		build := exec.Command("make", "-s", "-C", Path(), "test-binaries", "INTEGRATION="+RaceFlag())
		output, err := build.CombinedOutput()
		if err != nil {
			fmt.Fprintf(os.Stderr, "cannot build the binaries: %v\n%s", err, output)
			os.Exit(1)
		}
		os.Setenv("SIGHOST_BIN", Binary("sighost"))
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0") // Or each binary takes a second to exit.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// Tool returns the path of a program that the test needs. Without it the test is skipped, or fails
// if SIGHOST_TEST_STRICT is set.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, Path("bin", "tools", name), "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Missing skips the test for want of something that .ci/run installs, or fails it if
// SIGHOST_TEST_STRICT is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if Strict() {
		t.Fatalf("%s is not installed", what)
	}
	if err := recordSkip(t.Name(), what); err != nil {
		t.Fatal(err)
	}
	t.Skipf("%s is not installed; `.ci/run install` installs it", what)
}

// recordSkip adds a line to the file that `make test` sums up at its end.
func recordSkip(test, missing string) error {
	path := os.Getenv("SIGHOST_TEST_SKIPPED")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	topLevel, _, _ := strings.Cut(test, "/")
	_, err = fmt.Fprintf(file, "%s\t%s\n", missing, topLevel)
	return err
}

// Strict reports whether no test may be skipped, as in CI.
func Strict() bool { return os.Getenv("SIGHOST_TEST_STRICT") != "" }

// Long reports whether the long form of a test is wanted, as by `make soak`.
func Long() bool { return os.Getenv("SIGHOST_TEST_LONG") != "" }

// RaceFlag is for a go command that a test runs: the race detector is on if it is in the test itself.
func RaceFlag() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}
