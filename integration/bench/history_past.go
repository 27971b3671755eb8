package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// past is readings that end now. Each terminal has one each interval, of its keys in turn.
type past struct {
	terminals, keys  int
	interval, length time.Duration
}

func (p past) signals() int64 { return int64(p.terminals) * int64(p.length/p.interval) }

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

// pastType is a capsule that answers [FROM, TO, INTERVAL, KEYS] with the readings of that time, in milliseconds.
var pastType = capsule.Type{
	Name: "bench_past", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
	Properties: []capsule.Property{capsule.Int("seed", "Of the noise.")},
	New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		random := rand.New(rand.NewPCG(1, uint64(p.Int("seed"))))
		return capsule.HandlerFunc(func(_ string, order value.Value) { ctx.Output(capsule.Default).EmitBatch(makePast(random, order)) }), nil
	},
}

func makePast(random *rand.Rand, order value.Value) (batch value.Batch) {
	var numbers []int64
	for item := range order.Items() {
		number, _ := item.AsInt()
		numbers = append(numbers, number)
	}
	from, to, interval := numbers[0], numbers[1], numbers[2]
	keys := make([]string, numbers[3])
	for i := range keys {
		keys[i] = keyName(i)
	}
	for due := from; due < to; due += interval {
		delay := random.Int64N(interval * int64(time.Millisecond) / 20)
		batch.SetTime(due*int64(time.Millisecond) + delay)
		n := due / interval
		batch.Add(freezerReading(random, n, keys[n%int64(len(keys))]))
	}
	return batch
}
