package outside_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func startProgram(t *testing.T, path, properties string) *moduletest.Host {
	t.Helper()
	return start(t, "exec", "capsules:\n  p: {type: exec, command: it"+properties+"}\n", "--set", "exec.commands=it="+path)
}

func TestTheManualsScriptScoresReadings(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "python3")
	script := write(t, "score.py", fromManual(t, "#!/usr/bin/env python3"))
	h := start(t, "exec", fromManual(t, "type: exec"), "--set", "exec.commands=score="+script)
	scored := h.Watch("main/scored")
	h.Inject("main/reading", parse(t, `{"key":"pümp \"7\"\n","vibration":3}`))
	scored.Expect(parse(t, `{"key":"pümp \"7\"\n","score":1.5}`))
}

func TestAScriptThatIsKilledPrintsJunkOrCrashesShowsItAndComesBack(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "python3")
	h := startProgram(t, rig.Path("integration", "outside", "testdata", "unruly.py"), ", timeout: 1h")
	out, errors := h.Watch("main/p"), h.Watch("main/p/error")
	works := func() {
		t.Helper()
		h.Inject("main/p", value.Int(21))
		if got := out.Next(); got.Value != value.Int(42) {
			t.Fatalf("got %+v", got)
		}
	}

	h.Inject("main/p", value.String("pid"))
	pid, _ := out.Next().Value.AsInt()
	must(t, syscall.Kill(int(pid), syscall.SIGKILL))
	wantGap(t, out)
	awaitFailure(t, h, "p", "signal: killed")
	works()

	h.Inject("main/p", value.String("junk"))
	rig.WantText(t, errors.Next().Value.String(), `"payload":"Loading model..."`)
	awaitFailure(t, h, "p", `printed "Loading model...", which is not a JSON value`)
	works()

	h.Inject("main/p", value.String("long"))
	awaitFailure(t, h, "p", "longer than the limit")
	works()

	h.Inject("main/p", value.String("half"))
	wantGap(t, out)
	if node := awaitFailure(t, h, "p", "exit status 1); it last wrote: ValueError: sensor on fire"); node.Failed != 4 {
		t.Errorf("there were %d failures", node.Failed)
	}
	h.WaitForLog("Traceback")
	works()
}

func TestAHungScriptIsKilledAndTheNextGetsWhatItLeftUnread(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "python3")
	wrapper := write(t, "wrapper", "#!/bin/sh\n'"+rig.Path("integration", "outside", "testdata", "unruly.py")+"'\nexit $?\n")
	h := startProgram(t, wrapper, ", timeout: 3s")
	out := h.Watch("main/p")
	h.Inject("main/p", value.String("pid"), value.String("hang"))
	var pid int64
	for pid == 0 { // A slow machine may cost the first program its time.
		pid, _ = out.Next().Value.AsInt()
	}
	out.Expect(value.String("hanging"))

	h.Inject("main/p", value.Int(1), value.Int(2))
	wantGap(t, out)
	out.Expect(value.Int(2), value.Int(4))
	awaitFailure(t, h, "p", "left its input unread for 3s")
	if runtime.GOOS == "linux" {
		moduletest.Eventually(t, "the wrapper's child to end", func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestAStopWaitsForAllThatAProgramPrints(t *testing.T) {
	t.Parallel()
	h := startProgram(t, write(t, "summing", "#!/bin/sh\ncat\nprintf '\"goodbye\"'\n"), ", timeout: 1h")
	out, numbers := h.Watch("main/p"), ints(5000)
	h.Inject("main/p", numbers...)
	_, err := h.Manage().StopService(t.Context(), "main")
	must(t, err)
	for _, want := range append(numbers, value.String("goodbye")) {
		if got := out.Next(); got.Value != want || got.Count > 0 {
			t.Fatalf("got %+v, want %s", got, want)
		}
	}
}

func TestAProgramWithoutInputIsASourceAndGetsItsArgsAsText(t *testing.T) {
	t.Parallel()
	source := write(t, "source", "#!/bin/sh\nwhile :; do printf '[%s,\"%s\"]\\n' \"$SIGHOST_ARGS\" \"$SIGHOST_INSTANCE$SIGHOST_MODULE\"; sleep 0.1; done\n")
	h := startProgram(t, source, `, args: {port: "$(echo no); 'x'", n: 2}`)
	h.Watch("main/p").Expect(parse(t, `[{"n":2,"port":"$(echo no); 'x'"},"p"]`))
	_, err := h.Manage().StopService(t.Context(), "main")
	must(t, err)
	if body := h.Get("/services/main"); !strings.Contains(body, `"failed":0`) || strings.Contains(body, "discarded") {
		t.Errorf("after the stop: %s", body)
	}
}

func TestAProgramThatKeepsEndingHoldsNothingUpAndItsLinesAreCounted(t *testing.T) {
	t.Parallel()
	h := startProgram(t, write(t, "broken", "#!/bin/sh\nexit 3\n"), "")
	large := value.String(strings.Repeat("x", 500_000))
	for range 20 {
		h.Inject("main/p", large)
	}
	awaitFailure(t, h, "p", "exit status 3")
	moduletest.Eventually(t, "lines to be given up", func() bool { return h.Metric("sighost_service_discarded_total") > 0 })
}

func TestAProjectCanNameOnlyTheOperatorsPrograms(t *testing.T) {
	t.Parallel()
	rig.WantText(t, refused(t, "exec", "capsules:\n  p: {type: exec, command: /bin/sh}\n", "--set", "exec.commands=copy=cat"),
		"main.yaml:2", `"/bin/sh" is not a name in the setting exec.commands`, "which has: copy")
	rig.WantText(t, refused(t, "exec", "capsules: {}\n", "--set", "exec.commands=a=/no/such/program"), "a cannot be run", "/no/such/program")
	rig.WantText(t, refused(t, "exec", "capsules: {}\n", "--set", "exec.commands=cat"), "is not NAME=PATH")
}
