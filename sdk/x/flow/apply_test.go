package flow_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// adder sums ints, and emits the sum only when it is flushed.
type adder struct {
	out capsule.Output
	sum int64
}

func (a *adder) Handle(_ string, v value.Value) {
	n, _ := v.AsInt()
	a.sum += n
}

func (a *adder) Flush()             { a.out.Emit(value.Int(a.sum)) }
func (a *adder) State() value.Value { return value.Int(a.sum) }

func (a *adder) Restore(state value.Value) error {
	var ok bool
	a.sum, ok = state.AsInt()
	if !ok {
		a.sum = -1000
		return errors.New("no sum")
	}
	return nil
}

func adding(name string, properties capsule.Properties) flow.Node {
	n := custom(name, func(ctx capsule.Context) capsule.Capsule { return &adder{out: ctx.Output(capsule.Default)} })
	n.Properties = properties
	return n
}

func apply(t *testing.T, g *flow.Graph, wires []string, nodes ...flow.Node) {
	t.Helper()
	if _, err := g.Apply(nodes, links(wires), time.Second); err != nil {
		t.Fatal(err)
	}
}

func TestAnUnchangedInstanceKeepsItsBeatThroughAnApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var before, after record
		g := start(t, []string{"tick>before"}, clock("tick", time.Second), before.sink("before"))
		pass(1500 * time.Millisecond)
		apply(t, g, []string{"tick>after"}, clock("tick", time.Second), after.sink("after"))
		pass(time.Second)
		before.want(t, 1000)
		after.want(t, 2000)
	})
}

func TestAChangedInstanceHandsItsStateOnOnlyWithinItsLineage(t *testing.T) {
	var got record
	wires := []string{"sum>sink"}
	g := start(t, wires, adding("sum", nil), got.sink("sink"))
	inject(t, g, "sum", 1, 2)
	apply(t, g, wires, adding("sum", capsule.Properties{"limit": value.Int(5)}), got.sink("sink"))
	inject(t, g, "sum", 4)
	got.want(t)

	apply(t, g, wires, adding("sum", capsule.Properties{"key": value.String("input")}), got.sink("sink"))
	got.want(t, 7)
	inject(t, g, "sum", 10)
	apply(t, g, nil, got.sink("sink"))
	got.want(t, 7, 10)
}

func TestARemovedInstanceLosesItsTimersAndWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		var worker capsule.Context
		ended := false
		busy := setUp("worker", func(ctx capsule.Context) {
			worker = ctx
			ctx.Every(time.Second, func() { t.Error("a timer of a removed instance fired") })
			ctx.Go(func(life context.Context) {
				<-life.Done()
				ended = !ctx.Do(func() {})
			})
			ctx.SetBusy(true)
		})
		g := start(t, []string{"tick>worker", "tick>sink"}, clock("tick", time.Second), busy, got.sink("sink"))
		apply(t, g, []string{"tick>sink"}, clock("tick", time.Second), got.sink("sink"))
		worker.SetBusy(true)
		pass(2 * time.Second)
		got.want(t, 1000, 2000)
		if !ended {
			t.Error("the worker was not ended, or its Do ran")
		}
		if err := g.Inject(t.Context(), end("worker"), batchOf(1)); !errors.Is(err, flow.ErrNoInput) {
			t.Errorf("an injection gave %v", err)
		}
	})
}

func TestABusyInstanceHoldsTheSourcesThatAnApplyWiresToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		var slow capsule.Context
		nodes := []flow.Node{clock("tick", time.Second), handle("slow", &slow), got.sink("sink")}
		g := start(t, []string{"slow>sink"}, nodes...)
		slow.SetBusy(true)
		apply(t, g, []string{"tick>slow", "slow>sink"}, nodes...)
		pass(1500 * time.Millisecond)
		slow.SetBusy(false)
		synctest.Wait()
		got.want(t, 1500)
	})
}

func TestAnObserverSeesTheFirstSignalOfAnAddedInstance(t *testing.T) {
	g := start(t, nil)
	got := watch(g, "new", terminal.Out)
	apply(t, g, nil, setUp("new", func(ctx capsule.Context) { emit(ctx, value.Int(1)) }))
	got.want(t, "1")
}

func TestASignalOnACycleSurvivesAnApply(t *testing.T) {
	var got record
	g := start(t, []string{"a>b", "b>a"}, relay("a"), relay("b"))
	inject(t, g, "a", 7)
	apply(t, g, []string{"a>sink", "b>sink"}, relay("a"), relay("b"), got.sink("sink"))
	g.Stop(stopLimit)
	got.want(t, 7)
}

func TestAnApplyWithBrokenWiringChangesNothing(t *testing.T) {
	var got record
	g := start(t, []string{"a>sink"}, relay("a"), got.sink("sink"))
	if _, err := g.Apply([]flow.Node{relay("a")}, links([]string{"a>sink"}), time.Second); err == nil {
		t.Error("a link to nothing was accepted")
	}
	inject(t, g, "a", 1)
	got.want(t, 1)
}

func TestAnInstanceThatCannotBeBuiltFailsTheApply(t *testing.T) {
	g, broken := start(t, nil), relay("broken")
	broken.Type.New = func(capsule.Context, capsule.Properties) (capsule.Capsule, error) { return nil, errors.New("no parts") }
	if _, err := g.Apply([]flow.Node{broken}, nil, time.Second); fmt.Sprint(err) != "instance broken: no parts" {
		t.Errorf("got %v", err)
	}
}

func TestAnApplyGivesUpOnADrainerAtItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, nil, custom("stubborn", func(capsule.Context) capsule.Capsule { return stubborn{} }))
		held, err := g.Apply(nil, nil, time.Second)
		if held != time.Second || err != nil {
			t.Errorf("got %v, %v", held, err)
		}
	})
}

type stubborn struct{}

func (stubborn) Handle(string, value.Value) {}
func (stubborn) Drain() bool                { return false }
