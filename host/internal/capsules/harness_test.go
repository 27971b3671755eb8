package capsules_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// configure resolves properties, given as JSON, for a built-in type.
func configure(name, properties string) (flow.Node, error) {
	types := capsules.Builtin()
	found := types[slices.IndexFunc(types, func(t capsule.Type) bool { return t.Name == name })]
	given, err := value.ParseJSON([]byte(properties))
	resolved, problems := found.Resolve(maps.Collect(given.Fields()))
	return flow.Node{Name: "it", Type: found, Properties: resolved}, errors.Join(append(problems, err)...)
}

// bench runs one instance on a fake clock, and records its outputs and its log.
type bench struct {
	*testing.T
	graph   *flow.Graph
	outputs map[string]*output
	log     strings.Builder
}

type output struct {
	mu           sync.Mutex
	values       []value.Value
	largestBatch int
	batchCost    time.Duration
}

func (o *output) Observe(v value.Value) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.values = append(o.values, v)
}

func (o *output) ObserveBatch(b value.Batch) {
	for s := range b.All() {
		o.Observe(s.Value)
	}
	o.mu.Lock()
	o.largestBatch = max(o.largestBatch, b.Len())
	cost := o.batchCost
	o.mu.Unlock()
	time.Sleep(cost)
}

func run(t *testing.T, name, properties string, test func(*bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		node, err := configure(name, properties)
		if err != nil {
			t.Fatal(err)
		}
		b := &bench{T: t, outputs: map[string]*output{}}
		log := hclog.New(&hclog.LoggerOptions{Output: &b.log, Level: hclog.Debug, DisableTime: true})
		if b.graph, err = flow.New(flow.Spec{Service: "test", Nodes: []flow.Node{node}, Log: log}); err != nil {
			t.Fatal(err)
		}
		for _, out := range node.Type.Outputs {
			b.outputs[out] = &output{}
			b.graph.Watch(terminal.End{Instance: node.Name, Terminal: out}, terminal.Out, []flow.Observer{b.outputs[out]})
		}
		defer b.graph.Stop(time.Minute)
		if err := b.graph.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		test(b)
	})
}

// send injects the items of a JSON list; null stands for NaN.
func (b *bench) send(input, list string) {
	b.Helper()
	items, err := value.ParseJSONWith([]byte(list), value.NullsAsNaN)
	batch := value.BatchOf(slices.Collect(items.Items())...)
	if err = errors.Join(err, b.graph.Inject(b.Context(), terminal.End{Instance: "it", Terminal: input}, batch)); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) pass(millis time.Duration) {
	time.Sleep(millis * time.Millisecond)
	synctest.Wait()
}

// take returns what an output has emitted since the last take.
func (b *bench) take(name string) (values []value.Value) {
	o := b.outputs[name]
	o.mu.Lock()
	defer o.mu.Unlock()
	values, o.values = o.values, nil
	return values
}

func (b *bench) want(name, list string) {
	b.Helper()
	if got := value.List(b.take(name)...).String(); got != list {
		b.Errorf("%s emitted %s, want %s", name, got, list)
	}
}
