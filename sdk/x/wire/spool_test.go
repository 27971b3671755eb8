package wire_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

func TestSpoolGivesBackWhatWasAdded(t *testing.T) {
	type entry struct {
		terminal string
		value.Signal
	}
	rapid.Check(t, func(t *rapid.T) {
		var spool wire.Spool
		var waiting []entry
		add := func(t *rapid.T) entry {
			v := value.Bytes(make([]byte, rapid.SampledFrom([]int{0, 1, 2, wire.RunSize / 2}).Draw(t, "size")))
			e := entry{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "terminal"), value.Signal{Value: v, Time: rapid.Int64Range(0, 2).Draw(t, "time")}}
			waiting = append(waiting, e)
			return e
		}
		take := func(t *rapid.T) {
			before := spool.Size()
			runs, size := spool.TakeMessage(rapid.IntRange(1, 20).Draw(t, "enough"))
			var got []entry
			for _, run := range runs {
				for s := range run.Signals.All() {
					got = append(got, entry{run.Terminal, s})
				}
			}
			if !slices.Equal(got, waiting[:len(got)]) || spool.Size() != before-size || spool.Empty() != (len(got) == len(waiting)) {
				t.Fatalf("%d of %d signals were taken, out of order or with a wrong size", len(got), len(waiting))
			}
			waiting = waiting[len(got):]
			spool.Recycle(runs...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				e := add(t)
				spool.Add(e.terminal, e.Time, e.Value)
				spool.CutAt(3)
			},
			"add a batch": func(t *rapid.T) {
				e := add(t)
				spool.AddBatch(e.terminal, e.Time, value.BatchOf(e.Value))
			},
			"take": take,
		})
		for len(waiting) > 0 {
			take(t)
		}
	})
}
