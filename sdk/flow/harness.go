package flow

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Epoch is where the clock of a [Harness] begins.
var Epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

const (
	instanceName = "tested"
	stopLimit    = 5 * time.Second
)

// Harness runs one capsule on a virtual clock. Its methods return once the capsule has done what they
// cause, and fail the test if it fails. Call them from the test's goroutine.
type Harness struct {
	t        testing.TB
	declared capsule.Type
	graph    *Graph
	outputs  map[string]*recording
}

// Run builds an instance with those properties, and stops it when the test ends. For a type with
// LinkedInputs, set its Inputs first.
func Run(t testing.TB, declared capsule.Type, properties capsule.Properties) *Harness {
	t.Helper()
	h := &Harness{t: t, declared: declared.WithAlarmProperties(), outputs: map[string]*recording{}}
	h.must(declared.Validate())
	var err error
	h.graph, err = New(Spec{Service: "test", Nodes: h.nodes(properties), Start: Epoch})
	h.must(err)
	for _, name := range declared.Outputs {
		h.outputs[name] = &recording{}
		h.graph.Watch(End{Instance: instanceName, Terminal: name}, terminal.Out, []Observer{h.outputs[name]})
	}
	t.Cleanup(func() { h.graph.Stop(stopLimit) })
	h.must(h.graph.Start(t.Context()))
	h.Advance(0)
	return h
}

func (h *Harness) nodes(given capsule.Properties) []Node {
	h.t.Helper()
	properties, problems := h.declared.Resolve(given)
	h.must(errors.Join(problems...))
	return []Node{{Name: instanceName, Type: h.declared, Properties: properties}}
}

func (h *Harness) must(err error) {
	h.t.Helper()
	if h.graph != nil && h.graph.Err() != nil {
		err = h.graph.Err()
	}
	if err != nil {
		h.t.Fatal(err)
	}
}

// Send delivers values at an input.
func (h *Harness) Send(input string, values ...value.Value) {
	h.t.Helper()
	h.SendBatch(input, value.BatchOf(values...))
}

// SendAt delivers values that have a time of their own. [Harness.Take] shows those of what comes out.
func (h *Harness) SendAt(input string, at time.Time, values ...value.Value) {
	h.t.Helper()
	var b value.Batch
	for _, v := range values {
		b.AddAt(v, at.UnixNano())
	}
	h.SendBatch(input, b)
}

// SendBatch delivers values and gaps at an input.
func (h *Harness) SendBatch(input string, b value.Batch) {
	h.t.Helper()
	h.must(h.graph.Inject(h.t.Context(), End{Instance: instanceName, Terminal: input}, b))
	h.Advance(0)
}

// Advance moves the clock on. Each timer on the way fires at its own time.
func (h *Harness) Advance(by time.Duration) {
	h.t.Helper()
	h.must(h.graph.Advance(h.t.Context(), by))
}

// Replace builds a new instance with those properties, which takes over the state, as in an apply, an
// upgrade or a restart.
func (h *Harness) Replace(properties capsule.Properties) {
	h.t.Helper()
	nodes := h.nodes(properties)
	nodes[0].Revision = h.graph.Nodes()[0].Revision + 1
	_, err := h.graph.Apply(nodes, nil, stopLimit)
	h.must(err)
	h.Advance(0)
}

// Stop ends the instance without keeping its state, so a [capsule.Flusher] emits what it holds.
func (h *Harness) Stop() {
	h.t.Helper()
	h.graph.Stop(stopLimit)
	h.must(nil)
}

// Failures returns what the instance has rejected since it was built.
func (h *Harness) Failures() Failures { return h.graph.Failures()[instanceName] }

// Take returns the values and gaps of an output since the last Take or Expect.
func (h *Harness) Take(output string) []value.Signal {
	h.t.Helper()
	r := h.outputs[output]
	if r == nil {
		h.t.Fatalf("%s has no output %q", h.declared.Name, output)
	}
	return r.take()
}

// Expect fails the test unless an output has emitted exactly these since the last Take or Expect.
func (h *Harness) Expect(output string, values ...value.Value) {
	h.t.Helper()
	got := h.Take(output)
	for i, s := range got {
		switch {
		case s.Lost > 0:
			h.t.Fatalf("%s, signal %d: got a gap of %d", output, i+1, s.Lost)
		case i == len(values):
			h.t.Fatalf("%s, signal %d: got %.200s, want no more", output, i+1, s.Value)
		case s.Value != values[i]:
			h.t.Fatalf("%s, signal %d: got %.200s, want %.200s", output, i+1, s.Value, values[i])
		}
	}
	if len(got) < len(values) {
		h.t.Fatalf("%s, signal %d: got none, want %.200s; failures: %+v", output, len(got)+1, values[len(got)], h.Failures())
	}
}

// recording gathers an output's signals. A capsule with goroutines of its own may emit at any time.
type recording struct {
	mu      sync.Mutex
	signals []value.Signal
}

func (r *recording) Observe(v value.Value) { r.ObserveBatch(value.BatchOf(v)) }

func (r *recording) ObserveBatch(b value.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for s := range b.All() {
		r.signals = append(r.signals, s)
	}
}

func (r *recording) take() []value.Signal {
	r.mu.Lock()
	defer r.mu.Unlock()
	signals := r.signals
	r.signals = nil
	return signals
}
