// Package remote makes a capsule that lives in a module look like any other to a service.
//
// Signals cross in order and in batches. While too many are unconfirmed, the service's sources wait.
// While the module is down the service goes on, and what it cannot deliver is counted as discarded.
package remote

import (
	"context"
	"errors"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/wire"
)

const checkTimeout = 5 * time.Second

// Availability is a module's state, until Changed is closed.
type Availability struct {
	// Client is nil unless the module serves.
	Client pb.ModuleClient
	// Soon says that a planned restart is under way, so that signals are better kept than discarded.
	Soon    bool
	Changed chan struct{}
}

// Provider is the module behind a type.
type Provider interface {
	// Availability must be cheap: it may be asked for each signal.
	Availability() *Availability
	// Checker returns a process that can check properties, or nil if there is none now.
	Checker() pb.ModuleClient
}

// Bind gives a type that a module has declared its functions.
func Bind(t capsule.Type, provider Provider) capsule.Type {
	t.Check = func(properties capsule.Properties) error {
		return check(provider.Checker(), &pb.CapsuleSpec{Type: t.Name, PropertiesJson: wire.EncodeProperties(properties)})
	}
	t.New = func(ctx capsule.Context, properties capsule.Properties) (capsule.Capsule, error) {
		spec := &pb.CapsuleSpec{Type: t.Name, PropertiesJson: wire.EncodeProperties(properties), Service: ctx.Service(), Instance: ctx.Instance()}
		return newProxy(ctx, provider, spec, t.Outputs), nil
	}
	return t
}

// check passes what a module cannot judge now. The module judges it again when the instance is built.
func check(client pb.ModuleClient, spec *pb.CapsuleSpec) error {
	if client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	reply, _ := client.CheckCapsule(ctx, spec)
	switch {
	case reply.GetProblem() == "":
		return nil
	case reply.GetProperty() == "":
		return errors.New(reply.GetProblem())
	default:
		return &capsule.PropertyError{Property: reply.GetProperty(), Err: errors.New(reply.GetProblem())}
	}
}
