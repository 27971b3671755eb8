package sink

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is a destination, and a store of state, for one sink after another. Its signals are numbers,
// each of which becomes an item of size bytes.
type world struct {
	t     *testing.T
	size  int
	graph *flow.Graph
	// answer decides on an item. It is called with the lock held.
	answer     func(number int) error
	roundTime  time.Duration
	sent, lost atomic.Uint64

	mu      sync.Mutex
	away    bool
	changed chan struct{}
	arrived []int
	stored  map[string]value.Value
	written int // bytes
}

func newWorld(t *testing.T, size int) *world {
	w := &world{t: t, size: size, answer: func(int) error { return nil }, changed: make(chan struct{}), stored: map[string]value.Value{}}
	w.start()
	t.Cleanup(func() { w.graph.Stop(time.Second) })
	return w
}

func (w *world) start() {
	kind := capsule.Type{Name: "out", Inputs: []string{capsule.Default}}
	kind.New = func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		refused := func(_ Item, reason error) { ctx.Reject(reason) }
		return New(ctx, Config{Encode: w.encode, Send: w.send, Refused: refused, Reachable: w.reachable, Sent: &w.sent, Lost: &w.lost}), nil
	}
	var err error
	w.graph, err = flow.New(flow.Spec{Nodes: []flow.Node{{Name: "it", Type: kind}}, Restore: w.restore, OnSnapshot: w.store})
	if err == nil {
		err = w.graph.Start(w.t.Context())
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) encode(v value.Value) (Item, error) {
	return Item{Address: v.String(), Body: make([]byte, w.size)}, nil
}

func (w *world) send(ctx context.Context, items []Item) (outcomes []error) {
	select {
	case <-time.After(w.roundTime):
	case <-ctx.Done():
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.away {
		return nil
	}
	for _, item := range items {
		number, _ := strconv.Atoi(item.Address)
		outcome := w.answer(number)
		if outcome == nil {
			w.arrived = append(w.arrived, number)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (w *world) reachable() (bool, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.away, w.changed
}

func (w *world) setAway(away bool) {
	w.mu.Lock()
	w.away = away
	close(w.changed)
	w.changed = make(chan struct{})
	w.mu.Unlock()
	synctest.Wait()
}

func (w *world) store(s flow.Snapshot) {
	if s.Whole {
		clear(w.stored)
	}
	for _, part := range s.Parts {
		w.stored[part.Name] = part.Value
		w.written += part.Value.Size()
		if part.Gone {
			delete(w.stored, part.Name)
		}
	}
}

func (w *world) restore(flow.Node) (parts []capsule.Part) {
	for _, name := range slices.Sorted(maps.Keys(w.stored)) {
		parts = append(parts, capsule.Part{Name: name, Value: w.stored[name]})
	}
	return parts
}

// inject waits while the sink holds its sources.
func (w *world) inject(from, count int) {
	for number := from; number < from+count; number++ {
		_ = w.graph.Inject(w.t.Context(), terminal.End{Instance: "it", Terminal: capsule.Default}, value.BatchOf(value.Int(int64(number))))
	}
}

// pass lets time go by, with the snapshots of a host.
func (w *world) pass(d time.Duration) {
	const period = 250 * time.Millisecond
	for ; d > 0; d -= period {
		time.Sleep(period)
		_ = w.graph.Collect(w.t.Context())
	}
}

func (w *world) handOver() {
	w.graph.KeepState()
	w.graph.Stop(5 * time.Second)
	w.start()
}

func (w *world) wantArrived(want []int) {
	w.t.Helper()
	w.pass(time.Minute)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.arrived, want) || len(w.stored) > 0 {
		w.t.Errorf("%d parts are left, and these arrived: %v", len(w.stored), w.arrived)
	}
}

func span(from, count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = from + i
	}
	return numbers
}

func TestASlowDestinationHoldsTheSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1<<20)
		w.roundTime = time.Second
		began := time.Now()
		w.inject(0, 40)
		if took := time.Since(began); took < 37*time.Second {
			t.Errorf("the sources were done after %v", took)
		}
		w.wantArrived(span(0, 40))
	})
}

