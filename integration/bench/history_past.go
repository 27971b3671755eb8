package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func keyName(index int) string { return fmt.Sprintf("freezer-%04d", index) }

// freezerReading drifts and has noise, as a real one does.
func freezerReading(random *rand.Rand, n int64, key string) value.Value {
	drift := 3 * math.Sin(float64(n)/5000)
	measure := func(level, noise, scale float64) value.Value {
		return value.Double(math.Round((level+noise*random.NormFloat64())*scale) / scale)
	}
	return value.MapOf(
		value.Pair("battery", measure(3.6, 0.01, 100)), value.Pair("celsius", measure(drift-18, 0.2, 100)),
		value.Pair("door", value.Bool(random.IntN(50) == 0)), value.Pair("humidity", measure(drift+40, 0.5, 10)),
		value.Pair("key", value.String(key)), value.Pair("rssi", value.Int(random.Int64N(8)-70)), value.Pair("site", value.String("north")))
}

// pastType is a capsule that answers [FROM, TO] with the readings of that time, in milliseconds.
var pastType = capsule.Type{
	Name: "bench_past", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
	New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		random := rand.New(rand.NewPCG(1, 0))
		return capsule.HandlerFunc(func(_ string, order value.Value) { ctx.Output(capsule.Default).EmitBatch(makePast(random, order)) }), nil
	},
}

func makePast(random *rand.Rand, order value.Value) (batch value.Batch) {
	var bounds []time.Duration
	for item := range order.Items() {
		millis, _ := item.AsInt()
		bounds = append(bounds, time.Duration(millis)*time.Millisecond)
	}
	for due := bounds[0]; due < bounds[1]; due += pastInterval {
		batch.SetTime(int64(due) + random.Int64N(int64(pastInterval/20)))
		batch.Add(freezerReading(random, int64(due/pastInterval), keyName(0)))
	}
	return batch
}
