package module

import (
	"context"
	"errors"
	"io"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// snapshotInterval is how often the host gets the changes of an instance's state.
const snapshotInterval = 200 * time.Millisecond

// instance runs one capsule for the host, as a graph of that one node.
type instance struct {
	name   string
	graph  *flow.Graph
	outbox *outbox
}

// opening is what the first inputs of a stream say.
type opening struct {
	spec     *pb.CapsuleSpec
	state    []capsule.Part
	messages int
}

func readOpening(stream pb.Module_RunCapsuleServer) (opening, error) {
	var o opening
	for more := true; more; o.messages++ {
		input, err := stream.Recv()
		if err != nil {
			return o, err
		}
		parts, err := wire.DecodeState(input.GetState())
		if err != nil {
			return o, refusal(err)
		}
		if o.spec == nil {
			o.spec = input.GetOpen()
		}
		o.state = append(o.state, parts...)
		more = input.GetMoreState()
	}
	return o, nil
}

func (s *server) RunCapsule(stream pb.Module_RunCapsuleServer) error {
	open, err := readOpening(stream)
	if err != nil {
		return err
	}
	in, err := s.module.newInstance(&open)
	if err != nil {
		return stream.Send(&pb.CapsuleOutput{Failure: wire.Text(err.Error())})
	}
	added := s.module.instances.add(in)
	if !added {
		return refusal(errors.New("the module is stopping"))
	}
	defer s.module.instances.remove(in)

	sent := make(chan error, 1)
	go func() { sent <- in.outbox.sendAll(stream) }()
	err = in.graph.Start(stream.Context())
	if err == nil {
		in.serve(stream, open.messages)
	}
	failure := in.graph.Err()
	if own, ok := errors.AsType[*flow.InstanceError](failure); ok {
		failure = own.Err // The host names the instance.
	}
	in.outbox.close(failure)
	return <-sent
}

func (m *Module) newInstance(open *opening) (*instance, error) {
	node, err := m.node(open.spec)
	if err != nil {
		return nil, err
	}
	in := &instance{name: node.Name, outbox: newOutbox()}
	in.graph, err = flow.New(flow.Spec{
		Service: open.spec.GetService(), Nodes: []flow.Node{node}, Log: m.log, Peers: open.spec.GetPeers(),
		Restore: func(flow.Node) []capsule.Part {
			state := open.state
			open.state = nil // It may be large.
			return state
		},
		OnSnapshot: in.outbox.snapshot, OnDiscard: in.outbox.discard, OnReject: in.outbox.reject,
		AwaitReceipt: in.outbox.awaitReceipt,
	})
	if err != nil {
		return nil, err
	}
	for _, output := range node.Type.Outputs {
		in.graph.Watch(terminal.End{Instance: in.name, Terminal: output}, terminal.Out, []flow.Observer{outlet{in.outbox, output}})
	}
	return in, nil
}

// serve returns once the graph has ended. Its goroutines end with the stream, once RunCapsule has returned.
func (in *instance) serve(stream pb.Module_RunCapsuleServer, openingMessages int) {
	inputs := wire.NewBacklog[pb.CapsuleInput]()
	go in.read(stream, inputs)
	// The answer also shows that the timers which New set without a delay have run.
	stateful := in.graph.Stateful(stream.Context())
	if in.graph.Err() == nil {
		for range openingMessages {
			in.outbox.confirm()
		}
	}
	go in.handleAll(stream.Context(), inputs)

	var snapshots <-chan time.Time
	if stateful {
		snapshots = time.Tick(snapshotInterval)
	}
	for {
		select {
		case <-snapshots:
			if !in.outbox.holdsState() { // Or the host is behind, and the changes are better left to gather.
				_ = in.graph.Collect(stream.Context()) // It fails only once the graph or the stream has ended.
			}
		case <-in.graph.Done():
			return
		}
	}
}

// read stays ahead of the handling, so that receipts reach an instance that is waiting for them.
// The host's window bounds how far.
func (in *instance) read(stream pb.Module_RunCapsuleServer, inputs *wire.Backlog[pb.CapsuleInput]) {
	for {
		input, err := stream.Recv()
		if err != nil {
			in.outbox.endReceipts()
			inputs.End(err)
			return
		}
		if input.GetKeepState() {
			in.graph.KeepState()
		}
		if input.GetReceipt() > 0 {
			in.outbox.receive(input.GetReceipt())
		} else {
			inputs.Put(input)
		}
	}
}

func (in *instance) handleAll(ctx context.Context, inputs *wire.Backlog[pb.CapsuleInput]) {
	defer in.graph.Stop(instancesStopLimit)
	for {
		input, err := inputs.Next()
		if err == nil {
			err = in.handle(ctx, input)
		}
		if err == nil {
			continue
		}
		ordinaryEnd := errors.Is(err, io.EOF) || errors.Is(err, flow.ErrStopped) || ctx.Err() != nil
		if !ordinaryEnd {
			in.outbox.close(err)
		}
		return
	}
}

func (in *instance) handle(ctx context.Context, input *pb.CapsuleInput) error {
	runs, err := wire.DecodeRuns(input.GetRuns())
	if err != nil {
		return err
	}
	in.outbox.gather()
	for _, run := range runs {
		err := in.graph.Inject(ctx, terminal.End{Instance: in.name, Terminal: run.Terminal}, run.Signals)
		if err != nil {
			return err
		}
	}
	if input.GetDrain() {
		err := in.drain(ctx, input)
		if err != nil {
			return err
		}
	}
	if in.graph.Err() != nil || in.graph.Stats().Queued > 0 { // Not all of it was handled.
		return flow.ErrStopped
	}
	in.outbox.confirm()
	return nil
}

func (in *instance) drain(ctx context.Context, input *pb.CapsuleInput) error {
	in.outbox.stopGathering() // The instance may be waiting for a receipt.
	err := in.graph.Quiesce(ctx)
	switch {
	case err != nil:
		return err
	case input.GetKeepState():
		return in.graph.Collect(ctx) // Now, while the host still waits.
	case input.GetFlush():
		return errors.Join(in.graph.Flush(ctx), in.graph.Quiesce(ctx))
	default:
		return nil
	}
}
