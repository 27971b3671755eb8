package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// cutInterval is how often the host gets the changes of an instance's state, unless something waits.
const cutInterval = 200 * time.Millisecond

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
	since    time.Time // when its outage began
	messages int
}

func readOpening(stream pb.Module_RunCapsuleServer) (opening, error) {
	var o opening
	for {
		input, err := stream.Recv()
		if err != nil {
			return o, err
		}
		parts, err := wire.DecodeState(input.GetState())
		if err != nil {
			return o, refusal(err)
		}
		if o.spec == nil {
			o.spec, o.since = input.GetOpen(), outageStart(input.GetCatchUp())
		}
		o.state = append(o.state, parts...)
		o.messages++
		if !input.GetMoreState() {
			return o, nil
		}
	}
}

func outageStart(request *pb.CatchUp) time.Time {
	if request.GetSince() == 0 {
		return time.Time{}
	}
	return time.Unix(0, request.GetSince())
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
	in := &instance{name: node.Name, outbox: newOutbox(node.Type.Resumes)}
	in.graph, err = flow.New(flow.Spec{
		Service: open.spec.GetService(), Nodes: []flow.Node{node}, Log: m.log, Peers: open.spec.GetPeers(),
		Restore: func(flow.Node) []capsule.Part {
			state := open.state
			open.state = nil // It may be large.
			return state
		},
		Outage: flow.Outage{Since: open.since}, Commit: in.outbox.commit, CutInterval: cutInterval, Eager: true,
		OnDiscard: in.outbox.discard, OnReject: in.outbox.reject, OnStatus: in.outbox.setStatus, OnConfirm: in.outbox.finish,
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
	_ = in.graph.Visit(stream.Context(), func() {}) // So the timers that New set without a delay have run.
	if in.graph.Err() == nil {
		for range openingMessages {
			in.outbox.ack()
		}
	}
	go in.handleAll(stream.Context(), inputs)
	<-in.graph.Done()
}

// read stays ahead of the handling, so that an instance hears of the commits that it is waiting for.
// The host's window bounds how far.
func (in *instance) read(stream pb.Module_RunCapsuleServer, inputs *wire.Backlog[pb.CapsuleInput]) {
	for {
		input, err := stream.Recv()
		if err != nil {
			in.outbox.endCommits()
			inputs.End(err)
			return
		}
		if input.GetKeepState() {
			in.graph.KeepState()
		}
		if input.GetCommitted() > 0 {
			in.outbox.markCommitted(input.GetCommitted())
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
	err := in.inject(ctx, input.GetRuns())
	switch {
	case err != nil:
	case input.GetDrain():
		err = in.drain(ctx, input)
	case input.GetEdit() != nil:
		err = in.edit(ctx, input.GetEdit())
	case input.GetCatchUp() != nil:
		err = in.graph.CatchUp(ctx, outageStart(input.GetCatchUp()))
	case input.GetAnnounce():
		err = in.graph.Announce(ctx)
	}
	if err != nil {
		return err
	}
	if in.graph.Err() != nil || in.graph.Stats().Queued > 0 { // Not all of it was handled.
		return flow.ErrStopped
	}
	in.outbox.ack()
	return nil
}

func (in *instance) inject(ctx context.Context, encoded []*pb.Run) error {
	runs, err := wire.DecodeRuns(encoded)
	if err != nil {
		return err
	}
	in.outbox.gather()
	for i, run := range runs {
		input := terminal.End{Instance: in.name, Terminal: run.Terminal}
		if epoch := encoded[i].GetEpoch(); epoch != 0 {
			err = in.graph.Deliver(ctx, input, run.Signals, epoch, encoded[i].GetOffset())
		} else {
			err = in.graph.Inject(ctx, input, run.Signals)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) drain(ctx context.Context, input *pb.CapsuleInput) error {
	in.outbox.stopGathering() // The instance may be waiting for a commit.
	err := in.graph.Quiesce(ctx)
	if err == nil && input.GetFlush() {
		err = errors.Join(in.graph.Flush(ctx), in.graph.Quiesce(ctx))
	}
	if err != nil || (!input.GetFlush() && !input.GetKeepState()) {
		return err
	}
	return in.graph.Cut(ctx) // Now, while the host still waits.
}

func (in *instance) edit(ctx context.Context, request *pb.StateEdit) error {
	edit, err := wire.DecodeEdit(request)
	if err != nil {
		return err
	}
	answer := &pb.StateEdited{}
	answer.Found, err = in.graph.Edit(ctx, in.name, edit)
	if _, unfit := errors.AsType[flow.UnfitError](err); unfit {
		answer.Problem = wire.Text(err.Error())
	} else if err != nil {
		return err
	}
	err = in.graph.Cut(ctx)
	in.outbox.report(func(m *pb.CapsuleOutput) { m.Edited = answer })
	return err
}

// node checks what the host asks for against the declared type.
func (m *Module) node(spec *pb.CapsuleSpec) (_ flow.Node, err error) {
	defer func() { // The type's Check runs outside any graph.
		cause := recover()
		if cause != nil {
			m.log.Error("a capsule's Check panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	i := slices.IndexFunc(m.capsules, func(t capsule.Type) bool { return t.Name == spec.GetType() })
	if i < 0 {
		return flow.Node{}, fmt.Errorf("the module %s has no capsule %q", m.info.Name, spec.GetType())
	}
	given, err := wire.DecodeProperties(spec.GetPropertiesJson())
	if err != nil {
		return flow.Node{}, err
	}
	constants, err := wire.TakeConstants(spec)
	if err != nil {
		return flow.Node{}, err
	}
	t := m.capsules[i]
	if t.LinkedInputs {
		t.Inputs = spec.GetInputs()
	}
	properties, problems := t.Resolve(given)
	return flow.Node{Name: spec.GetInstance(), Type: t, Properties: properties, Constants: constants}, errors.Join(problems...)
}

func (s *server) CheckCapsule(_ context.Context, spec *pb.CapsuleSpec) (*pb.CheckCapsuleReply, error) {
	_, err := s.module.node(spec)
	if problem, ok := errors.AsType[*capsule.PropertyError](err); ok {
		return &pb.CheckCapsuleReply{Problem: wire.Text(problem.Err.Error()), Property: wire.Text(problem.Property)}, nil
	}
	if err != nil {
		return &pb.CheckCapsuleReply{Problem: wire.Text(err.Error())}, nil
	}
	return &pb.CheckCapsuleReply{}, nil
}
