package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// instance runs one capsule for the host, as a graph of that one node.
type instance struct {
	name   string
	graph  *flow.Graph
	outbox *outbox
}

func (m *Module) node(spec *pb.CapsuleSpec) (_ flow.Node, err error) {
	defer func() { // The type's Check runs outside any graph.
		if cause := recover(); cause != nil {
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
	properties, problems := m.capsules[i].Resolve(given)
	return flow.Node{Name: spec.GetInstance(), Type: m.capsules[i], Properties: properties}, errors.Join(problems...)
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

func (s *server) RunCapsule(stream pb.Module_RunCapsuleServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	in, err := s.module.newInstance(first.GetOpen())
	if err != nil {
		return stream.Send(&pb.CapsuleOutput{Failure: wire.Text(err.Error())})
	}
	if !s.module.instances.add(in) {
		return refusal(errors.New("the module is stopping"))
	}
	defer s.module.instances.remove(in)

	sent := make(chan error, 1)
	go func() { sent <- in.outbox.sendAll(stream) }()
	if in.graph.Start(stream.Context()) == nil {
		in.outbox.confirm()
		go in.receive(stream) // It ends with the stream, once this call has returned.
		<-in.graph.Done()
	}
	failure := in.graph.Err()
	if own, ok := errors.AsType[*flow.InstanceError](failure); ok {
		failure = own.Err // The host names the instance.
	}
	in.outbox.close(failure)
	return <-sent
}

func (m *Module) newInstance(spec *pb.CapsuleSpec) (*instance, error) {
	node, err := m.node(spec)
	if err != nil {
		return nil, err
	}
	in := &instance{name: node.Name, outbox: newOutbox()}
	in.graph, err = flow.New(flow.Spec{Service: spec.GetService(), Nodes: []flow.Node{node}, Log: m.log, OnDiscard: in.outbox.discard})
	if err != nil {
		return nil, err
	}
	for _, output := range node.Type.Outputs {
		in.graph.Watch(terminal.End{Instance: in.name, Terminal: output}, terminal.Out, []flow.Observer{outlet{in.outbox, output}})
	}
	return in, nil
}

func (in *instance) receive(stream pb.Module_RunCapsuleServer) {
	defer in.graph.Stop(instancesStopLimit)
	for {
		input, err := stream.Recv()
		if err == nil {
			err = in.handle(stream.Context(), input)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) && !errors.Is(err, flow.ErrStopped) && stream.Context().Err() == nil {
				in.outbox.close(err)
			}
			return
		}
	}
}

func (in *instance) handle(ctx context.Context, input *pb.CapsuleInput) error {
	runs, err := wire.DecodeRuns(input.GetRuns())
	if err != nil {
		return err
	}
	in.outbox.gather()
	for _, run := range runs {
		if err := in.graph.Inject(ctx, terminal.End{Instance: in.name, Terminal: run.Terminal}, run.Signals); err != nil {
			return err
		}
	}
	if input.GetDrain() {
		if err := in.graph.Quiesce(ctx); err != nil {
			return err
		}
	}
	if in.graph.Err() != nil || in.graph.Stats().Queued > 0 { // Not all of it was handled.
		return flow.ErrStopped
	}
	in.outbox.confirm()
	return nil
}
