package engine

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func (w *world) total(service string) int64 {
	parts, _ := w.host.InstanceState(w.t.Context(), service, "total")
	for _, part := range parts {
		total, _ := part.Value.AsInt()
		return total
	}
	return 0
}

// breaches lists how the promise has been broken, once all has had time to arrive.
func (w *world) breaches() []string {
	w.change(func() { w.hookIsAway = false })
	time.Sleep(time.Minute)
	totals := []int64{w.total("main"), w.total("office")}

	w.mu.Lock()
	defer w.mu.Unlock()
	var numbers []int64
	var changes []string
	var raised [3]bool
	for n := int64(1); n <= w.published; n++ {
		numbers = append(numbers, n)
		if warm := n%2 == 1; warm != raised[n%3] || n <= 3 { // A key's first state is a change.
			raised[n%3], changes = warm, append(changes, fmt.Sprint(n, warm))
		}
	}
	broken := slices.Clone(w.broken)
	if sum := w.published * (w.published + 1) / 2; totals[0] != sum || totals[1] != sum || w.acked != w.published {
		broken = append(broken, fmt.Sprintf("the totals are %v, not %d, with %d of %d acknowledged", totals, sum, w.acked, w.published))
	}
	if !slices.Equal(w.recorded, numbers) {
		broken = append(broken, fmt.Sprintf("the history has %v", w.recorded))
	}
	if !slices.Equal(w.hooked, changes) {
		broken = append(broken, fmt.Sprintf("the webhook got %v, not %v", w.hooked, changes))
	}
	return broken
}

// work is a seeded stretch of the cold store's day. It ends early if the power is cut.
func (w *world) work(random *rand.Rand) {
	for step := 0; step < 6 && !w.host.dead.Load(); step++ {
		w.publish(1 + random.Int64N(12))
		away := random.IntN(3) == 0
		w.change(func() { w.hookIsAway = away })
		time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
		switch random.IntN(8) {
		case 0:
			_, _ = w.host.Restart(w.t.Context(), "main")
		case 1:
			w.stop()
			w.start()
		}
	}
}

// simulate cuts the power at one call to the disk, and again at one of the first calls after the next
// start. It returns whether the work was over before that call.
func simulate(t *testing.T, seed uint64, cutAt int, ignoresSyncs bool) (breaches []string, past bool) {
	synctest.Test(t, func(t *testing.T) {
		w, random := newWorld(t, seed+uint64(cutAt)<<16, coldStore), rand.New(rand.NewPCG(seed, 1))
		w.disk.cutAt, w.disk.ignoresSyncs = cutAt, ignoresSyncs
		w.start()
		w.work(random)
		past = !w.host.dead.Load()
		w.disk.cutPower().cutAt = cutAt % 24
		w.crash()
		stale := w.host.Outage().Stale
		w.work(random)
		w.crash()
		defer w.stop()
		breaches = w.breaches()
		if stale || w.host.Outage().Stale {
			breaches = append(breaches, "a plain crash is taken for a loss of state")
		}
	})
	return breaches, past
}

func crashAtEachCall(t *testing.T, seeds uint64) {
	runs := 0
	for seed := range seeds {
		for cutAt, past := 0, false; !past; cutAt++ {
			var breaches []string
			breaches, past = simulate(t, seed, cutAt, false)
			if len(breaches) > 0 {
				t.Fatalf("seed %d, cut at call %d:\n%s", seed, cutAt, strings.Join(breaches, "\n"))
			}
			runs++
		}
	}
	t.Logf("%d runs", runs)
}

func TestThePromiseHoldsThroughAPowerCutAtEachWriteAndSync(t *testing.T) { crashAtEachCall(t, 1) }

func TestSoakThePromiseHoldsThroughPowerCuts(t *testing.T) {
	if os.Getenv("SIGHOST_TEST_LONG") == "" {
		t.Skip("a long form; run it with make soak")
	}
	crashAtEachCall(t, 30)
}

func TestWithoutTheSyncTheSimulationFindsALoss(t *testing.T) {
	for cutAt := 40; cutAt < 60; cutAt++ {
		breaches, _ := simulate(t, 0, cutAt, true)
		if strings.Contains(strings.Join(breaches, ""), "the totals are") {
			return
		}
	}
	t.Error("it found none")
}

func (w *world) wantWell() {
	w.t.Helper()
	if breaches := w.breaches(); len(breaches) > 0 || !w.host.StateFolder().Kept {
		w.t.Errorf("%v; %+v", breaches, w.host.StateFolder())
	}
}