func TestABacklogKeepsTheNewestAndHoldsNoSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1<<19)
		w.roundTime = time.Second
		w.setAway(true)
		began := time.Now()
		w.inject(0, 40)
		w.setAway(false)
		for number := 40; number < 50; number++ { // As fast as it drains.
			w.inject(number, 1)
			time.Sleep(time.Second)
		}
		if took := time.Since(began); took != 10*time.Second {
			t.Errorf("the sources were held for %v", took-10*time.Second)
		}
		w.wantArrived(span(8, 42))
		if discarded := w.graph.Stats().Discarded; discarded != 8 || w.lost.Load() != 8 {
			t.Errorf("%d were discarded", discarded)
		}
	})
}

func TestADestinationThatOnlyAsksForRetriesIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1<<20)
		began := time.Now()
		w.answer = func(int) error {
			if time.Since(began) < 30*time.Second {
				return ErrRetry
			}
			return nil
		}
		w.inject(0, 10)
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("the sources were held for %v", took)
		}
		w.wantArrived(span(0, 10))
	})
}

func TestRetriesSlowDownToTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 10)
		var period time.Time
		taken, retries := 0, 0
		w.answer = func(int) error {
			if now := time.Now().Truncate(time.Second); !now.Equal(period) {
				period, taken = now, 0
			}
			if taken == 50 {
				retries++
				return ErrRetry
			}
			taken++
			return nil
		}
		w.setAway(true)
		w.inject(0, 1000)
		w.setAway(false)
		w.wantArrived(span(0, 1000))
		if retries > 4000 {
			t.Errorf("%d were retried", retries)
		}
	})
}

func TestWritesGrowWithWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1000
		w := newWorld(t, size)
		w.roundTime = 20 * time.Millisecond
		for number := range 100 {
			w.inject(number, 1)
			_ = w.graph.Collect(t.Context())
			time.Sleep(50 * time.Millisecond)
		}
		if w.written > 0 {
			t.Errorf("a sink that keeps up wrote %d bytes", w.written)
		}
		w.setAway(true)
		for number := 100; number < 1100; number += 10 {
			w.inject(number, 10)
			w.pass(time.Second)
		}
		if w.written < 1000*size || w.written > 1100*size {
			t.Errorf("1,000 items of %d bytes took %d", size, w.written)
		}
		w.setAway(false)
		w.wantArrived(span(0, 1100))
	})
}

func TestWhatASlowDestinationHasNotTakenIsSavedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 10)
		w.roundTime = time.Hour
		w.inject(0, 3)
		w.pass(750 * time.Millisecond)
		w.graph.Stop(time.Second) // As good as a crash: it writes no last state.
		w.roundTime = 0
		w.start()
		w.wantArrived(span(0, 3))
	})
}

func TestEachItemArrivesOnceThroughAnyHandOvers(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.SampledFrom([]int{0, 5000, 40_000}).Draw(r, "size")
		steps := rapid.SliceOfN(rapid.IntRange(0, 20), 0, 25).Draw(r, "steps")
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, size)
			w.roundTime = 100 * time.Millisecond
			injected := 0
			for _, step := range steps {
				switch {
				case step < 3:
					w.handOver()
				case step < 7:
					w.setAway(!w.away)
				case step < 11:
					w.pass(250 * time.Millisecond)
				default:
					w.inject(injected, step-10)
					injected += step - 10
				}
			}
			w.setAway(false)
			w.wantArrived(span(0, injected))
		})
	})
}

func TestAStateThatIsNoBacklogIsRefused(t *testing.T) {
	item := entry{Item: Item{Address: "a"}}.value()
	for _, part := range []capsule.Part{
		{Name: "other", Value: value.List(item)},
		{Name: partName(0), Value: value.List(item)},
		{Name: partName(1), Value: item},
		{Name: partName(1), Value: value.List(value.Int(1))},
	} {
		err := new(backlog).restore(part)
		if err == nil || !strings.Contains(err.Error(), part.Name) {
			t.Errorf("%v gave %v", part, err)
		}
	}
}
