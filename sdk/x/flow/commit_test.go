package flow_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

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

func TestAWaiterEndsThePauseBetweenHurriedCuts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cutTime = 10 * time.Millisecond
		g := startSpec(t, flow.Spec{
			Nodes: []flow.Node{custom("a", func(ctx capsule.Context) capsule.Capsule {
				return capsule.HandlerFunc(func(string, value.Value) { ctx.Hurry() })
			})},
			Commit: func(cut flow.Cut) {
				time.Sleep(cutTime)
				cut.Done(true)
			},
		})
		inject(t, g, "a", 1)
		time.Sleep(2 * cutTime)
		inject(t, g, "a", 2)
		synctest.Wait()

		began := time.Now()
		err := g.Commit(t.Context())
		if took := time.Since(began); err != nil || took != cutTime {
			t.Errorf("the commit took %v, and gives %v", took, err)
		}
	})
}
