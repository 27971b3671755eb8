// Package history_test runs the module history in a real host. The test binary is also a module
// itself, whose capsule gives signals the times that a test wants.
package history_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) {
	if os.Getenv("SIGHOST_MODULE") == "" {
		rig.Main(m)
	}
	clock := module.New(module.Info{Name: "clock", Version: "1"})
	one := []string{capsule.Default}
	clock.Capsule(capsule.Type{Name: "stamp", Inputs: one, Outputs: one, New: newStamp})
	clock.Serve()
}

// newStamp turns [TIME, VALUE] into that value at that time, [TIME, VALUE, AT] into one with an own time too, and [COUNT] into a gap.
func newStamp(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
	return capsule.HandlerFunc(func(_ string, pair value.Value) {
		first, _ := pair.Item(0)
		number, _ := first.AsInt()
		var batch value.Batch
		if v, isSignal := pair.Item(1); isSignal {
			batch.SetTime(number * 1e6)
			third, _ := pair.Item(2)
			own, _ := third.AsInt()
			batch.AddAt(v, own*1e6)
		} else {
			batch.AddLost(uint64(number))
		}
		ctx.Output(capsule.Default).EmitBatch(batch)
	}), nil
}

var project = map[string]string{"services/cold.yaml": `
capsules:
  readings: {type: stamp}
  warm: {type: alarm, from: readings, key: input.key, raise: input.celsius > -15}
`, "services/main.yaml": `
capsules:
  past: {type: stamp}
  live: {type: relay}
  sign: {type: filter, from: live, condition: input > 0}
`}

type host struct {
	*moduletest.Host
	t *testing.T
}

// start runs a host whose state is in dir.
func start(t *testing.T, dir string, args ...string) host {
	t.Helper()
	return startWith(t, moduletest.Options{Args: append([]string{"--state-dir", dir}, args...)})
}

func startWith(t *testing.T, options moduletest.Options) host {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	options.Files, options.Modules = project, []string{"history", self}
	return host{moduletest.Start(t, options), t}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ref(path string) terminal.Ref {
	parsed, err := terminal.Parse(path)
	if err != nil {
		panic(err)
	}
	return parsed
}

// send injects JSON Lines, and waits until the history has as many more signals of that instance.
func (h host) send(path string, lines ...string) {
	h.t.Helper()
	want := h.kept(path)
	for _, line := range lines {
		if !strings.HasPrefix(line, "[") || strings.Contains(line, ",") {
			want++
		}
	}
	_, err := h.Client().Send(h.t.Context(), ref(path), strings.NewReader(strings.Join(lines, "\n")))
	must(h.t, err)
	moduletest.Eventually(h.t, "the signals of "+path, func() bool { return h.kept(path) == want })
}

func (h host) kept(path string) int64 {
	h.t.Helper()
	list, err := h.Client().HistoryList(h.t.Context())
	must(h.t, err)
	for _, kept := range list.Terminals {
		if kept.Terminal == ref(path).String() {
			return kept.Signals
		}
	}
	return 0
}

func at(unixMilli int64, signal any) string { return fmt.Sprintf("[%d,%v]", unixMilli, signal) }

func (h host) lines(path string, query client.HistoryQuery) (lines []client.HistoryLine) {
	h.t.Helper()
	answer, err := h.Client().History(h.t.Context(), ref(path), query)
	must(h.t, err)
	defer answer.Close()
	for {
		line, err := answer.Next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(h.t, err)
		lines = append(lines, line)
	}
}

// story returns the values of main/live, and the causes of its gaps.
func (h host) story() string {
	var words []string
	for _, line := range h.lines("main/live", client.HistoryQuery{}) {
		if line.Gap == client.NoGap {
			words = append(words, line.Value.String())
		} else {
			words = append(words, line.Cause)
		}
	}
	return strings.Join(words, " ")
}

func (h host) get(path string, headers ...string) rig.Response {
	h.t.Helper()
	return rig.Do(h.t, "GET", h.URL+"/history"+path, "", headers...)
}

// sigctl returns what the command printed, with its exit status.
func sigctl(t *testing.T, url string, args ...string) (output string, status int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), rig.Binary("sigctl"), append([]string{"--addr", url, "history"}, args...)...)
	command.Env = append(os.Environ(), "TZ=UTC", "GORACE=atexit_sleep_ms=0")
	text, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), command.ProcessState.ExitCode()
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}
