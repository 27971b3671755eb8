package flow

import (
	"context"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// Proxy is a capsule that stands in for an instance in another process.
type Proxy interface {
	// Connect is called once the state has been restored. The channel is closed, within a bounded
	// time, when the instance has been built or the graph need not wait for that.
	Connect() (built <-chan struct{})
	// Settled reports whether all that it was given has been handled, and the results emitted.
	Settled() bool
	// Pulse returns that of the other process.
	Pulse() *Pulse
	// Edit is [Graph.Edit]. It is called on another goroutine.
	Edit(ctx context.Context, edit Edit) (found bool, err error)
}

// ProxyContext is what a graph's [capsule.Context] also offers, for a [Proxy].
type ProxyContext interface {
	capsule.Context
	// RejectMany is count calls of Reject, the last with that reason.
	RejectMany(count uint64, reason error)
	// Recheck makes a stop or an apply that waits for the instance look again. It never blocks.
	Recheck()
	// StateChanged says that the instance's state has changed outside a call. It never blocks.
	StateChanged()
	// OnCommit has fn told, on any goroutine, whether all that the graph has handled so far is committed.
	// Like the next two, it works on any goroutine and never blocks.
	OnCommit(fn func(committed bool))
	SetCounts(counts capsule.KeyCounts)
	SetConnected(connected bool)
	// Relieve is [Graph.Relieve].
	Relieve()
	// Outputs returns the names of the instance's outputs.
	Outputs() []string
	// PassGap does what is done for a capsule that is no [capsule.GapHandler].
	// Like OnCycle, it is for the graph's goroutine.
	PassGap(gap value.Gap)
	// Deliver is for a source's turn. It has what has been emitted handled now, unless that could lead back.
	Deliver()
	// OnCycle reports whether the instance's outputs lead back to it.
	OnCycle() bool
}

func (in *instance) OnCycle() bool     { return in.onCycle() }
func (in *instance) Outputs() []string { return in.node.Type.Outputs }
func (in *instance) StateChanged()     { in.graph.markDirty() }
func (in *instance) Relieve()          { in.graph.Relieve() }

func (in *instance) Deliver() { in.graph.deliverInTurn() }

func (in *instance) Recheck() {
	if g := in.graph; g.ending() {
		g.wake.Ring()
	}
}

// unsettled reports whether signals that will come out of the instance are in another process.
func (in *instance) unsettled() bool {
	if in.proxy == nil || in.proxy.Settled() {
		return false
	}
	for i := range in.outputs {
		if len(in.outputs[i].peers) > 0 {
			return true
		}
	}
	return false
}
