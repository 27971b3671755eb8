package remote

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

var declared = capsule.Type{
	Name: "far", Inputs: []string{"in"}, Outputs: []string{"out", "connected"}, ConnectedOutput: "connected",
}

// rig is a service with instances of far, whose module the test plays. It lives in a synctest bubble.
type rig struct {
	pb.ModuleClient
	t            *testing.T
	graph        *flow.Graph
	availability atomic.Pointer[Availability]
	streams      chan *stream
	sink         capsule.Context // downstream of the first instance

	mu    sync.Mutex
	trace []string // the first instance's outputs; an inexact gap of 3 is ~3
}

func newRig(t *testing.T, instances int, features ...string) *rig {
	r := &rig{t: t, streams: make(chan *stream, 100)}
	r.availability.Store(&Availability{Changed: make(chan struct{})})
	r.up(features...)
	spec := flow.Spec{Service: "s", Links: []terminal.Link{{From: end("0", "out"), To: end("sink", "in")}}}
	for i := range instances {
		spec.Nodes = append(spec.Nodes, flow.Node{Name: fmt.Sprint(i), Type: Bind(declared, r)})
	}
	spec.Nodes = append(spec.Nodes, flow.Node{Name: "sink", Type: capsule.Type{
		Inputs: []string{"in"},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			r.sink = ctx
			return capsule.HandlerFunc(func(string, value.Value) {}), nil
		},
	}})
	var err error
	r.graph, err = flow.New(spec)
	r.must(err)
	for _, output := range declared.Outputs {
		r.graph.Watch(end("0", output), terminal.Out, []flow.Observer{r})
	}
	t.Cleanup(func() {
		r.graph.Stop(5 * time.Second)
		time.Sleep(time.Minute)
	})
	return r
}

// start returns a running rig with one instance, and its stream.
func start(t *testing.T, features ...string) (*rig, *stream) {
	r := newRig(t, 1, features...)
	go func() { r.must(r.graph.Start(t.Context())) }()
	s := r.opened()
	s.answer(&pb.CapsuleOutput{Confirmed: 1})
	return r, s
}

func end(instance, name string) terminal.End { return terminal.End{Instance: instance, Terminal: name} }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Error(err)
	}
}

func (r *rig) Availability() *Availability { return r.availability.Load() }
func (r *rig) Checker() *Process           { return nil }

func (r *rig) announce(process *Process, soon bool) {
	close(r.availability.Swap(&Availability{Process: process, Soon: soon, Changed: make(chan struct{})}).Changed)
	synctest.Wait()
}

func (r *rig) up(features ...string) {
	r.announce(&Process{Client: r, Types: []capsule.Type{declared}, Clean: strings.Clone, Features: features}, false)
}

func (r *rig) RunCapsule(ctx context.Context, _ ...grpc.CallOption) (pb.Module_RunCapsuleClient, error) {
	s := &stream{t: r.t, ctx: ctx, inputs: make(chan *pb.CapsuleInput, 1000), outputs: make(chan *pb.CapsuleOutput, 1000)}
	r.streams <- s
	return s, nil
}

// opened waits for the next stream, and takes its first input.
func (r *rig) opened() *stream {
	s := <-r.streams
	s.opening = <-s.inputs
	return s
}

func (r *rig) inject(numbers ...int64) {
	r.t.Helper()
	r.must(r.graph.Inject(r.t.Context(), end("0", "in"), ints(numbers...)))
	synctest.Wait()
}

func ints(numbers ...int64) (b value.Batch) {
	for _, n := range numbers {
		b.Add(value.Int(n))
	}
	return b
}

func runOf(output string, b value.Batch) []*pb.Run {
	return []*pb.Run{{Terminal: output, Signals: b.Packed()}}
}

func stateOf(n int64) []*pb.StatePart {
	return wire.EncodeState([]capsule.Part{{Value: value.Int(n)}})[0]
}

func (r *rig) Observe(v value.Value) { r.ObserveBatch(value.BatchOf(v)) }

func (r *rig) ObserveBatch(b value.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for s := range b.All() {
		if s.Inexact {
			r.trace = append(r.trace, fmt.Sprint("~", s.Lost))
		} else {
			r.trace = append(r.trace, s.Value.String())
		}
	}
}

func (r *rig) want(trace string, discarded uint64) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	got, stats := strings.Join(r.trace, " "), r.graph.Stats()
	if got != trace || stats.Discarded != discarded || r.graph.Err() != nil {
		r.t.Errorf("got %q with %d discarded and the error %v; want %q with %d", got, stats.Discarded, r.graph.Err(), trace, discarded)
	}
}

// stream is both ends of one RunCapsule.
type stream struct {
	grpc.ClientStream
	t       *testing.T
	ctx     context.Context
	opening *pb.CapsuleInput
	inputs  chan *pb.CapsuleInput
	outputs chan *pb.CapsuleOutput
	closed  atomic.Bool
}

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) Send(input *pb.CapsuleInput) error {
	s.inputs <- proto.CloneOf(input)
	return nil
}

func (s *stream) CloseSend() error {
	s.closed.Store(true)
	return nil
}

func (s *stream) Recv() (*pb.CapsuleOutput, error) {
	select {
	case output, open := <-s.outputs:
		if !open {
			return nil, io.EOF
		}
		return output, nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func (s *stream) answer(output *pb.CapsuleOutput) {
	s.outputs <- output
	synctest.Wait()
}

func (s *stream) end() {
	close(s.outputs)
	synctest.Wait()
}

// want checks all that the host has sent since the last call.
func (s *stream) want(inputs ...*pb.CapsuleInput) {
	s.t.Helper()
	synctest.Wait()
	if len(s.inputs) != len(inputs) {
		s.t.Fatalf("the host has sent %d inputs, want %d", len(s.inputs), len(inputs))
	}
	for _, want := range inputs {
		got := <-s.inputs
		if !proto.Equal(got, want) {
			s.t.Errorf("the host sent {%v}, want {%v}", got, want)
		}
	}
}
