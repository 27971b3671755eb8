package flow_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestStopDiscardsWhatItHasNoTimeFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handled := uint64(0)
		g := start(t, []string{"source>slow"},
			setUp("source", func(ctx capsule.Context) { ctx.Output(capsule.Default).EmitBatch(batchOf(count(100)...)) }),
			node("slow", func(capsule.Context, value.Value) { time.Sleep(300 * time.Millisecond); handled++ }))
		g.Stop(stopLimit)
		if discarded := g.Stats().Discarded; handled < 10 || discarded == 0 || handled+discarded != 100 || g.Err() != nil {
			t.Errorf("%d handled, %d discarded: %v", handled, discarded, g.Err())
		}
	})
}

func TestStopEndsWorkersFirstAndDiscardsLateSignals(t *testing.T) {
	var events []string
	var late capsule.Context
	g := start(t, []string{"late>sink"}, relay("sink"), custom("late", func(ctx capsule.Context) capsule.Capsule {
		late = ctx
		ctx.Go(func(running context.Context) {
			<-running.Done()
			events = append(events, "worker")
		})
		return stopper(func() {
			events = append(events, "stop")
			emit(ctx, value.Int(1))
		})
	}))
	g.Stop(stopLimit)
	if late.Do(func() { events = append(events, "do") }) || !slices.Equal(events, []string{"worker", "stop"}) || g.Stats().Discarded != 1 {
		t.Errorf("events %v, %+v", events, g.Stats())
	}
}

func TestAGraphThatNeverStartedStopsAtOnce(t *testing.T) {
	g := unstarted(t, relay("a"))
	if g.Stop(time.Hour); g.Err() != nil || g.Start(t.Context()) == nil {
		t.Errorf("it failed with %v, or started after its stop", g.Err())
	}
}

func TestDiscardsAreCountedAndReported(t *testing.T) {
	reported := uint64(0)
	g, err := flow.New(flow.Spec{
		Nodes:     []flow.Node{setUp("lossy", func(ctx capsule.Context) { ctx.Discard(4) })},
		OnDiscard: func(count uint64) { reported += count },
	})
	if err != nil || g.Start(t.Context()) != nil {
		t.Fatal(err, g.Err())
	}
	if g.Stop(stopLimit); reported != 4 || g.Stats().Discarded != 4 {
		t.Errorf("reported %d, %+v", reported, g.Stats())
	}
}

// delay passes each signal on later, from another goroutine.
type delay struct {
	ctx  capsule.Context
	by   time.Duration
	held uint64
}

func delayBy(name string, by time.Duration) flow.Node {
	return custom(name, func(ctx capsule.Context) capsule.Capsule { return &delay{ctx: ctx, by: by} })
}

func (d *delay) Drain() bool { return d.held == 0 }
func (d *delay) Stop()       { d.ctx.Discard(d.held) }

func (d *delay) Handle(_ string, v value.Value) {
	d.held++
	d.ctx.Go(func(running context.Context) {
		select {
		case <-running.Done():
		case <-time.After(d.by):
			d.ctx.Do(func() {
				d.held--
				emit(d.ctx, v)
			})
		}
	})
}

func TestStopWaitsForDrainersWithTimersOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		g := start(t, []string{"a>b", "b>sink", "clock>sink"},
			delayBy("b", time.Second), delayBy("a", time.Second), got.sink("sink"), clock("clock", time.Millisecond))
		inject(t, g, "a", 42)
		began := time.Now()
		g.Stop(stopLimit)
		if got.want(t, 42); time.Since(began) != 2*time.Second || g.Stats().Discarded != 0 {
			t.Errorf("the stop took %v and left %+v", time.Since(began), g.Stats())
		}
	})
}

func TestStopGivesUpOnADrainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, nil, delayBy("slow", time.Hour))
		inject(t, g, "slow", 1, 2)
		if g.Stop(stopLimit); g.Stats().Discarded != 2 || g.Err() != nil {
			t.Errorf("%+v, %v", g.Stats(), g.Err())
		}
	})
}

func TestQuiesceEndsSourcesButNotInjection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		g := start(t, []string{"slow>sink", "clock>sink"}, delayBy("slow", time.Second), got.sink("sink"), clock("clock", time.Millisecond))
		inject(t, g, "slow", 8)
		if err := g.Quiesce(t.Context()); err != nil {
			t.Fatal(err)
		}
		inject(t, g, "sink", 9)
		got.want(t, 8, 9)
	})
}
