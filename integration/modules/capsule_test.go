package modules_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func judged(h *moduletest.Host, instance string) verdict {
	figure := func(name string) int64 { return int64(h.Metric("sighost_judge_" + instance + "_" + name)) }
	return verdict{figure("count"), figure("missing"), figure("backwards")}
}

// awaitMore waits until the tally has counted so many more.
func awaitMore(t *testing.T, h *moduletest.Host, more float64) {
	t.Helper()
	goal := h.Metric("sighost_judge_tally_count") + more
	moduletest.Eventually(t, "signals to flow", func() bool { return h.Metric("sighost_judge_tally_count") >= goal })
}

// wantWhole stops the service "main", whose every signal was emitted so many times on its way to the tally.
func wantWhole(t *testing.T, h *moduletest.Host, hops int64) {
	t.Helper()
	discarded := stopService(t, h, "main")
	emitted := int64(h.Metric(`sighost_service_signals_total{service="main"}`))
	if got := judged(h, "tally"); got != (verdict{Count: emitted / hops}) || emitted%hops != 0 || discarded > 0 {
		t.Errorf("%d were emitted over %d hops and %d discarded; the tally has %+v", emitted, hops, discarded, got)
	}
}

// awaitStandstill returns a metric once it has stopped rising.
func awaitStandstill(t *testing.T, h *moduletest.Host, metric string) (level float64) {
	t.Helper()
	since := time.Now()
	moduletest.Eventually(t, metric+" to level off", func() bool {
		if now := h.Metric(metric); now != level || now == 0 {
			level, since = now, time.Now()
		}
		return time.Since(since) > 300*time.Millisecond
	})
	return level
}

func TestCapsuleIsLikeABuiltInOne(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, project(chain("main", `first pass {"mode":"calm"}`, "middle relay", "last pass"), chain("two", "both merge")))
	rig.WantText(t, h.Get("/capsules"), `"name":"pass","category":"test"`, `"default":"well"`)

	nested, err := value.ParseJSON([]byte(`{"a":[1,2.0,"é",true,{}],"least":-9223372036854775808}`))
	must(t, err)
	out := h.Watch("main/last")
	h.Inject("main/first", append(ints(0, 200), nested, value.String("who"), value.String("discard"), value.Bool(true))...)
	out.Expect(append(ints(0, 200), nested, value.String(`main/first {"mode":"calm"}`), value.Bool(true))...)
	wantRunning(t, h, "main", 1)

	out = h.Watch("two/both")
	for i, input := range []string{"a", "b", "b", "a"} {
		h.Inject("two/both/"+input, value.Int(int64(i)))
	}
	for i, input := range []string{"a", "b", "b", "a"} {
		out.Expect(value.List(value.String(input), value.Int(int64(i))))
	}
}

func TestChainKeepsOrderAndAStopDrainsIt(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", counting(500), "a pass", "b pass", "c relay", "d pass", "tally tally"))
	awaitMore(t, h, 20_000)
	wantWhole(t, h, 5)
}

func TestStopWaitsForWhatCapsulesHold(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", "a hold", "b hold", "tally tally"))
	h.Inject("main/a", ints(0, 1000)...)
	if got := judged(h, "tally"); got.Count != 0 {
		t.Fatalf("before the stop the tally has %+v", got)
	}
	if discarded, got := stopService(t, h, "main"), judged(h, "tally"); discarded != 0 || got != (verdict{Count: 1000}) {
		t.Errorf("%d were discarded, and the tally has %+v", discarded, got)
	}
	h.WaitForLog("hold stopped")
}

func TestBackpressure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, source, metric string
	}{
		{"holds the host's source", counting(1000), `sighost_service_signals_total{service="main"}`},
		{"holds a module's source", "source flood", "sighost_lab_flooded_total"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h, _ := startLab(t, chain("main", c.source, "gate gate", "tally tally"), quickHealth)
			if waiting := awaitStandstill(t, h, c.metric); waiting > 2e6 {
				t.Errorf("%v signals wait", waiting)
			}
			h.Get("/lab/open")
			awaitMore(t, h, 20_000)
			if got := judged(h, "tally"); got.Missing != 0 || got.Backwards != 0 {
				t.Errorf("the tally has %+v", got)
			}
			wantRunning(t, h, "main", 0)
			if m := h.Module("lab"); m.Restarts != 0 {
				t.Errorf("waiting was taken for a fault: %s", m.LastError)
			}
		})
	}
}

