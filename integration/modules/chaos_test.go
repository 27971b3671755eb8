package modules_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

// TestSoakChaos kills and freezes modules at random. SIGHOST_TEST_SEED picks another sequence.
func TestSoakChaos(t *testing.T) {
	t.Parallel()
	rounds, seed := 6, number(t, cmp.Or(os.Getenv("SIGHOST_TEST_SEED"), "1"))
	if rig.Long() {
		rounds = 200
	}
	h, _ := startLab(t, project(
		chain("main", counting(3)+" -> "+to("core", "a"), "core tally -> {}", "a pass", "tally tally"),
		chain("slow", `beat simulator {"end":1000000000,"interval_ms":20}`),
	), quickHealth, "--module", "long_poll")
	system, err := h.Manage().System(t.Context())
	must(t, err)
	victims := slices.DeleteFunc(system.Modules, func(name string) bool { return name == "judge" })
	viewers := []*viewer{view(t, h, "main/source", false), view(t, h, "slow/beat", false), view(t, h, "slow/beat", true), view(t, h, "main/source", true)}
	awaitAllFlowing := func() {
		awaitMore(t, h, 1000)
		for _, v := range viewers {
			seen := v.signals.Load()
			moduletest.Eventually(t, v.name+" to get signals", func() bool { return v.signals.Load() > seen || t.Failed() })
		}
	}
	awaitAllFlowing()
	before := footprintOf(t, h)

	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for round := 0; round < rounds && !t.Failed(); round++ {
		if round%len(victims) == 0 { // So that even a few rounds meet them all.
			random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
		}
		victim := victims[round%len(victims)]
		if random.IntN(3) == 0 {
			h.Freeze(victim)
		} else {
			h.Kill(victim)
		}
		h.WaitForRecovery(victim)
		if random.IntN(3) == 0 {
			h.Restart(victim) // This also ends its backoff.
		}
		if random.IntN(4) == 0 { // Otherwise the next blow meets clients that are on their way back.
			awaitAllFlowing()
		}
	}

	awaitAllFlowing()
	var after footprint
	defer func() { t.Logf("seed %d, %d rounds; before %+v; after %+v", seed, rounds, before, after) }()
	moduletest.Eventually(t, "the host's footprint to return", func() bool {
		after = footprintOf(t, h)
		return after.within(before)
	})
	wantRunning(t, h, "slow", 0)
	if log := h.Log(); strings.Contains(log, "service failed") || strings.Contains(log, "service stopped") {
		t.Error("a service has stopped")
	}
	discarded, core, beyond := stopService(t, h, "main"), judged(h, "core"), judged(h, "tally")
	t.Logf("the core has %+v; beyond the module's capsule %+v, with %d discarded", core, beyond, discarded)
	if emitted := h.Metric(`sighost_service_signals_total{service="main"}`); core != (verdict{Count: int64(emitted) - beyond.Count}) {
		t.Errorf("the core's count has a hole: %v were emitted; the judge: %+v", emitted, h.Module("judge"))
	}
	if beyond.Backwards != 0 || core.Count-beyond.Count > int64(discarded) {
		t.Error("signals were reordered, or lost without being counted")
	}
}

// viewer is a client that follows 0, 1, 2 … and fails the test at a jump that no gap has announced.
type viewer struct {
	name    string
	signals atomic.Int64
}

func view(t *testing.T, h *moduletest.Host, path string, longPoll bool) *viewer {
	t.Helper()
	v := &viewer{name: fmt.Sprintf("the viewer of %s (long poll: %v)", path, longPoll)}
	ref, err := terminal.Parse(path)
	must(t, err)
	subscription, err := h.Client().Subscribe(t.Context(), ref, client.SubscribeOptions{LongPoll: longPoll})
	must(t, err)
	var reader sync.WaitGroup
	reader.Go(func() { v.follow(t, subscription) })
	t.Cleanup(reader.Wait)
	return v
}

func (v *viewer) follow(t *testing.T, subscription *client.Subscription) {
	next, exact, gaps := int64(0), false, 0
	for event, err := range subscription.All(t.Context()) {
		n, _ := event.Value.AsInt()
		switch {
		case errors.Is(err, context.Canceled):
			t.Logf("%s got %d signals and %d gaps", v.name, v.signals.Load(), gaps)
		case err != nil:
			t.Errorf("%s has ended: %v", v.name, err)
		case event.Gap != client.NoGap:
			next, exact, gaps = next+int64(event.Count), exact && event.Count > 0, gaps+1
		case n < next || exact && n != next:
			t.Errorf("%s got %d in place of %d", v.name, n, next)
			return
		default:
			next, exact = n+1, true
			v.signals.Add(1)
		}
	}
}

// footprint is what the host holds. Without /proc, only the goroutines are known.
type footprint struct{ Goroutines, Processes, Descriptors, KiB int }

// within allows the memory what a garbage collector's timing alone can add.
func (f footprint) within(before footprint) bool {
	return f.Goroutines <= before.Goroutines && f.Processes == before.Processes && f.Descriptors <= before.Descriptors &&
		f.KiB <= before.KiB+32<<10
}

func footprintOf(t *testing.T, h *moduletest.Host) footprint {
	t.Helper()
	f := footprint{Goroutines: int(h.Metric("sighost_goroutines"))}
	if runtime.GOOS != "linux" {
		return f
	}
	proc := fmt.Sprint("/proc/", h.PID())
	descriptors, err := os.ReadDir(proc + "/fd")
	must(t, err)
	f.Descriptors = len(descriptors)
	f.KiB = number(t, strings.Fields(string(readFile(t, proc+"/statm")))[1]) * os.Getpagesize() >> 10
	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range all {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", h.PID())) {
			f.Processes++
		}
	}
	return f
}
