package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/value"
)

// eachShape runs a benchmark on a batch of each kind of value, of about the size that the host sends.
func eachShape(b *testing.B, run func(b *testing.B, batch value.Batch)) {
	parse := func(text string) value.Value {
		v, err := value.ParseJSON([]byte(text))
		if err != nil {
			b.Fatal(err)
		}
		return v
	}
	numbers := make([]string, 1000)
	for i := range numbers {
		numbers[i] = strconv.FormatFloat(float64(i*37%1000)/10+0.05, 'f', 2, 64)
	}
	shapes := []struct {
		name  string
		value value.Value
	}{
		{"int", value.Int(1_000_000)},
		{"map", parse(`{"battery":87,"celsius":-18.25,"device":"freezer-0042","door_open":false,"humidity":41.5,"pressure":1013.2,"rssi":-67,"seq":123456,"site":"north","volts":229.8}`)},
		{"list", parse("[" + strings.Join(numbers, ",") + "]")},
		{"string", value.String(strings.Repeat("x", 1024))},
	}
	for _, shape := range shapes {
		var batch value.Batch
		batch.SetTime(1_800_000_000e9)
		for batch.Len() < chunkSignals && len(batch.Packed()) < chunkBytes {
			batch.Add(shape.value)
		}
		b.Run(shape.name, func(b *testing.B) {
			run(b, batch)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len()), "ns/signal")
		})
	}
}

// BenchmarkChunk is the work for each signal.
func BenchmarkChunk(b *testing.B) {
	eachShape(b, func(b *testing.B, batch value.Batch) {
		memory := budget.New(budget.DefaultBytes)
		t := &topic{topics: &topics{settings: &settings{maxValueBytes: 1 << 16}, memory: memory, chunks: memory.Open(nil)}}
		t.views = []*view{newView(t, viewKey{}, new(options))}
		for b.Loop() {
			t.Signals(batch)
		}
	})
}

// BenchmarkEncode is the further work for each signal that some client wants as JSON.
func BenchmarkEncode(b *testing.B) {
	eachShape(b, func(b *testing.B, batch value.Batch) {
		account := budget.New(0).Open(nil)
		for b.Loop() {
			c := newChunk(batch, nil, "", account)
			c.json()
			c.release()
		}
	})
}

// BenchmarkRender is the work for each delivery as JSON.
func BenchmarkRender(b *testing.B) {
	eachShape(b, func(b *testing.B, batch value.Batch) {
		c := newChunk(batch, nil, "", budget.New(0).Open(nil))
		l, w := &lane{subscription: newSubscription("a", nil, options{})}, new(workspace)
		for b.Loop() {
			l.render(w, part{chunk: c})
			w.reset()
		}
	})
}