func TestCycles(t *testing.T) {
	t.Parallel()
	multiplying, copies := []string{""}, make([]string, 50)
	for i := range copies {
		copies[i] = fmt.Sprint("copy", i)
		multiplying = append(multiplying, copies[i]+" relay -> "+to("many"))
	}
	multiplying[0] = "many pass -> " + to(copies...)
	h, _ := startLab(t, project(
		chain("countdown", "loop pass", `less transform {"expression":"input - 1"}`,
			`above filter {"condition":"input > 0"} -> {"true":[{"name":"loop"}],"false":[{"name":"done"}]}`, "done relay"),
		chain("endless", "round pass", "back pass -> "+to("round")),
		chain("multiplying", multiplying...),
	))
	done := h.Watch("countdown/done")
	h.Inject("countdown/loop", value.Int(100))
	done.Expect(value.Int(0))

	h.Inject("multiplying/many", value.String(strings.Repeat("x", 200<<10)))
	rig.WantText(t, awaitFailure(t, h, "multiplying"), "look for a cycle")

	h.Inject("endless/round", value.Int(1))
	h.Watch("endless/back").Expect(value.Int(1), value.Int(1), value.Int(1))
	if discarded := stopService(t, h, "endless"); discarded != 1 {
		t.Errorf("the signal that went round was counted as %d discarded", discarded)
	}
	if m := h.Module("lab"); m.Restarts != 0 {
		t.Errorf("the module went down: %s", m.LastError)
	}
}

// injectFailure has a capsule fail its service. If that comes before the commit, the answer says so.
func injectFailure(t *testing.T, h *moduletest.Host, path string) {
	t.Helper()
	ref, err := terminal.Parse(path)
	must(t, err)
	err = h.Manage().Inject(t.Context(), ref, value.BatchOf(value.String("fail")))
	if err != nil {
		rig.WantText(t, err.Error(), "is not running")
	}
}

func TestCapsuleFailsItsServiceAlone(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, project(chain("main", "a pass"), chain("other", "b pass"), chain("broken", `c pass {"mode":"unbuildable"}`)))
	rig.WantText(t, service(t, h, "broken").Error, "instance c: no parts")
	injectFailure(t, h, "main/a")
	rig.WantText(t, awaitFailure(t, h, "main"), "instance a: gave up")
	_, err := h.Manage().StartService(t.Context(), "main")
	must(t, err)
	for _, path := range []string{"main/a", "other/b"} {
		out := h.Watch(path)
		h.Inject(path, value.Int(1))
		out.Expect(value.Int(1))
	}
	if m := h.Module("lab"); m.Restarts != 0 {
		t.Errorf("the module went down: %s", m.LastError)
	}
}

func TestCheckRunsInTheModule(t *testing.T) {
	t.Parallel()
	h, binary := startLab(t, nil)
	for properties, reason := range map[string]string{
		`{"mode":"bad"}`:   "attr_value.mode: will not do",
		`{"mode":"panic"}`: "a mistake in Check",
		`{"mode":1}`:       "must be of type string",
		`{"mood":"x"}`:     "it has: mode",
	} {
		rig.Do(t, http.MethodPut, h.URL+"/configurations/a", `{"type":"pass","attr_value":`+properties+`}`).WantError(t, fault.InvalidConfig, reason)
	}
	bad := moduletest.WriteProject(t, "", chain("main", `a pass {"mode":"bad"}`))
	rig.WantText(t, refusedStart(t, "--check", "-p", bad, "-m", "0", "--module", binary), "a.cfg", "will not do")
}

func TestServiceOutlastsItsModule(t *testing.T) {
	t.Parallel()
	refuse := filepath.Join(t.TempDir(), "refuse")
	h, _ := startLab(t, chain("main", "entry relay", `a pass {"mode":"calm"}`), "--set", "lab.refuse="+refuse)
	out := h.Watch("main/a")
	must(t, os.WriteFile(refuse, nil, 0o600))
	h.Inject("main/entry", value.String("exit"))
	h.WaitForLog("told to refuse")
	wantRunning(t, h, "main", 1)
	h.Inject("main/entry", ints(0, 100)...)
	wantRunning(t, h, "main", 101)

	// A service also starts and stops without it.
	if change, err := h.Manage().RestartService(t.Context(), "main"); err != nil || change.State != manage.Running {
		t.Fatalf("got %+v, %v", change, err)
	}
	must(t, os.Remove(refuse))
	h.WaitForRecovery("lab")
	h.Inject("main/entry", value.String("who"))
	out.Expect(value.String(`main/a {"mode":"calm"}`))
	if got := h.Metric("sighost_service_discarded_total"); got != 101 {
		t.Errorf("the metric says %v discarded", got)
	}
}

func TestKillUnderLoadIsAccountedFor(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", counting(50), "a pass", "tally tally"))
	for range 3 {
		awaitMore(t, h, 2000)
		h.Kill("lab")
		h.WaitForRecovery("lab")
	}
	awaitMore(t, h, 2000)
	discarded, got := stopService(t, h, "main"), judged(h, "tally")
	if got.Backwards != 0 || got.Missing == 0 || uint64(got.Missing) > discarded {
		t.Errorf("%d were discarded, and the tally has %+v", discarded, got)
	}
}

func TestOnlyAnOversizedValueIsLost(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", "a pass", "b pass"))
	h.Get("/lab/tap?main/b")
	h.Inject("main/a", value.String("large"))
	h.WaitForLog("tapped kind=bool")
	if got := strings.Count(h.Log(), fmt.Sprint("tapped kind=string len=", 2<<20)); got != 3 {
		t.Errorf("%d of the 3 large values arrived", got)
	}
	wantRunning(t, h, "main", 1)
}
