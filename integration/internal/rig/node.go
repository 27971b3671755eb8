package rig

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"
)

var someTestPassed = regexp.MustCompile(`(?m)^ℹ pass [1-9]`)

// Node returns the path of node, if it and the packages of integration/package.json are installed.
func Node(t testing.TB) string {
	t.Helper()
	node := Tool(t, "node")
	if _, err := os.Stat(Path("integration", "node_modules", ".package-lock.json")); err != nil {
		Missing(t, "integration/node_modules (make node-packages)")
	}
	return node
}

// NodeTests runs a file of node:test tests, with further environment variables as NAME=VALUE.
func NodeTests(t *testing.T, file string, env ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, Node(t), "--test-reporter=spec", file)
	command.Env = append(append(os.Environ(), "FORCE_COLOR=0"), env...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // It then ends its browser.
	command.WaitDelay = 5 * time.Second
	output, err := command.CombinedOutput()
	if err != nil || !someTestPassed.Match(output) {
		t.Fatalf("%s: %v\n%s", file, err, output)
	}
	t.Logf("%s", output)
}
