// Package remote makes a capsule that lives in a module look like any other to a service.
//
// Signals cross in order and in batches. While too many are unacknowledged, the service's sources wait.
// While the module is down the service goes on, and what it cannot deliver is counted as discarded.
// The host keeps a copy of the instance's state, and builds the next instance with it.
// A sink's signals go by way of the commit log, and wait there while the module is down.
package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

const checkTimeout = 5 * time.Second

// Process is one launch of a module.
type Process struct {
	Client pb.ModuleClient
	// Types are what it declares, without their functions.
	Types []capsule.Type
	// Clean makes a text of the module's fit to be shown.
	Clean func(string) string
	// Features are the optional parts of the contract that it knows.
	Features []string
}

func (p *Process) knows(feature string) bool { return slices.Contains(p.Features, feature) }

// Availability is a module's state, until Changed is closed.
type Availability struct {
	// Process is nil unless the module serves.
	Process *Process
	// Soon says that a planned restart is under way, so that signals are better kept than discarded.
	Soon    bool
	Changed chan struct{}
	// Pulse is the module's, across its processes.
	Pulse *flow.Pulse
}

// Provider is the module behind a type.
type Provider interface {
	// Availability must be cheap: it may be asked for each signal.
	Availability() *Availability
	// Checker returns a process that can check properties, or nil if there is none now.
	Checker() *Process
}

// Bind gives a type that a module has declared its functions.
func Bind(t capsule.Type, provider Provider) capsule.Type {
	t.Check = func(properties capsule.Properties) error {
		return check(provider.Checker(), t.Name, properties)
	}
	t.New = func(ctx capsule.Context, properties capsule.Properties) (capsule.Capsule, error) {
		p := newProxy(ctx.(flow.ProxyContext), provider, t, properties)
		if t.Sink {
			return newSink(p), nil
		}
		return p, nil
	}
	return t
}

// refit returns an instance's type and properties as a process declares them. After an upgrade they
// may differ from those that the service started with.
func (p *Process) refit(name string, started capsule.Properties) (capsule.Type, capsule.Properties, error) {
	at := slices.IndexFunc(p.Types, func(t capsule.Type) bool { return t.Name == name })
	if at < 0 {
		return capsule.Type{}, nil, fmt.Errorf("its module no longer has the capsule %s", name)
	}
	t, kept := p.Types[at], capsule.Properties{}
	for _, property := range t.Properties {
		if v, set := started[property.Name]; set {
			kept[property.Name] = v
		}
	}
	properties, problems := t.Resolve(kept)
	return t, properties, errors.Join(problems...)
}

// check passes what a module cannot judge now. The module judges it again when the instance is built.
func check(process *Process, typeName string, properties capsule.Properties) error {
	if process == nil {
		return nil
	}
	spec := &pb.CapsuleSpec{Type: typeName}
	wire.SetProperties(spec, properties, process.Features)
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	reply, _ := process.Client.CheckCapsule(ctx, spec)
	switch {
	case reply.GetProblem() == "":
		return nil
	case reply.GetProperty() == "":
		return errors.New(process.Clean(reply.GetProblem()))
	default:
		return &capsule.PropertyError{Property: process.Clean(reply.GetProperty()), Err: errors.New(process.Clean(reply.GetProblem()))}
	}
}
