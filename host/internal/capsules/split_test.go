package capsules_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestEachMayReadTheWholeOfALongList(t *testing.T) {
	run(t, "split", `{"items":"input.s","each":"[len(input.s), input.s[index] - mean(input.s)]"}`, func(b *bench) {
		for _, length := range []int{4096, 2048} {
			samples, want := make([]value.Value, length), make([]value.Value, length)
			for i := range samples {
				samples[i] = value.Double(float64(i))
				want[i] = value.List(value.Int(int64(length)), value.Double(float64(i)-float64(length-1)/2))
			}
			b.inject(d, value.BatchOf(value.MapOf(value.Pair("s", value.List(samples...)))))
			if got := b.take(d); value.List(got...) != value.List(want...) {
				b.Errorf("%d signals of %d", len(got), length)
			}
		}
	})
}

// turnWatcher calls between before each turn that a split has put off.
type turnWatcher struct {
	capsule.Context
	between func()
}

func (w turnWatcher) After(delay time.Duration, fn func()) (cancel func()) {
	return w.Context.After(delay, func() {
		w.between()
		fn()
	})
}

func TestTheRestOfAListOutlastsACrashWithItsTime(t *testing.T) {
	const length = 50_000
	runOn(t, true, "split", `{"each":"time() + index"}`, func(b *bench) {
		atTheCrash, emitted := map[string]capsule.Part{}, 0
		build := b.node.Type.New
		b.stop()
		b.node.Type.New = func(ctx capsule.Context, p capsule.Properties) (it capsule.Capsule, err error) {
			it, err = build(turnWatcher{ctx, func() {
				emitted = len(b.outputs[d].values)
				for _, part := range it.(capsule.Partitioned).Parts() {
					atTheCrash[part.Name] = part
				}
			}}, p)
			return it, err
		}
		b.start()
		var batch value.Batch
		batch.AddAt(value.List(make([]value.Value, length)...), int64(time.Second))
		b.inject(d, batch)
		b.pass(0)
		b.stop()
		got := b.take(d)[:emitted]

		b.node.Type.New, b.kept = build, atTheCrash
		b.start()
		b.stop()
		got = append(got, b.take(d)...)
		for i, signal := range got {
			if want := value.List(value.String("1970-01-01T00:00:01Z"), value.Int(int64(1000+i))); signal != want {
				b.Fatalf("got %v, want %v", signal, want)
			}
		}
		if emitted == 0 || len(got) != length || len(b.kept) > 0 {
			b.Errorf("%d signals, %d of them before the crash; %d parts are left", len(got), emitted, len(b.kept))
		}
	})
}

// marks counts the signals by their [value.Signal.Waited].
type marks map[int64]int

func (m marks) Observe(value.Value) { m[0]++ }

func (m marks) ObserveBatch(b value.Batch) {
	for s := range b.Borrowed() {
		m[s.Waited]++
	}
}

func TestEveryItemOfALongRetainedListIsRetained(t *testing.T) {
	const length = 50_000
	runOn(t, true, "split", `{}`, func(b *bench) {
		seen := marks{}
		b.graph.Watch(terminal.End{Instance: "it", Terminal: d}, terminal.Out, []flow.Observer{seen})
		var batch value.Batch
		batch.AddWaited(value.List(make([]value.Value, length)...), value.Retained)
		b.inject(d, batch)
		b.pass(0)
		b.stop()
		if seen[value.Retained] != length {
			b.Errorf("the items have these marks: %v", seen)
		}
	})
}
