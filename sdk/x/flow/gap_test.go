package flow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// trace writes down a terminal: values as they are, a gap of 3 as -3, and an inexact one as ~3.
type trace struct{ steps []string }

func watch(g *flow.Graph, instance string, dir terminal.Dir) *trace {
	tr := &trace{}
	g.Watch(end(instance), dir, []flow.Observer{tr})
	return tr
}

func (tr *trace) Observe(v value.Value) { tr.steps = append(tr.steps, v.String()) }

func (tr *trace) ObserveBatch(b value.Batch) {
	for s := range b.All() {
		switch {
		case s.Inexact:
			tr.steps = append(tr.steps, fmt.Sprint("~", s.Lost))
		case s.Lost > 0:
			tr.steps = append(tr.steps, fmt.Sprint("-", s.Lost))
		default:
			tr.Observe(s.Value)
		}
	}
}

func (tr *trace) want(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(tr.steps, " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type exactRelay struct{ capsule.Output }

func (r exactRelay) Handle(_ string, v value.Value)    { r.Emit(v) }
func (r exactRelay) HandleGap(_ string, gap value.Gap) { r.EmitGap(gap) }

func exact(name string) flow.Node {
	return custom(name, func(ctx capsule.Context) capsule.Capsule { return exactRelay{ctx.Output(capsule.Default)} })
}

func injectAroundGap(t *testing.T, g *flow.Graph, instance string) {
	t.Helper()
	b := batchOf(1)
	b.AddLost(3)
	b.Add(value.Int(5))
	if err := g.Inject(t.Context(), end(instance), b); err != nil {
		t.Fatal(err)
	}
}

func TestAGapKeepsItsPlaceAndIsInexactAfterACapsuleThatDoesNotKnowIt(t *testing.T) {
	g := start(t, []string{"a>b", "b>c", "c>d"}, exact("a"), exact("b"), relay("c"), exact("d"))
	atInput, afterExact, afterOther := watch(g, "c", terminal.In), watch(g, "b", terminal.Out), watch(g, "d", terminal.Out)
	injectAroundGap(t, g, "a")
	atInput.want(t, "1 -3 5")
	afterExact.want(t, "1 -3 5")
	afterOther.want(t, "1 ~3 5")
	if stats := g.Stats(); stats.Discarded != 0 || stats.Queued != 0 {
		t.Errorf("a gap was counted as a signal: %+v", stats)
	}
}

func TestAnExactGapIsCountedOnEachPath(t *testing.T) {
	g := start(t, []string{"a>b", "a>c", "b>d", "c>d"}, exact("a"), exact("b"), exact("c"), exact("d"))
	got := watch(g, "d", terminal.Out)
	injectAroundGap(t, g, "a")
	got.want(t, "1 1 -3 -3 5 5")
}

func TestAnInexactGapDoesNotMultiply(t *testing.T) {
	// Each stage is like a filter whose two outputs meet again.
	nodes, wires := []flow.Node{relay("0")}, []string(nil)
	for i := range 40 {
		from, left, right, to := fmt.Sprint(i), fmt.Sprint(i, "l"), fmt.Sprint(i, "r"), fmt.Sprint(i+1)
		nodes = append(nodes, relay(left), node(right, func(capsule.Context, value.Value) {}), relay(to))
		wires = append(wires, from+">"+left, from+">"+right, left+">"+to, right+">"+to)
	}
	g := start(t, wires, nodes...)
	got := watch(g, "40", terminal.Out)
	injectAroundGap(t, g, "0")
	got.want(t, "1 ~3 5")
}

func TestAGapGoesRoundACycleOnce(t *testing.T) {
	g := start(t, []string{"a>b", "b>a", "a>out"}, exact("a"), node("b", func(capsule.Context, value.Value) {}), exact("out"))
	got := watch(g, "out", terminal.Out)
	injectAroundGap(t, g, "a")
	g.Stop(stopLimit)
	got.want(t, "1 ~3 5")
}

func TestAGapSkipsTheOutputsForFailuresAndConnections(t *testing.T) {
	for _, role := range []func(*capsule.Type){
		func(t *capsule.Type) { t.FailureOutput = capsule.Default },
		func(t *capsule.Type) { t.ConnectedOutput = capsule.Default },
	} {
		a := relay("a")
		role(&a.Type)
		g := start(t, nil, a)
		got := watch(g, "a", terminal.Out)
		injectAroundGap(t, g, "a")
		got.want(t, "1 5")
	}
}
