package flow_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// journal writes down the changes of state.
type journal struct{ trace }

func (j *journal) add(cut flow.Cut) {
	for _, change := range cut.Changes {
		for _, part := range change.Parts {
			if part.Gone {
				j.steps = append(j.steps, "gone")
			} else {
				j.Observe(part.Value)
			}
		}
	}
	cut.Done(true)
}

func collect(t *testing.T, g *flow.Graph) {
	t.Helper()
	if err := g.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func startWithState(t *testing.T, state value.Value) (*flow.Graph, *journal) {
	j := &journal{}
	return startSpec(t, flow.Spec{
		Nodes: []flow.Node{adding("sum", nil)}, Commit: j.add,
		Restore: func(flow.Node) []capsule.Part { return []capsule.Part{{Value: state}} },
	}), j
}

func TestOnlyAChangeOfStateIsCollectedAndTheLastOneAtTheStop(t *testing.T) {
	g, j := startWithState(t, value.Int(10))
	flushed := watch(g, "sum", terminal.Out)
	for _, n := range []int64{0, 1, 0} {
		inject(t, g, "sum", n)
		collect(t, g)
	}
	inject(t, g, "sum", 2)
	g.KeepState()
	g.Stop(stopLimit)
	j.want(t, "11 13")
	flushed.want(t, "")
}

func TestAStateThatIsRefusedIsAFailureAndTheInstanceBeginsAfresh(t *testing.T) {
	g, j := startWithState(t, value.String("junk"))
	inject(t, g, "sum", 1)
	collect(t, g)
	j.want(t, "gone 1")
	if reason := g.Failures()["sum"].Reason; !strings.Contains(reason, "began afresh: no sum") {
		t.Errorf("the reason is %q", reason)
	}
}

type hoarder struct{ value.Value }

func (h *hoarder) Handle(_ string, v value.Value) { h.Value = v }
func (h *hoarder) State() value.Value             { return h.Value }
func (h *hoarder) Restore(value.Value) error      { return nil }

func TestAStateThatIsTooLargeIsAFailureAndReplacesTheOlderOne(t *testing.T) {
	j := &journal{}
	g := startSpec(t, flow.Spec{Commit: j.add, Nodes: []flow.Node{custom("h", func(capsule.Context) capsule.Capsule { return &hoarder{} })}})
	for _, v := range []value.Value{value.Int(1), value.String(strings.Repeat("x", value.MaxWireSize))} {
		if err := g.Inject(t.Context(), end("h"), value.BatchOf(v)); err != nil {
			t.Fatal(err)
		}
		collect(t, g)
	}
	j.want(t, "1 gone")
	if g.Failures()["h"].Count != 1 {
		t.Errorf("got %+v", g.Failures())
	}
}

func TestAStopFlushesDownstreamAlsoBesideAnInstanceThatNeverDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		g := start(t, []string{"first>second", "second>sink"}, got.sink("sink"), adding("second", nil), adding("first", nil),
			custom("stubborn", func(capsule.Context) capsule.Capsule { return stubborn{} }))
		inject(t, g, "first", 1, 2)
		inject(t, g, "second", 10)
		g.Stop(stopLimit)
		got.want(t, 13)
	})
}

func TestAStopWaitsForTheCommit(t *testing.T) {
	for _, delivered := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			acknowledged := false
			g := startSpec(t, flow.Spec{
				Nodes:  []flow.Node{setUp("source", func(ctx capsule.Context) { ctx.AfterDelivery(func() { acknowledged = true }) })},
				Commit: func(cut flow.Cut) { time.AfterFunc(time.Second, func() { cut.Done(delivered) }) },
			})
			began := time.Now()
			g.Stop(stopLimit)
			if took := time.Since(began); took != time.Second || acknowledged != delivered {
				t.Errorf("delivered: %v; acknowledged: %v after %v", delivered, acknowledged, took)
			}
			time.Sleep(time.Second)
		})
	}
}

func TestAVirtualClockFiresEachTimerAtItsOwnTime(t *testing.T) {
	epoch := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	stamp := func(ctx capsule.Context) { emit(ctx, value.String(fmt.Sprint(ctx.Now().Sub(epoch)))) }
	g := startSpec(t, flow.Spec{Start: epoch, Nodes: []flow.Node{setUp("a", func(ctx capsule.Context) {
		ctx.Every(time.Hour, func() {
			stamp(ctx)
			ctx.After(time.Minute, func() { stamp(ctx) })
		})
	})}})
	got := watch(g, "a", terminal.Out)
	if err := g.Advance(t.Context(), 2*time.Hour); err != nil {
		t.Fatal(err)
	}
	got.want(t, `"1h0m0s" "1h1m0s" "2h0m0s"`)
}
