// Package flow runs a graph of capsules inside a test, on the engine that runs services.
package flow

import (
	"github.com/sighost/sighost/sdk/terminal"
	engine "github.com/sighost/sighost/sdk/x/flow"
)

type (
	// Spec is what a graph is built from.
	Spec = engine.Spec
	// Node is one instance.
	Node = engine.Node
	// End is one end of a link.
	End = terminal.End
	// Link leads from an output to an input.
	Link = terminal.Link
	// Graph is one run of a service.
	Graph = engine.Graph
	// Observer watches a terminal.
	Observer = engine.Observer
)

// New wires a graph. Nothing runs until it is started.
func New(spec Spec) (*Graph, error) { return engine.New(spec) }
