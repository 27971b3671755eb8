package flow_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func TestBusyHoldsTheTimersUpstreamOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held, free record
		var a, b capsule.Context
		start(t, []string{"held>between", "between>a", "between>b", "a>heldSink", "free>freeSink"},
			clock("held", time.Second), relay("between"), handle("a", &a), handle("b", &b), held.sink("heldSink"),
			clock("free", time.Second), free.sink("freeSink"))
		pass(time.Second)
		a.SetBusy(true)
		a.SetBusy(true)
		b.SetBusy(true)
		pass(time.Second)
		a.SetBusy(false)
		pass(1500 * time.Millisecond)
		b.SetBusy(false)
		pass(500 * time.Millisecond)
		held.want(t, 1000, 3500, 4000)
		free.want(t, 1000, 2000, 3000, 4000)
	})
}

func TestBusyMakesDoAndInjectWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		var source, slow capsule.Context
		g := start(t, []string{"source>slow", "slow>sink"}, handle("source", &source), handle("slow", &slow), got.sink("sink"))
		slow.SetBusy(true)
		go source.Do(func() { emit(source, value.Int(1)) })
		for _, at := range []string{"source", "slow"} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := g.Inject(ctx, end(at), batchOf(-1)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("an injection at %s gave %v", at, err)
			}
			cancel()
		}
		got.want(t)
		slow.SetBusy(false)
		synctest.Wait()
		got.want(t, 1)
	})
}

func TestBusyDoesNotHoldItsOwnCycle(t *testing.T) {
	var a, b capsule.Context
	start(t, []string{"a>b", "b>a"}, handle("a", &a), handle("b", &b))
	a.SetBusy(true)
	if !a.Do(func() {}) || !b.Do(func() {}) {
		t.Error("Do did not run")
	}
}
