package history_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestLastNightAfterARestartOfTheHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := start(t, dir)
	// Three freezers report every 10 minutes for 9 hours. The last one thaws.
	var readings []string
	now := time.Now()
	for minutes := 535; minutes > 0; minutes -= 10 {
		for freezer, celsius := range []float64{-18.25, -19, -5 - float64(minutes)/20} {
			reading := fmt.Sprintf(`{"key":"freezer-%d","celsius":%v,"site":"Køge"}`, freezer, celsius)
			readings = append(readings, at(now.Add(-time.Duration(minutes)*time.Minute).UnixMilli(), reading))
		}
	}
	h.send("cold/readings", readings...)
	h.Stop()

	h = start(t, dir)
	output, status := sigctl(t, h.URL, "cold/readings", "--key", "freezer-2", "--from", "-8h", "--format", "csv")
	wantEqual(t, status, 0)
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	must(t, err)
	wantEqual(t, len(rows), 1+48+1)
	wantEqual(t, fmt.Sprint(rows[0]), "[\ufefftime (UTC) key celsius site gap]")
	wantEqual(t, fmt.Sprint(rows[48]), "["+now.Add(-5*time.Minute).UTC().Format("2006-01-02 15:04:05.000")+" freezer-2 -5.25 Køge ]")
	rig.WantText(t, rows[49][4], "not recorded (stopped) until ")

	output, _ = sigctl(t, h.URL, "cold/warm", "--last")
	alarms := strings.Split(strings.TrimSpace(output), "\n")
	wantEqual(t, len(alarms), 3)
	for i, state := range []bool{false, false, true} {
		rig.WantText(t, alarms[i], fmt.Sprintf(`"key":"freezer-%d"`, i), fmt.Sprintf(`"state":%v`, state))
	}
}

func TestTheModulesCrashOrStopLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir(), "--set", "history.terminals=main/live/*")
	h.send("main/live", "1", "2")
	moduletest.Eventually(t, "the commit", func() bool { return h.Metric("sighost_history_saved_total") == 2 })
	h.send("main/live", "3")
	h.Kill("history")
	h.WaitForRecovery("history")
	h.module("stop")
	h.Inject("main/live", value.Int(4))
	h.module("start")
	h.Get("/history")
	wantEqual(t, h.story(), "1 2 3 4")
}

func TestARunWithoutTheModuleIsAGap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := start(t, dir)
	h.send("main/live", "1")
	h.Stop()
	moduletest.Start(t, moduletest.Options{Files: map[string]string{"services/main.yaml": "capsules: {live: {type: relay}}"}, Args: []string{"--state-dir", dir}}).Stop()

	h = start(t, dir)
	h.send("main/live", "2")
	wantEqual(t, h.story(), "1 stopped 2")
}

func (h host) module(action string) {
	h.t.Helper()
	rig.Do(h.t, "POST", h.URL+"/modules/history/"+action, "").Want(h.t, http.StatusOK)
}

func TestAnEmptiedFileIsReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := start(t, dir)
	h.send("main/live", "1")
	h.Stop()
	must(t, os.Truncate(filepath.Join(dir, "modules", "history", "history.db"), 0))

	h = start(t, dir)
	h.send("main/live", "2")
	story := h.story()
	wantEqual(t, strings.HasPrefix(story, "damaged ") && strings.HasSuffix(story, " 2"), true)
	rig.WantText(t, h.Log(), "the history is damaged")
	output, _ := sigctl(t, h.URL)
	rig.WantText(t, output, "set aside as history.db.damaged-")
	moduletest.Eventually(t, "the status", func() bool { return strings.Contains(h.Module("history").Status, "set aside") })
}

func TestTheManualsBackupWorksTwiceAndCanBeRestored(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "sqlite3")
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "backup.md"))
	must(t, err)
	blocks, dir := strings.Split(string(manual), "```"), t.TempDir()
	run := func(block string) {
		t.Helper()
		script := exec.CommandContext(t.Context(), "sh", "-ec", strings.TrimPrefix(block, "sh"))
		script.Dir = dir
		if output, err := script.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", block, err, output)
		}
	}
	h := start(t, filepath.Join(dir, "cfg", ".state"), "--set", "history.terminals=main/live/*")
	for number := 1; number <= 3; number++ {
		h.send("main/live", fmt.Sprint(number))
		moduletest.Eventually(t, "the commit", func() bool { return h.Metric("sighost_history_saved_total") == float64(number) })
		if number == 3 {
			break
		}
		h.Inject("cold/warm", value.MapOf(value.Pair("key", value.String(fmt.Sprint("f", number))), value.Pair("celsius", value.Int(0))))
		run(blocks[1])
	}
	h.Stop()
	run(blocks[3])
	h = start(t, filepath.Join(dir, "cfg", ".state"), "--set", "history.terminals=main/live/*")
	h.send("main/live", "4")
	if story := h.story(); !strings.HasPrefix(story, "1 2 ") || !strings.HasSuffix(story, " 4") || story == "1 2 4" {
		t.Errorf("the restored history has %s", story)
	}
	rig.WantText(t, h.Get("/readyz"), "stale")
	rig.WantText(t, h.Get("/alarms"), `"key":"f1"`, `"key":"f2"`)
}

func TestAnAnswerThatFailsHalfWayIsBrokenOff(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir())
	begin := time.Now().Add(-time.Minute).UnixMilli()
	var signals, fields []string
	for i := range int64(1000) {
		signals = append(signals, at(begin+i, i))
		fields = append(fields, fmt.Sprintf(`"sensor%d":1`, i))
	}
	h.send("main/past", append(signals, at(begin+1000, "{"+strings.Join(fields, ",")+"}"))...)

	h.get("/main/past?format=csv").WantError(t, fault.BadRequest, "more than 1000 different fields")
	if answer, err := rig.Try(http.MethodGet, h.URL+"/history/main/past?from=-5m&step=1ms", ""); err == nil {
		t.Errorf("it passed for whole: status %d, %d bytes", answer.Status, len(answer.Body))
	}
	_, status := sigctl(t, h.URL, "main/past", "--from", "-5m", "--step", "1ms")
	wantEqual(t, status != 0, true)
	output, status := sigctl(t, h.URL, "main/past", "--from", "-5m", "--step", "1ms", "--format", "text")
	rig.WantText(t, output[max(len(output)-300, 0):], "at most 256 numeric fields")
	wantEqual(t, status, 2)
}