func TestAlarmsGoOnWhileTheDiskIsFullOrSlowAndAllIsKeptAgainAfterwards(t *testing.T) {
	for cause, set := range map[string]func(d *flakyDisk, failing bool){
		"no space left": func(d *flakyDisk, failing bool) { d.full = failing },
		"took over 5s": func(d *flakyDisk, failing bool) {
			d.syncTime = map[bool]time.Duration{true: 8 * time.Second, false: time.Millisecond}[failing]
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 1, coldStore)
			w.start()
			defer func() { w.stop() }()
			w.publish(5)
			w.wantWell()

			w.disk.set(func() { set(w.disk, true) })
			w.publish(5)
			time.Sleep(7 * time.Second)
			for range 20 {
				w.publish(1)
				time.Sleep(time.Second)
				w.change(func() {
					if w.acked != w.published {
						t.Errorf("%s: %d of %d are acknowledged after a second", cause, w.acked, w.published)
					}
				})
			}
			breaches, folder := w.breaches(), w.host.StateFolder()
			if len(breaches) > 0 || folder.Kept || !strings.Contains(folder.Problem, cause) {
				t.Errorf("%s: %v; %+v", cause, breaches, folder)
			}

			w.disk.set(func() { set(w.disk, false) })
			w.wantWell()
			w.crash()
			w.wantWell()
			if w.host.Outage().Stale {
				t.Errorf("%s: the state is still taken for stale", cause)
			}
		})
	}
}

func TestAStartAfterAFullDiskSaysSoAndAnnouncesTheAlarms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, coldStore)
		w.start()
		defer func() { w.stop() }()
		w.publish(1) // It raises the key 1.
		w.wantWell()
		w.disk.set(func() { w.disk.full = true })
		w.publish(3) // The last clears it.
		time.Sleep(time.Second)
		w.stop()
		w.disk.set(func() { w.disk.full = false })
		w.hooked = nil

		w.start()
		time.Sleep(time.Second)
		w.change(func() {
			if folder := w.host.StateFolder(); !strings.Contains(folder.Problem, "stale") || !slices.Contains(w.hooked, "1 true") {
				t.Errorf("the webhook got %v, and the host says %+v", w.hooked, folder)
			}
		})
		w.crash()
		if w.host.Outage().Stale {
			t.Error("it stays stale")
		}
	})
}

func TestATrickleSyncsTwiceASecondAndAServiceWithoutStateNever(t *testing.T) {
	for service, most := range map[string]int{
		"  total: {type: accumulate, from: readings, initial: 0, update: state + input}\n": 2*10 + 4,
		"  odd: {type: filter, from: readings, condition: input % 2 == 1}\n":               0,
	} {
		synctest.Test(t, func(t *testing.T) {
			text := "capsules:\n  readings: {type: broker_in}\n" + service
			w := newWorld(t, 1, map[string]string{"services/trickle.yaml": text})
			w.start()
			defer w.stop()
			time.Sleep(time.Second)
			w.disk.set(func() { w.disk.syncs = 0 })
			for range 100 {
				w.publish(1)
				time.Sleep(100 * time.Millisecond)
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			if w.disk.syncs > most || w.acked != 100 {
				t.Errorf("%s: %d syncs, and %d acknowledged", service, w.disk.syncs, w.acked)
			}
		})
	}
}

func TestASinkThatIsAwayKeepsTheNewestAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, map[string]string{"services/s.yaml": "capsules:\n  hook: {type: hook_out}\n"})
		w.hookIsAway = true
		w.start()
		defer w.stop()
		padding := strings.Repeat(" ", 1<<20)
		for n := range 24 {
			signal := value.BatchOf(value.String(fmt.Sprint(n, padding)))
			if err := w.host.Inject(t.Context(), terminal.Ref{Service: "s", Instance: "hook", Terminal: terminal.Default}, signal); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		time.Sleep(2 * time.Minute)
		status, _ := w.host.Status("s")
		problems := fmt.Sprint(w.host.Problems())
		if status.Backlogs["hook"].Signals != 15 || !strings.Contains(problems, "are being discarded") || !strings.Contains(problems, "has waited for 2m0s") {
			t.Errorf("the backlog is %+v, with the problems %s", status.Backlogs, problems)
		}

		w.change(func() { w.hookIsAway = false })
		time.Sleep(time.Minute)
		status, _ = w.host.Status("s")
		w.change(func() {
			newest := strings.HasPrefix(w.hooked[len(w.hooked)-1], `"23`)
			if !newest || uint64(len(w.hooked))+status.Discarded != 24 || status.Discarded == 0 || len(w.host.Problems()) > 0 {
				t.Errorf("%d arrived and %d were discarded; %v", len(w.hooked), status.Discarded, w.host.Problems())
			}
		})
	})
}

func TestWhatGoesRoundACycleOutlivesACrash(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"services/s.yaml": `
capsules:
  down: {type: transform, from: more/true, expression: input - 1}
  more: {type: filter, from: down, condition: input > 0}
  total: {type: accumulate, from: down, initial: 0, update: state + 1}
`})
	synctest.Test(t, func(t *testing.T) {
		w.t = t
		w.disk.syncTime = 0
		w.start()
		defer func() { w.stop() }()
		const rounds = 200_000
		err := w.host.Inject(t.Context(), terminal.Ref{Service: "s", Instance: "down", Terminal: terminal.Default}, value.BatchOf(value.Int(rounds)))
		if err != nil {
			t.Fatal(err)
		}
		w.crash()
		time.Sleep(time.Second)
		if total := w.total("s"); total != rounds {
			t.Errorf("it went round %d times", total)
		}
	})
}
