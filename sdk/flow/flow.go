// Package flow runs capsules inside a test, on the engine that runs services. [Run] tests one capsule
// on a virtual clock, and [New] builds a graph of several.
package flow

import (
	"github.com/sighost/sighost/sdk/terminal"
	engine "github.com/sighost/sighost/sdk/x/flow"
)

type (
	// Spec is what a graph is built from: Service, Nodes, Links, perhaps Log, and Start for a virtual clock.
	Spec = engine.Spec
	// Node is one instance: Name, Type and Properties.
	Node = engine.Node
	// End is one end of a link.
	End = terminal.End
	// Link leads from an output to an input.
	Link = terminal.Link
	// Graph is one life of a service. A test uses Watch, Start, Inject, Advance, Stats, Err and Stop.
	Graph = engine.Graph
	// Observer watches a terminal.
	Observer = engine.Observer
	// Stats are a graph's figures so far.
	Stats = engine.Stats
	// Failures are the signals that an instance could not use: their Count, and the last one's Time and Reason.
	Failures = engine.Failures
	// InstanceError is a graph's failure that one instance caused.
	InstanceError = engine.InstanceError
)

// ErrStopped reports that the graph takes no more signals.
var ErrStopped = engine.ErrStopped

// New wires a graph. Nothing runs until it is started, so observers can be set before the first signal.
func New(spec Spec) (*Graph, error) { return engine.New(spec) }
