package flow_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const stopLimit = 5 * time.Second

func end(instance string) terminal.End {
	return terminal.End{Instance: instance, Terminal: capsule.Default}
}

// custom is an instance with the default input and output.
func custom(name string, build func(capsule.Context) capsule.Capsule) flow.Node {
	return flow.Node{Name: name, Type: capsule.Type{
		Name: "test", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) { return build(ctx), nil },
	}}
}

func node(name string, onSignal func(capsule.Context, value.Value)) flow.Node {
	return custom(name, func(ctx capsule.Context) capsule.Capsule {
		return capsule.HandlerFunc(func(_ string, v value.Value) { onSignal(ctx, v) })
	})
}

func emit(ctx capsule.Context, v value.Value) { ctx.Output(capsule.Default).Emit(v) }

func relay(name string) flow.Node { return node(name, emit) }

// setUp is a relay that runs prepare when it is built.
func setUp(name string, prepare func(capsule.Context)) flow.Node {
	return custom(name, func(ctx capsule.Context) capsule.Capsule {
		prepare(ctx)
		return capsule.HandlerFunc(func(_ string, v value.Value) { emit(ctx, v) })
	})
}

// handle is a relay that gives the test its context.
func handle(name string, to *capsule.Context) flow.Node {
	return setUp(name, func(ctx capsule.Context) { *to = ctx })
}

// links reads wires, each "from>to".
func links(wires []string) (all []terminal.Link) {
	for _, w := range wires {
		from, to, _ := strings.Cut(w, ">")
		all = append(all, terminal.Link{From: end(from), To: end(to)})
	}
	return all
}

func build(t testing.TB, spec flow.Spec) *flow.Graph {
	t.Helper()
	g, err := flow.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Stop(stopLimit) })
	return g
}

func unstarted(t testing.TB, nodes ...flow.Node) *flow.Graph {
	t.Helper()
	return build(t, flow.Spec{Service: "test", Nodes: nodes})
}

func startSpec(t testing.TB, spec flow.Spec) *flow.Graph {
	t.Helper()
	g := build(t, spec)
	if err := g.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return g
}

func start(t testing.TB, wires []string, nodes ...flow.Node) *flow.Graph {
	t.Helper()
	return startSpec(t, flow.Spec{Service: "test", Nodes: nodes, Links: links(wires)})
}

func count(n int) []int64 {
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return numbers
}

func batchOf(numbers ...int64) (b value.Batch) {
	for _, n := range numbers {
		b.Add(value.Int(n))
	}
	return b
}

func inject(t *testing.T, g *flow.Graph, instance string, numbers ...int64) {
	t.Helper()
	if err := g.Inject(t.Context(), end(instance), batchOf(numbers...)); err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, g *flow.Graph, parts ...string) {
	t.Helper()
	<-g.Done()
	for _, part := range parts {
		if err := g.Err(); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the failure is %v; want it to hold %q", err, part)
		}
	}
}

// record collects ints, as a sink or as an observer.
type record struct {
	mu      sync.Mutex
	numbers []int64
	batches value.Batch
}

func (r *record) Observe(v value.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, _ := v.AsInt()
	r.numbers = append(r.numbers, n)
}

func (r *record) ObserveBatch(b value.Batch) { r.batches.Append(b) }

func (r *record) sink(name string) flow.Node {
	return node(name, func(_ capsule.Context, v value.Value) { r.Observe(v) })
}

func (r *record) want(t *testing.T, numbers ...int64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.numbers, numbers) {
		t.Fatalf("got %d signals, %v; want %d, %v",
			len(r.numbers), r.numbers[:min(len(r.numbers), 20)], len(numbers), numbers[:min(len(numbers), 20)])
	}
}

// stopper is a sink with a Stop.
type stopper func()

func (stopper) Handle(string, value.Value) {}
func (s stopper) Stop()                    { s() }

func onStop(name string, stop func()) flow.Node {
	return custom(name, func(capsule.Context) capsule.Capsule { return stopper(stop) })
}
