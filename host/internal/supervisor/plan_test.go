package supervisor

import (
	"slices"
	"strings"
	"testing"
)

func greeting(spec Spec, text string) Spec {
	spec.Settings = map[string]string{"greeting": text}
	return spec
}

func TestOnlyWhatDiffersIsTouched(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b, c, d := w.install("a", "1"), w.install("b", "1"), w.install("c", "1"), w.install("d", "1")
		w.mustApply(a, b, c, d)
		w.wantEvents("start a 1", "start b 1", "start c 1", "start d 1")
		w.takeLaunches()

		w.install("a", "1") // The same program in a new file.
		if changes := w.mustApply(a, b, c, d); changes != "[]" || len(w.takeLaunches()) > 0 {
			t.Errorf("nothing differed, but got %s or a launch", changes)
		}

		changes := w.mustApply(a, w.install("b", "2"), w.install("e", "1"), greeting(c, "hi"))
		w.wantEvents("stop b 1", "start b 2", "start e 1", "stop c 1", "start c 1 hi", "stop d 1")
		if want := `[upgraded module b: version "1" to "2" added module e reconfigured module c: greeting removed module d]`; changes != want {
			t.Errorf("got %s, want %s", changes, want)
		}
		if names := w.Names(); !slices.Equal(names, []string{"a", "b", "e", "c"}) {
			t.Errorf("got %v", names)
		}
	})
}

func TestAFailedStartTakesBackTheWholePlan(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"), greeting(w.install("c", "1"), "old"), w.install("d", "1"))
		w.wantEvents("start a 1", "start c 1 old", "start d 1")

		_, err := w.apply(w.install("a", "2"), w.install("b", "1"), greeting(w.install("c", "broken"), "new"), w.install("e", "1"))
		if err == nil || !strings.Contains(err.Error(), `version "1" serves again with its previous settings: no device`) {
			t.Errorf("got %v", err)
		}
		w.wantEvents("stop a 1", "start a 2", "start b 1", "stop c 1", "start c broken new", "start c 1 old", "stop b 1", "stop a 2", "start a 1")
		if names := w.Names(); !slices.Equal(names, []string{"a", "c", "d"}) {
			t.Errorf("got %v", names)
		}
		w.processOf("a").Kill()
		w.wantEvents("start a 1")
	})
}

func TestInstancesAreToldToKeepTheirSignalsThroughARollback(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		provider := w.providerOf("a_relay")
		w.onStart = func() {
			if now := provider.Availability(); now.Process != nil || !now.Soon {
				t.Errorf("while a process starts, instances are told %+v", now)
			}
		}
		if _, err := w.apply(w.install("a", "broken")); err == nil || provider.Availability().Process == nil {
			t.Errorf("got %v and %+v", err, provider.Availability())
		}
	})
}

func TestACapsuleTypeMovesToAnotherModuleOnlyInARestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.mustApply(w.install("a", "1"))
		provider, fork := w.providerOf("a_relay"), w.install("a_fork", "1")
		if _, err := w.apply(fork); err == nil || !strings.Contains(err.Error(), "needs a restart of the runtime") {
			t.Errorf("got %v", err)
		}
		plan, err := w.Prepare(t.Context(), Options{Specs: []Spec{fork}, Dirs: []string{w.dir}, HealthTimeout: healthTimeout}, Restart)
		if err != nil {
			t.Fatal(err)
		}
		defer plan.Close()
		w.Suspend()
		plan.Resume(t.Context())
		w.wantEvents("start a 1", "stop a 1", "start a_fork 1")
		if now := provider.Availability(); now.Process == nil || now.Process.Client != w.processOf("a_fork") {
			t.Errorf("the type leads to %+v", now)
		}
	})
}
