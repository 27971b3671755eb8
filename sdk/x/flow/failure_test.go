package flow_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestACrashAnywhereFailsTheGraphAndStopsTheOthers(t *testing.T) {
	places := map[string]func(crash func()) flow.Node{
		"New":    func(crash func()) flow.Node { return setUp("bad", func(capsule.Context) { crash() }) },
		"Handle": func(crash func()) flow.Node { return node("bad", func(capsule.Context, value.Value) { crash() }) },
		"Stop":   func(crash func()) flow.Node { return onStop("bad", crash) },
		"timer":  func(crash func()) flow.Node { return setUp("bad", func(ctx capsule.Context) { ctx.After(0, crash) }) },
		"Go": func(crash func()) flow.Node {
			return setUp("bad", func(ctx capsule.Context) { ctx.Go(func(context.Context) { crash() }) })
		},
		"Do": func(crash func()) flow.Node {
			return setUp("bad", func(ctx capsule.Context) { ctx.Go(func(context.Context) { ctx.Do(crash) }) })
		},
	}
	for place, bad := range places {
		for reason, crash := range map[string]func(){"boom": func() { panic("boom") }, "ended its goroutine": runtime.Goexit} {
			t.Run(place+"/"+reason, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					stopped := false
					g := unstarted(t, onStop("good", func() { stopped = true }), bad(crash))
					_ = g.Start(t.Context())
					_ = g.Inject(t.Context(), end("bad"), batchOf(1))
					synctest.Wait()
					g.Stop(stopLimit)
					if wantFailure(t, g, "instance bad", reason); !stopped {
						t.Error("the other instance was not stopped")
					}
				})
			})
		}
	}
}

func TestAFailureCountsWhatWasNotDelivered(t *testing.T) {
	cause := errors.New("worn out")
	g := start(t, nil, node("sink", func(ctx capsule.Context, v value.Value) {
		if v == value.Int(1999) {
			ctx.Fail(cause)
		}
	}))
	inject(t, g, "sink", count(5000)...)
	<-g.Done()
	if blamed, ok := errors.AsType[*flow.InstanceError](g.Err()); !ok || blamed.Instance != "sink" || !errors.Is(blamed, cause) {
		t.Errorf("the failure is %v", g.Err())
	}
	if got := g.Stats().Discarded; got != 3000 {
		t.Errorf("%d were discarded, want 3000", got)
	}
	if err := g.Inject(t.Context(), end("sink"), batchOf(1)); !errors.Is(err, flow.ErrStopped) {
		t.Errorf("a later injection gave %v", err)
	}
}

func TestAnInstanceThatCannotBeBuiltFailsTheStart(t *testing.T) {
	refusing := relay("bad")
	refusing.Type.New = func(capsule.Context, capsule.Properties) (capsule.Capsule, error) {
		return nil, errors.New("no device")
	}
	for reason, bad := range map[string]flow.Node{
		"no device":           refusing,
		"returned no capsule": custom("bad", func(capsule.Context) capsule.Capsule { return nil }),
		`no output "typo"`:    setUp("bad", func(ctx capsule.Context) { ctx.Output("typo") }),
		"period above 0":      setUp("bad", func(ctx capsule.Context) { ctx.Every(0, func() {}) }),
	} {
		var stopped []string
		g := unstarted(t,
			onStop("first", func() { stopped = append(stopped, "first") }),
			onStop("second", func() { stopped = append(stopped, "second") }),
			bad,
			onStop("unbuilt", func() { stopped = append(stopped, "unbuilt") }))
		if err := g.Start(t.Context()); err == nil {
			t.Errorf("%s: it started", reason)
		}
		if wantFailure(t, g, reason); !slices.Equal(stopped, []string{"second", "first"}) {
			t.Errorf("%s: stopped %v", reason, stopped)
		}
	}
}

func TestAStuckNewFailsTheStartInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := unstarted(t, setUp("stuck", func(capsule.Context) { <-t.Context().Done() }))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := g.Start(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Start gave %v", err)
		}
	})
}

func TestAStuckHandlerHoldsUpNoCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, nil, node("stuck", func(capsule.Context, value.Value) { <-t.Context().Done() }))
		for _, want := range []error{nil, context.DeadlineExceeded} { // Only the first batch is taken.
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := g.Inject(ctx, end("stuck"), batchOf(count(3000)...)); !errors.Is(err, want) {
				t.Errorf("Inject gave %v, want %v", err, want)
			}
			cancel()
		}
		before, _ := g.Progress()
		time.Sleep(time.Second)
		if after, idle := g.Progress(); idle || after != before || g.Stats().Queued != 2999 {
			t.Errorf("progress went from %d to %d; idle %v, %+v", before, after, idle, g.Stats())
		}

		began := time.Now()
		g.Stop(stopLimit)
		wantFailure(t, g, "left behind")
		if took, stats := time.Since(began), g.Stats(); took > stopLimit || stats != (flow.Stats{Discarded: 2999}) {
			t.Errorf("the stop took %v and left %+v", took, stats)
		}
	})
}

func TestInjectAheadWaitsForItsTurnButNotForTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []value.Value
		g := start(t, nil, node("slow", func(_ capsule.Context, v value.Value) {
			time.Sleep(time.Second)
			got = append(got, v)
		}))
		began := time.Now()
		for i, want := range []time.Duration{0, time.Second} {
			err := g.InjectAhead(t.Context(), end("slow"), value.BatchOf(value.Int(int64(i))))
			if took := time.Since(began); err != nil || took != want {
				t.Errorf("batch %d: %v after %v", i, err, took)
			}
		}
		if err := g.InjectAhead(t.Context(), end("missing"), value.Batch{}); !errors.Is(err, flow.ErrNoInput) {
			t.Errorf("a missing input gave %v", err)
		}
		if len(got) != 2 || got[0] != value.Int(0) || got[1] != value.Int(1) {
			t.Errorf("got %v", got)
		}
	})
}
