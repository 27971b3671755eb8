package flow_test

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

type borrower struct{ capsule.HandlerFunc }

func (borrower) Borrows() {}

func borrowing(name string, onSignal func(capsule.Context, value.Value)) flow.Node {
	return custom(name, func(ctx capsule.Context) capsule.Capsule {
		return borrower{func(_ string, v value.Value) { onSignal(ctx, v) }}
	})
}

func pointsInto(v value.Value, b value.Batch) bool {
	text, _ := v.AsString()
	offset := uintptr(unsafe.Pointer(unsafe.StringData(text))) - uintptr(unsafe.Pointer(unsafe.SliceData(b.Packed())))
	return offset < uintptr(len(b.Packed()))
}

func TestBorrowingChangesNoSignalAndNoOrder(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	rapid.Check(t, func(rt *rapid.T) {
		var wires []string
		for i, from := range names {
			for _, to := range names[i+1:] {
				if rapid.Bool().Draw(rt, "linked") {
					wires = append(wires, from+">"+to)
				}
			}
		}
		var batch value.Batch
		for i := range rapid.SampledFrom([]int{1, 5, 1100}).Draw(rt, "signals") {
			batch.AddAt(value.String(fmt.Sprint("signal ", i)), int64(i%3))
		}
		type step struct {
			instance string
			value    value.Value
			ownTime  bool
		}
		run := func(borrows []bool) (steps []step) {
			var nodes []flow.Node
			for i, name := range names {
				build := node
				if borrows[i] {
					build = borrowing
				}
				nodes = append(nodes, build(name, func(ctx capsule.Context, v value.Value) {
					steps = append(steps, step{name, v, ctx.HasOwnTime()})
					emit(ctx, v)
				}))
			}
			g := start(t, wires, nodes...)
			defer g.Stop(stopLimit)
			if err := g.InjectAhead(t.Context(), end("a"), batch); err != nil {
				rt.Fatal(err)
			}
			inject(t, g, "a") // It waits for the first.
			for _, s := range steps {
				isLent, mayBe := pointsInto(s.value, batch), borrows[slices.Index(names, s.instance)]
				if isLent != mayBe && (isLent || s.instance == "a") {
					rt.Fatalf("at %s, that %v points into the batch is %v", s.instance, s.value, isLent)
				}
			}
			return steps
		}
		plain, mixed := run(make([]bool, len(names))), run(rapid.SliceOfN(rapid.Bool(), len(names), len(names)).Draw(rt, "borrows"))
		if !slices.Equal(plain, mixed) {
			rt.Fatalf("the %d steps differ from the plain %d", len(mixed), len(plain))
		}
	})
}

func TestABorrowerSeesNoneOfTheSendersMemory(t *testing.T) {
	batch := value.BatchOf(value.String("a reading"))
	seen := 0
	look := borrowing("look", func(_ capsule.Context, v value.Value) {
		seen++
		if pointsInto(v, batch) {
			t.Error("the signal points into a batch that its sender may use again")
		}
	})
	source := node("source", func(ctx capsule.Context, _ value.Value) { ctx.Output(capsule.Default).EmitBatch(batch) })
	g := start(t, []string{"source>look"}, source, look)
	inject(t, g, "source", 1)
	if err := g.Inject(t.Context(), end("look"), batch); err != nil || seen != 2 {
		t.Errorf("%d signals were seen, with the error %v", seen, err)
	}
}
