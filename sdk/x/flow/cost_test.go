package flow_test

import (
	"testing"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func TestEmittingAnIntAllocatesNothing(t *testing.T) {
	for name, wires := range map[string][]string{"unwired": nil, "through a chain": {"source>relay", "relay>sink"}} {
		t.Run(name, func(t *testing.T) {
			var source capsule.Context
			start(t, wires, handle("source", &source), relay("relay"), node("sink", func(capsule.Context, value.Value) {}))
			emit := func(count int) float64 {
				return testing.AllocsPerRun(200, func() {
					source.Do(func() {
						for i, out := 0, source.Output(capsule.Default); i < count; i++ {
							out.Emit(value.Int(int64(i) << 20))
						}
					})
				})
			}
			if idle, busy := emit(0), emit(1000); busy > idle {
				t.Errorf("1000 signals took %v allocations, and none took %v", busy, idle)
			}
		})
	}
}

func BenchmarkChainOfThree(b *testing.B) {
	var source capsule.Context
	start(b, []string{"source>a", "a>b", "b>c"}, handle("source", &source), relay("a"), relay("b"), relay("c"))
	batch := batchOf(count(1024)...)
	for b.Loop() {
		source.Do(func() { source.Output(capsule.Default).EmitBatch(batch) })
	}
	b.ReportMetric(float64(b.N*batch.Len())/b.Elapsed().Seconds(), "signals/s")
}
