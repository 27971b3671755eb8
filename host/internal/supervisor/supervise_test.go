package supervisor

import (
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/manage"
)

func TestACrashedModuleComesBackAtOnceFromItsCopy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		w.install("a", "2")
		time.Sleep(time.Minute)
		w.processOf("a").Kill()
		w.wantEvents("start a 1", "start a 1")
		if m := w.report("a"); m.State != manage.Running || m.Restarts != 1 || m.Since != time.Now().UnixMilli() || !strings.Contains(m.LastError, "signal: killed") {
			t.Errorf("got %+v", m)
		}
	})
}

func TestPausesGrowToTheirLimitAndTenHealthySecondsResetThem(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		w.takeLaunches()
		w.unlaunchable.Store(true)
		w.processOf("a").Kill()
		time.Sleep(time.Hour)
		launches := w.takeLaunches()
		if len(launches) < int(time.Hour/maxBackoff) {
			t.Fatalf("it gave up after %d launches", len(launches))
		}
		for i := range len(launches) - 1 {
			pause, ceiling := launches[i+1].Sub(launches[i]), backoff.Ceiling(firstBackoff, maxBackoff, i)
			if pause < ceiling/2 || pause > ceiling {
				t.Fatalf("pause %d is %v, want at most %v and at least half of that", i, pause, ceiling)
			}
		}

		w.unlaunchable.Store(false)
		time.Sleep(maxBackoff)
		w.processOf("a").Kill()
		if m := w.report("a"); m.State != manage.Restarting {
			t.Errorf("a process that had not proved itself was replaced at once: %+v", m)
		}
		time.Sleep(maxBackoff + provenAfter)
		w.processOf("a").Kill()
		if m := w.report("a"); m.State != manage.Running {
			t.Errorf("a process that had proved itself was not replaced at once: %+v", m)
		}
	})
}

func TestAFrozenModuleIsReplacedWithinTheHealthTimeout(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		w.processOf("a").frozen.Store(true)
		time.Sleep(healthTimeout * 4 / 5)
		w.wantEvents("start a 1")
		time.Sleep(healthTimeout / 5)
		w.wantEvents("start a 1")
		if m := w.report("a"); !strings.Contains(m.LastError, "did not answer within 4s") {
			t.Errorf("got %+v", m)
		}
	})
}

func TestAModuleThatHasLostItsSocketsIsStoppedCleanly(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		w.processOf("a").socketsGone.Store(true)
		time.Sleep(healthTimeout)
		w.wantEvents("start a 1", "stop a 1", "start a 1")
	})
}

func TestModulesStopInReverseAndAFrozenOneCostsOnlyItsLimit(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"), w.install("b", "1"), w.install("c", "1"))
		w.processOf("b").frozen.Store(true)
		began := time.Now()
		w.Close()
		w.wantEvents("start a 1", "start b 1", "start c 1", "stop c 1", "stop b 1", "stop a 1")
		if took := time.Since(began); took != stopLimit {
			t.Errorf("the stop took %v", took)
		}
	})
}

func TestAStoppedModuleStaysStoppedAndStartsAsItWasLastApplied(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		if _, err := w.StopModule(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		w.mustApply(w.install("a", "2"))
		w.install("a", "3")
		time.Sleep(time.Hour)
		w.wantEvents("start a 1", "stop a 1")
		for range 2 {
			if change, err := w.StartModule(t.Context(), "a"); err != nil || change.State != manage.Running {
				t.Errorf("got %+v, %v", change, err)
			}
		}
		w.wantEvents("start a 2")
	})
}

func TestAnOptionalModuleIsTriedUntilItIsThere(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		changes := w.mustApply(Spec{Name: "a", Optional: true}, w.install("b", "1"))
		if !strings.Contains(changes, "added module a: it is optional, and has not started") {
			t.Errorf("got %s", changes)
		}
		time.Sleep(time.Minute)
		w.wantEvents("start b 1")
		if a, b := w.report("a"), w.report("b"); !strings.Contains(a.LastError, "NOT_FOUND") || b.State != manage.Running {
			t.Errorf("got %+v and %+v", a, b)
		}
		w.install("a", "1")
		time.Sleep(maxBackoff)
		w.wantEvents("start a 1", "types changed")
		if types := w.Types(); len(types) != 2 || w.report("a").Restarts != 0 {
			t.Errorf("got %v and %+v", types, w.report("a"))
		}
	})
}
