package flow_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// clock emits the milliseconds since it was built.
func clock(name string, period time.Duration) flow.Node {
	return setUp(name, func(ctx capsule.Context) {
		began := time.Now()
		ctx.Every(period, func() { emit(ctx, value.Int(time.Since(began).Milliseconds())) })
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestEverySkipsMissedTicksAndKeepsItsBeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		g := start(t, []string{"clock>sink"}, clock("clock", 100*time.Millisecond), got.sink("sink"),
			setUp("hog", func(ctx capsule.Context) {
				ctx.After(250*time.Millisecond, func() { time.Sleep(380 * time.Millisecond) })
			}))
		pass(800 * time.Millisecond)
		got.want(t, 100, 200, 630, 700, 800)
		if _, idle := g.Progress(); !idle {
			t.Error("it is not idle between ticks")
		}
	})
}

func TestTimersFireInOrderUnlessCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		note := func(n int64) func() { return func() { got.Observe(value.Int(n)) } }
		start(t, nil, setUp("timers", func(ctx capsule.Context) {
			ctx.After(time.Second, note(5))
			for n := range int64(4) {
				ctx.After(0, note(n))
			}
			ctx.After(math.MinInt64, note(4))
			ctx.After(math.MaxInt64, note(-1))
			ctx.Every(math.MaxInt64, note(-2))
			cancel := ctx.After(time.Millisecond, note(-3))
			cancel()
			cancel()
			var once func()
			once = ctx.Every(2*time.Second, func() { note(6)(); once() })
		}))
		pass(time.Hour)
		got.want(t, count(7)...)
	})
}

func TestAChainOfImmediateTimersLetsOthersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got record
		g := start(t, nil, got.sink("sink"), setUp("eager", func(ctx capsule.Context) {
			var again func()
			again = func() { ctx.After(0, again) }
			again()
		}))
		inject(t, g, "sink", 1)
		g.Stop(stopLimit)
		got.want(t, 1)
	})
}
