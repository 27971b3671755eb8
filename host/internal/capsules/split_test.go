package capsules_test

import (
	"testing"

	"github.com/sighost/sighost/sdk/value"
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
