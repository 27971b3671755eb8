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

// world is a destination for one sink after another, and plays the host. Its signals are numbers,
// each of which becomes an item of size bytes.
type world struct {
	t     *testing.T
	size  int
	graph *flow.Graph
	// answer decides on an item. It is called with the lock held.
	answer     func(number int) error
	roundTime  time.Duration
	expire     time.Duration
	sent, lost atomic.Uint64

	mu      sync.Mutex
	away    bool
	changed chan struct{}
	arrived []int
	stored  map[string]value.Value
	backlog []int       // not yet confirmed
	isAway  atomic.Bool // as the sink has said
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
		return New(ctx, Config{Encode: w.encode, Send: w.send, Refused: refused, Reachable: w.reachable, Expire: w.expire, Sent: &w.sent, Lost: &w.lost}), nil
	}
	var err error
	w.graph, err = flow.New(flow.Spec{
		Nodes: []flow.Node{{Name: "it", Type: kind}}, Restore: w.restore, Commit: w.store, OnConfirm: w.confirm,
		OnStatus: func(_ string, s flow.Status) { w.isAway.Store(s.Away) },
	})
	if err == nil {
		err = w.graph.Start(w.t.Context())
	}
	if err != nil {
		w.t.Fatal(err)
	}
	for _, number := range slices.Clone(w.backlog) {
		w.deliver(value.BatchOf(value.Int(int64(number))))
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

func (w *world) store(cut flow.Cut) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range cut.Changes {
		for _, part := range change.Parts {
			w.stored[part.Name] = part.Value
			if part.Gone {
				delete(w.stored, part.Name)
			}
		}
	}
	cut.Done(true)
}

func (w *world) confirm(count uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = w.backlog[count:]
}

func (w *world) restore(flow.Node) (parts []capsule.Part) {
	for _, name := range slices.Sorted(maps.Keys(w.stored)) {
		parts = append(parts, capsule.Part{Name: name, Value: w.stored[name]})
	}
	return parts
}

func (w *world) deliver(b value.Batch) {
	_ = w.graph.Inject(w.t.Context(), terminal.End{Instance: "it", Terminal: capsule.Default}, b)
}

func (w *world) owe(number int) value.Value {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = append(w.backlog, number)
	return value.Int(int64(number))
}

func (w *world) inject(from, count int) {
	for number := from; number < from+count; number++ {
		w.deliver(value.BatchOf(w.owe(number)))
	}
}

func (w *world) handOver() {
	w.graph.KeepState()
	w.graph.Stop(5 * time.Second)
	w.start()
}

func (w *world) wantArrived(want []int) {
	w.t.Helper()
	time.Sleep(time.Minute)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.arrived, want) || len(w.stored)+len(w.backlog) > 0 {
		w.t.Errorf("%d parts and %d signals are left, and these arrived: %v", len(w.stored), len(w.backlog), w.arrived)
	}
}

func span(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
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
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if !w.isAway.Load() {
			t.Error("it does not say so")
		}
		w.wantArrived(span(10))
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
		w.wantArrived(span(1000))
		if retries > 4000 {
			t.Errorf("%d were retried", retries)
		}
	})
}

func TestWhatIsOlderThanExpireIsGivenUpAlsoWhileTheDestinationIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 10)
		w.expire = 10 * time.Second
		w.handOver()
		var b value.Batch
		b.AddAt(w.owe(0), time.Now().Add(-11*time.Second).UnixNano())
		b.AddAt(w.owe(1), time.Now().Add(-9*time.Second).UnixNano())
		b.AddWaited(w.owe(2), time.Now().Add(-time.Hour).UnixNano())
		b.AddWaited(w.owe(3), value.Retained)
		b.Add(w.owe(4))
		w.deliver(b)
		synctest.Wait()
		w.setAway(true)
		w.inject(5, 1)
		w.wantArrived([]int{1, 4})
		if failures := w.graph.Failures()["it"]; failures.Count != 4 || !strings.Contains(failures.Reason, "10s old") {
			t.Errorf("got %+v", failures)
		}
	})
}

func format1Part(numbers ...int) value.Value {
	var items []value.Value
	for _, number := range numbers {
		items = append(items, value.MapOf(value.Pair("address", value.String(strconv.Itoa(number))), value.Pair("body", value.String("x"))))
	}
	return value.List(items...)
}

func TestABacklogOfFormat1IsSentFirstAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 10)
		w.stored = map[string]value.Value{"backlog:0000000000000001": format1Part(0, 1), "backlog:0000000000000002": format1Part(2, 3)}
		began := time.Now()
		w.answer = func(number int) error {
			if number > 2 && time.Since(began) < 10*time.Second {
				return ErrRetry
			}
			return nil
		}
		w.handOver()
		w.inject(4, 2)
		time.Sleep(5 * time.Second)
		w.handOver()
		w.wantArrived(span(6))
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
					time.Sleep(250 * time.Millisecond)
				default:
					w.inject(injected, step-10)
					injected += step - 10
				}
			}
			w.setAway(false)
			w.wantArrived(span(injected))
		})
	})
}

func TestAStateThatIsNoBacklogIsRefused(t *testing.T) {
	for _, part := range []capsule.Part{
		{Name: "other", Value: format1Part(1)},
		{Name: "backlog:1", Value: value.Int(1)},
		{Name: "backlog:1", Value: value.List(value.Int(1))},
	} {
		err := new(Sink).RestoreParts([]capsule.Part{part})
		if err == nil || !strings.Contains(err.Error(), part.Name) {
			t.Errorf("%v gave %v", part, err)
		}
	}
}
