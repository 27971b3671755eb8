package flow_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Any graph, cycles included, must deliver as one plain queue would.
func TestDeliveryIsFirstInFirstOut(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		type delivery struct{ to, hops int }
		size := rapid.IntRange(1, 5).Draw(rt, "instances")
		receivers := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, size-1), 0, 3), size, size).Draw(rt, "receivers")
		var got, want []delivery
		var nodes []flow.Node
		var wires []string
		for i := range size {
			nodes = append(nodes, node(strconv.Itoa(i), func(ctx capsule.Context, v value.Value) {
				hops, _ := v.AsInt()
				if got = append(got, delivery{i, int(hops)}); hops > 0 {
					emit(ctx, value.Int(hops-1))
				}
			}))
			for _, to := range receivers[i] {
				wires = append(wires, fmt.Sprint(i, ">", to))
			}
		}
		injected := rapid.SliceOfN(rapid.Int64Range(0, 6), 1, 4).Draw(rt, "hops")
		for _, hops := range injected {
			want = append(want, delivery{0, int(hops)})
		}
		for i := 0; i < len(want); i++ {
			for _, to := range receivers[want[i].to] {
				if want[i].hops > 0 {
					want = append(want, delivery{to, want[i].hops - 1})
				}
			}
		}

		g := start(t, wires, nodes...)
		inject(t, g, "0", injected...)
		g.Stop(stopLimit)
		if stats := g.Stats(); !slices.Equal(got, want) || stats.Discarded != 0 || g.Err() != nil {
			rt.Fatalf("delivered %v, want %v; %+v, %v", got, want, stats, g.Err())
		}
	})
}

func TestFanOutAndFanIn(t *testing.T) {
	var got record
	g := start(t, []string{"in>a", "in>b", "a>sink", "b>sink"}, got.sink("sink"), relay("a"), relay("b"), relay("in"))
	inject(t, g, "in", 1, 2)
	got.want(t, 1, 1, 2, 2)
	if stats := g.Stats(); stats != (flow.Stats{Emitted: 6}) {
		t.Errorf("stats are %+v", stats)
	}
}

func TestWhatNewEmitsReachesLaterInstances(t *testing.T) {
	var got record
	start(t, []string{"early>sink"}, setUp("early", func(ctx capsule.Context) { emit(ctx, value.Int(7)) }), got.sink("sink")).Stop(stopLimit)
	got.want(t, 7)
}

func TestObserversSeeInputsAndUnwiredOutputs(t *testing.T) {
	var in, out record
	g := start(t, nil, node("double", func(ctx capsule.Context, v value.Value) { emit(ctx, v); emit(ctx, v) }))
	g.Watch(end("double"), terminal.In, []flow.Observer{&in})
	g.Watch(end("double"), terminal.Out, []flow.Observer{&out})
	g.Watch(end("absent"), terminal.Out, []flow.Observer{&out})
	inject(t, g, "double", 1)
	g.Watch(end("double"), terminal.Out, nil)
	inject(t, g, "double", 2)
	in.want(t, 1, 2)
	out.want(t, 1, 1)
}

func TestEmitBatchGivesTapsItsGapsAndReceiversACopy(t *testing.T) {
	var source capsule.Context
	var tap record
	var got []value.Value
	g := start(t, []string{"source>sink"}, handle("source", &source), node("sink", func(_ capsule.Context, v value.Value) { got = append(got, v) }))
	g.Watch(end("source"), terminal.Out, []flow.Observer{&tap})
	var b value.Batch
	b.SetTime(5)
	b.AddLost(3)
	b.Add(value.String("kept"))
	want := bytes.Clone(b.Packed())
	source.Do(func() {
		source.Output(capsule.Default).EmitBatch(b)
		clear(b.Packed())
	})
	if !bytes.Equal(tap.batches.Packed(), want) || !slices.Equal(got, []value.Value{value.String("kept")}) {
		t.Errorf("the tap got %x and the receiver %v", tap.batches.Packed(), got)
	}
}

