package apply_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

const watching = `capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: input.id, raise: input.temp > 0}
  sum: {type: window, from: in, value: input.temp, interval: 8000h}
`

func logOf(dir string) string { return filepath.Join(dir, ".state", "services.log") }

// written tells one content of the state file from another.
func written(dir string) string {
	info, err := os.Stat(logOf(dir))
	if err != nil {
		return "none"
	}
	return fmt.Sprint(info.Size(), info.ModTime())
}

func awaitWrite(t *testing.T, dir, before string) {
	t.Helper()
	moduletest.Eventually(t, "a snapshot", func() bool { return written(dir) != before })
}

func TestStateOutlivesRestartsOfTheRuntimeTheHostAndTheService(t *testing.T) {
	t.Parallel()
	dir := projectWith(t, watching)
	h := startIn(t, dir)
	h.Inject("main/in", parse(t, `{"id":"a","temp":1}`))
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("runtime restarted")
	h.Inject("main/in", parse(t, `{"id":"a","temp":2}`))
	h.Stop()

	h = startIn(t, dir)
	warm := h.Watch("main/warm")
	h.Inject("main/in", parse(t, `{"id":"a","temp":3}`), parse(t, `{"id":"b","temp":4}`))
	wantNext(t, warm, `"key":"b"`)

	_, err := h.Manage().RestartService(t.Context(), "main")
	must(t, err)
	h.Stop()
	h = startIn(t, dir)
	if keys := stateOf(t, h, "warm", "").KeyCount; keys != 2 {
		t.Errorf("%d keys outlived the restart of the service", keys)
	}
	if state := string(stateOf(t, h, "sum", "").State); !strings.Contains(state, `"count":4`) {
		t.Errorf("the window has %s", state)
	}
}

func TestAnApplyTurnsKeepStateOnAndOff(t *testing.T) {
	t.Parallel()
	dir := projectWith(t, "keep_state: false\n"+watching)
	h := startIn(t, dir)
	h.Inject("main/in", parse(t, `{"id":"a","temp":1}`))
	for _, keep := range []bool{true, false} {
		save(t, dir, fmt.Sprintf("keep_state: %v\n%s", keep, watching))
		applied, err := h.Manage().ApplyService(t.Context(), "main", false)
		wantChanges(t, applied, err, "changed service main: keep_state")
		h.Stop()
		save(t, dir, watching)
		h = startIn(t, dir)
		if kept := stateOf(t, h, "warm", "").KeyCount == 1; kept != keep {
			t.Errorf("keep_state: %v; kept: %v", keep, kept)
		}
	}
}

func TestAHostWithNothingNewWritesNothing(t *testing.T) {
	t.Parallel()
	// An alarm on the list has its starts and stops in the journal.
	dir := projectWith(t, strings.Replace(watching, "type: alarm,", "type: alarm, severity: none,", 1)+"  idle: {type: relay}\n")
	startIn(t, dir).Stop()
	if _, err := os.Stat(filepath.Join(dir, ".state")); err == nil {
		t.Error("the state folder was made without need")
	}

	h := startIn(t, dir)
	h.Inject("main/in", parse(t, `{"id":"a","temp":1}`))
	h.Stop()
	before := written(dir)
	h = startIn(t, dir)
	h.Inject("main/idle", value.Int(1))
	h.Stop()
	if after := written(dir); after != before {
		t.Errorf("the file went from %s to %s", before, after)
	}
	ignored, err := os.ReadFile(filepath.Join(dir, ".state", ".gitignore"))
	if err != nil || string(ignored) != "*\n" {
		t.Errorf(".gitignore: %q, %v", ignored, err)
	}
}

func TestASecondHostNamesTheFirstAndKeepsNoState(t *testing.T) {
	t.Parallel()
	dir := projectWith(t, watching)
	first := startIn(t, dir)
	first.Inject("main/in", parse(t, `{"id":"a","temp":1}`))
	awaitWrite(t, dir, "none")
	holder := fmt.Sprint("process ", first.PID())

	second := startIn(t, dir)
	second.Inject("main/in", parse(t, `{"id":"b","temp":1}`))
	rig.WantText(t, second.Get("/system"), `"kept":false`, holder)
	rig.WantText(t, second.Log(), "state is not kept", holder)
	second.Stop()

	output, err := exec.Command(rig.Binary("sighost"), "-p", dir, "--state-dir", filepath.Join(dir, ".state")).CombinedOutput()
	if err == nil || !strings.Contains(string(output), holder) {
		t.Errorf("a host that names the folder gave %v: %s", err, output)
	}
	first.Stop()
	if keys := stateOf(t, startIn(t, dir), "warm", "").Keys; len(keys) != 1 || keys["a"] == nil {
		t.Errorf("the keys are %s", keys)
	}
}

func TestAHostStartsWithADamagedFileAndSaysSo(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", map[string]string{"services/main.yaml": watching, ".state/services.log": "junk"})
	h := startIn(t, dir)
	rig.WantText(t, h.Get("/system"), `"kept":true`, "services.log.damaged-")
	rig.WantText(t, h.Log(), "some kept state is lost")
}

func TestKillsLeaveAStateThatOpens(t *testing.T) {
	t.Parallel()
	killAtRandom(t, 3)
}

func TestSoakKillsLeaveAStateThatOpens(t *testing.T) {
	if !rig.Long() {
		t.Skip("the long form")
	}
	killAtRandom(t, 200)
}

// busy has a state that keeps the snapshots large, and the test's clock as the state of stamp.
const busy = `capsules:
  stamp: {type: accumulate, initial: 0, update: input}
  source: {type: simulator, end: 1000000000000, interval_ms: 10, count: 200}
  padded: {type: transform, from: source, expression: "{id: input % 5000, n: input, pad: '` + padding + `'}"}
  last: {type: accumulate, from: padded, key: input.id, initial: 0, update: input}
`

const padding = "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"

func killAtRandom(t *testing.T, kills int) {
	dir, random := projectWith(t, busy), seeded(t)
	var onDisk, lastSent, worstAge int64 // Unix milliseconds, and a difference of them
	duringWrites := 0
	for round := range kills + 1 {
		h := startIn(t, dir)
		restored, _ := strconv.ParseInt(string(stateOf(t, h, "stamp", "").State), 10, 64)
		if restored < onDisk || restored > lastSent || strings.Contains(h.Log(), "state is") {
			t.Fatalf("round %d: the stamp is %d, want one from %d to %d, and no complaint in the log", round, restored, onDisk, lastSent)
		}
		worstAge = max(worstAge, lastSent-restored)
		stamp := func() {
			lastSent = time.Now().UnixMilli()
			h.Inject("main/stamp", value.Int(lastSent))
		}

		// Asking for the state hands it to the store. The second write from then on has begun after that.
		stamp()
		stateOf(t, h, "stamp", "")
		sent := lastSent
		for range 3 {
			before := written(dir)
			moduletest.Eventually(t, "a snapshot", func() bool {
				stamp()
				return written(dir) != before
			})
		}
		onDisk = sent

		// Every other kill comes the moment that a file changes.
		before, killAt := written(dir), time.Now().Add(time.Duration(random.Int64N(int64(time.Second))))
		for time.Now().Before(killAt) {
			_, err := os.Stat(logOf(dir) + ".new")
			if round%2 == 0 && (err == nil || written(dir) != before) {
				duringWrites++
				break
			}
			stamp()
		}
		h.Signal(syscall.SIGKILL)
		h.Wait()
	}
	t.Logf("%d kills, %d of them as a file changed; the oldest state was %d ms old", kills, duringWrites, worstAge)
}
