// Package field_test runs the modules modbus and opcua against pymodbus and asyncua.
package field_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { rig.Main(m) }

// script is a running program of testdata, which answers each line of JSON with one.
type script struct {
	t       *testing.T
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Reader
	// kill ends it as a power cut would.
	kill func()
}

func startScript(t *testing.T, name string, args ...string) *script {
	t.Helper()
	command := exec.Command(rig.Tool(t, "devices/bin/python"), append([]string{filepath.Join("testdata", name)}, args...)...)
	var complaints strings.Builder
	command.Stderr = &complaints
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	kill := sync.OnceFunc(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	t.Cleanup(func() {
		kill()
		if t.Failed() {
			t.Logf("%s said:\n%.4000s", name, &complaints)
		}
	})
	return &script{t: t, command: command, input: input, output: bufio.NewReader(output), kill: kill}
}

// do runs a command, and returns its answer.
func (s *script) do(words ...any) value.Value {
	s.t.Helper()
	if err := json.NewEncoder(s.input).Encode(words); err != nil {
		s.t.Fatal(err)
	}
	return s.answer()
}

func (s *script) answer() value.Value {
	s.t.Helper()
	defer time.AfterFunc(2*moduletest.Patience, s.kill).Stop()
	line, err := s.output.ReadBytes('\n')
	if err != nil {
		s.t.Fatalf("%s gave no answer: %v", s.command.Args[1], err)
	}
	answer, _ := value.ParseJSON(line) // null is no value.
	return answer
}

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// fieldOf returns a field of a map as JSON, or "".
func fieldOf(v value.Value, name string) string {
	found, ok := v.Field(name)
	if !ok {
		return ""
	}
	return found.String()
}

// await passes over all that comes before an event that fits.
func await(t *testing.T, w *moduletest.Watcher, what string, fits func(client.Event) bool) client.Event {
	t.Helper()
	for deadline := time.Now().Add(moduletest.Patience); ; {
		next := w.Next()
		if fits(next) {
			return next
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s did not come; the last was %s", what, next.Value)
		}
	}
}

// awaitText waits for a signal whose JSON holds each of the texts.
func awaitText(t *testing.T, w *moduletest.Watcher, texts ...string) client.Event {
	t.Helper()
	return await(t, w, strings.Join(texts, " with "), func(e client.Event) bool {
		for _, text := range texts {
			if !strings.Contains(e.Value.String(), text) {
				return false
			}
		}
		return e.Gap == client.NoGap
	})
}

func awaitGap(t *testing.T, w *moduletest.Watcher) {
	t.Helper()
	await(t, w, "a gap", func(e client.Event) bool { return e.Inexact })
}

// sighost runs the binary to its end, and returns what it printed.
func sighost(t *testing.T, args ...string) (output string, err error) {
	printed, err := exec.CommandContext(t.Context(), rig.Binary("sighost"), args...).CombinedOutput()
	return string(printed), err
}

// sandboxed returns the flags that run a bundled module in the sandbox.
func sandboxed(t *testing.T, name string, settings map[string]string, paths ...string) []string {
	entry, _ := json.Marshal(map[string]any{"name": name, "sandbox": true, "settings": settings, "allow_paths": paths})
	config := `{"modules": [{"name": "http_server"}, {"name": "mgmt_http"}, {"name": "signal_feed"}, ` + string(entry) + "]}"
	return []string{"--config", filepath.Join(moduletest.WriteProject(t, "", map[string]string{"host.json": config}), "host.json")}
}
