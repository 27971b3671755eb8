package flow_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// unsavable panics when it is asked for its state after a signal.
type unsavable struct{ handled bool }

func (u *unsavable) Handle(string, value.Value) { u.handled = true }
func (u *unsavable) Restore(value.Value) error  { return nil }

func (u *unsavable) State() value.Value {
	if u.handled {
		panic("no state")
	}
	return value.Int(0)
}

func TestAWaitForACommitEndsIfACapsulePanicsInTheCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startSpec(t, flow.Spec{
			Nodes:  []flow.Node{custom("a", func(capsule.Context) capsule.Capsule { return new(unsavable) })},
			Commit: func(cut flow.Cut) { cut.Done(true) },
		})
		inject(t, g, "a", 1)
		if err := g.Commit(t.Context()); !errors.Is(err, flow.ErrStopped) {
			t.Errorf("the commit gives %v", err)
		}
		wantFailure(t, g, "no state")
	})
}
