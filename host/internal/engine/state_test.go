package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// withLog returns a copy of a project, with that file as its kept state.
func withLog(t *testing.T, project, log string) string {
	data, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	return moduletest.WriteProject(t, project, map[string]string{state.DefaultName + "/services.log": string(data)})
}

func wantState(t *testing.T, e *Engine, instance, part string, texts ...string) {
	t.Helper()
	parts, err := e.InstanceState(t.Context(), "main", instance)
	got := "nothing"
	for _, p := range parts {
		if p.Name == part {
			got = p.Value.String()
		}
	}
	for _, text := range texts {
		if err != nil || !strings.Contains(got, text) {
			t.Errorf("%s has %s as %q (%v), want %s in it", instance, got, part, err, text)
		}
	}
}

// The folder holds what format 1 stored for each built-in capsule. It never changes.
func TestStateFormat1Opens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, time.January, 2, 0, 0, 0, 0, time.UTC))) // The day after it was written.
		e, closeAll := openKeeping(t, withLog(t, "testdata/state-1", "testdata/state-1/services.log"))
		defer closeAll()
		wantState(t, e, "warm", "key:a", `"since":"2027-01-01T02:25:15.618Z"`, `"state":true`, `"value":{"id":"a","temp":4}`)
		wantState(t, e, "warm", "key:7", `"key":7`, `"state":false`)
		wantState(t, e, "silent", "key:a", `"clock_ms":208`, `"heard":true`)
		wantState(t, e, "silent", "key:c", `"heard":false`)
		wantState(t, e, "both", "key:7", `"left":{"id":7,"temp":-3}`, `"right":{"key":7`)
		wantState(t, e, "total", "key:a", `"state":6.5`)
		wantState(t, e, "summary", "key:a", `"count":2`, `"min":2.5`, `"max":4`, `"sum":6.5`)
		wantState(t, e, "count", "", `"count":3`)
		wantState(t, e, "changed", "key:a", `"state":true`)
		wantState(t, e, "gate", "", `"open":true`)
		status, err := e.Status("main")
		if err != nil || len(status.Failures) > 0 || e.StateFolder().Problem != "" {
			t.Errorf("got %+v, %v, %+v", status.Failures, err, e.StateFolder())
		}
	})
}

func TestAChangeIsOnDiskWithinASecondAndThenNothingIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		project := moduletest.WriteProject(t, "", map[string]string{
			"services/main.yaml": "capsules:\n  sum: {type: accumulate, initial: 0, update: state + input}\n",
		})
		dir := moduletest.WriteProject(t, project, nil)
		e, closeAll := openKeeping(t, dir)
		defer closeAll()
		time.Sleep(flow.CutInterval + time.Millisecond)
		err := e.Inject(t.Context(), terminal.Ref{Service: "main", Instance: "sum", Terminal: terminal.Default}, value.BatchOf(value.Int(42)))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)

		log := filepath.Join(dir, state.DefaultName, "services.log")
		afterCrash, closeCopy := openKeeping(t, withLog(t, project, log))
		wantState(t, afterCrash, "sum", "", "42")
		closeCopy()

		before, _ := os.Stat(log)
		time.Sleep(time.Hour)
		after, _ := os.Stat(log)
		if !os.SameFile(before, after) || after.Size() != before.Size() {
			t.Errorf("an idle hour took the file from %d to %d bytes, or replaced it", before.Size(), after.Size())
		}
	})
}