func TestAnInjectionLargerThanTheQueueIsDelivered(t *testing.T) {
	const signals = 1<<20 + 10
	arrived := 0
	g := start(t, nil, node("sink", func(capsule.Context, value.Value) { arrived++ }))
	inject(t, g, "sink", make([]int64, signals)...)
	if arrived != signals || g.Err() != nil {
		t.Errorf("%d of %d arrived: %v", arrived, signals, g.Err())
	}
}

func TestASourceMayEmitMoreThanTheQueueHoldsThroughAFanOut(t *testing.T) {
	const signals, branches = 140_000, 8
	var source capsule.Context
	arrived := 0
	nodes := []flow.Node{handle("source", &source), node("sink", func(capsule.Context, value.Value) { arrived++ })}
	var wires []string
	for i := range branches {
		name := strconv.Itoa(i)
		nodes, wires = append(nodes, relay(name)), append(wires, "source>"+name, name+">sink")
	}
	g := start(t, wires, nodes...)
	source.Do(func() { source.Output(capsule.Default).EmitBatch(value.BatchOf(make([]value.Value, signals)...)) })
	if arrived != signals*branches || g.Err() != nil {
		t.Errorf("%d of %d arrived: %v", arrived, signals*branches, g.Err())
	}
}

func TestASourceOnACycleIsNotCalledWhileItEmits(t *testing.T) {
	var source capsule.Context
	emitting, returned := false, 0
	start(t, []string{"source>back", "back>source"}, relay("back"), custom("source", func(ctx capsule.Context) capsule.Capsule {
		source = ctx
		return capsule.HandlerFunc(func(string, value.Value) {
			if returned++; emitting {
				panic("called in the middle of its own turn")
			}
		})
	}))
	source.Do(func() {
		emitting = true
		source.Output(capsule.Default).EmitBatch(value.BatchOf(make([]value.Value, 5000)...))
		emitting = false
	})
	if returned != 5000 {
		t.Errorf("%d of 5000 came back", returned)
	}
}

func TestACycleThatMultipliesFails(t *testing.T) {
	for name, v := range map[string]value.Value{"signals": value.Int(1), "bytes": value.String(strings.Repeat("x", 1<<20))} {
		t.Run(name, func(t *testing.T) {
			g := start(t, slices.Repeat([]string{"loop>loop"}, 2), relay("loop"))
			if err := g.Inject(t.Context(), end("loop"), value.BatchOf(v)); err != nil {
				t.Fatal(err)
			}
			wantFailure(t, g, "instance loop", "limit", "cycle")
			// Each delivery emitted one signal and so made two more.
			if stats := g.Stats(); stats.Discarded != stats.Emitted+1 || stats.Queued != 0 {
				t.Errorf("stats are %+v", stats)
			}
		})
	}
}

func TestAnEndlessCycleLeavesRoomForTimersAndAStop(t *testing.T) {
	fired := make(chan struct{})
	g := start(t, []string{"loop>loop"}, setUp("loop", func(ctx capsule.Context) {
		emit(ctx, value.Int(1))
		ctx.After(5*time.Millisecond, func() { close(fired) })
	}))
	<-fired
	inject(t, g, "loop", 2)
	g.Stop(50 * time.Millisecond)
	// On a busy machine the stop may give up on a handler, which then holds one of the two.
	if got := g.Stats().Discarded; got != 2 && g.Err() == nil {
		t.Errorf("%d were discarded, want 2", got)
	}
}

func TestNewRefusesABrokenSpec(t *testing.T) {
	for want, spec := range map[string]flow.Spec{
		"does not exist": {Nodes: []flow.Node{relay("a")}, Links: []terminal.Link{{From: end("a"), To: end("b")}}},
		`named "a"`:      {Nodes: []flow.Node{relay("a"), relay("a")}},
	} {
		if _, err := flow.New(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := start(t, nil, relay("a")).Inject(t.Context(), end("b"), batchOf(1)); err == nil {
		t.Error("an input that does not exist took a signal")
	}
}
