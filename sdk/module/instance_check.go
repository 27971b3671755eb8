package module

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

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
