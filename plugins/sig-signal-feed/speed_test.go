package main

import (
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

const benchSignals = 500

func benchBatch(b *testing.B) value.Batch {
	var batch value.Batch
	batch.SetTime(1_800_000_000e9)
	for i := range benchSignals {
		batch.Add(value.Int(1_000_000 + int64(i)))
	}
	parsed, err := value.ParseBatch(batch.Packed())
	if err != nil {
		b.Fatal(err)
	}
	return parsed
}

func perSignal(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchSignals, "ns/signal")
}

// BenchmarkEncode is the work for each signal.
func BenchmarkEncode(b *testing.B) {
	var t topic
	t.views = []*view{newView(options{}, 1<<16, &t.mu)}
	packed := benchBatch(b).Packed()
	for b.Loop() {
		batch, _ := value.ParseBatch(packed)
		t.Signals(batch)
	}
	perSignal(b)
}

// BenchmarkRender is the work for each delivery.
func BenchmarkRender(b *testing.B) {
	var encoded part
	e := encoder{deliver: func(p part) { encoded = p }}
	for s := range benchBatch(b).All() {
		e.add(&s, 0)
	}
	e.flush()
	s, w := newSubscription("a", nil), new(workspace)
	for b.Loop() {
		s.render(w, encoded)
		w.reset()
	}
	perSignal(b)
}
