package capsules_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func TestTicker(t *testing.T) {
	run(t, "ticker", `{}`, func(b *bench) {
		b.pass(3999)
		b.want("count", "[1,2,3]")
		b.restart(5000)
		b.pass(1000)
		b.want("count", "[4]")
	})
}

func TestSimulatorWraps(t *testing.T) {
	const least, most = "-9223372036854775808", "9223372036854775807"
	for properties, want := range map[string]string{
		`"end":2`:                                                 "[0,1,2,0]",
		`"start":1,"end":6,"step":2`:                              "[1,3,5,1]",
		`"start":2,"end":-2,"step":-2`:                            "[2,0,-2,2]",
		`"start":5,"end":5,"step":-1`:                             "[5,5,5,5]",
		`"end":` + most + `,"step":` + most:                       "[0," + most + ",0," + most + "]",
		`"end":` + least + `,"step":` + least:                     "[0," + least + ",0," + least + "]",
		`"start":` + least + `,"end":` + most + `,"step":` + most: "[" + least + ",-1,9223372036854775806," + least + "]",
	} {
		run(t, "simulator", `{"interval_ms":10,"count":2,`+properties+`}`, func(b *bench) {
			b.pass(20)
			b.want(capsule.Default, want)
		})
	}
}

func TestASimulatorGoesOnWithinItsRange(t *testing.T) {
	run(t, "simulator", `{"interval_ms":10,"end":9}`, func(b *bench) {
		b.pass(30)
		b.restart(1000)
		b.pass(10)
		b.configure(`{"interval_ms":10,"end":2}`)
		b.restart(0)
		b.pass(10)
		b.want(capsule.Default, "[0,1,2,3,0]")
	})
}

func TestASlowedSimulatorSkipsTicksButNoValues(t *testing.T) {
	runOn(t, false, "simulator", `{"interval_ms":100,"count":2500,"end":1000000}`, func(b *bench) {
		out := b.outputs[capsule.Default]
		out.mu.Lock()
		out.batchCost = 60 * time.Millisecond // A tick's three slices outlast the next tick.
		out.mu.Unlock()
		b.pass(690)
		values := b.take(capsule.Default)
		for i, v := range values {
			if v != value.Int(int64(i)) {
				b.Fatalf("value %d is %v", i, v)
			}
		}
		if len(values) != 3*2500 || out.largestBatch != 1024 {
			b.Errorf("%d values in batches of up to %d", len(values), out.largestBatch)
		}
	})
}

func TestWaveformShapes(t *testing.T) {
	for shape, want := range map[string][]float64{
		"SINE":     {math.Sqrt2, 2, math.Sqrt2, 0, -math.Sqrt2, -2, -math.Sqrt2, 0},
		"square":   {2, 2, 2, -2, -2, -2, -2, 2},
		"triangle": {1, 2, 1, 0, -1, -2, -1, 0},
	} {
		run(t, "waveform", fmt.Sprintf(`{"shape":%q,"frequency_hz":0.5,"amplitude":2,"interval_ms":250}`, shape), func(b *bench) {
			b.pass(2000)
			if got := b.take(capsule.Default); !slices.EqualFunc(got, want, func(v value.Value, level float64) bool {
				f, _ := v.AsNumber()
				return v.Kind() == value.KindDouble && math.Abs(f-level) < 1e-9
			}) {
				b.Errorf("%s emitted %v", shape, got)
			}
		})
	}
}

func TestNoiseFillsItsAmplitude(t *testing.T) {
	run(t, "waveform", `{"shape":"noise","amplitude":3}`, func(b *bench) {
		b.pass(20_000)
		var least, most float64
		for _, v := range b.take(capsule.Default) {
			f, _ := v.AsNumber()
			least, most = min(least, f), max(most, f)
		}
		if least < -3 || least > -2.5 || most < 2.5 || most > 3 {
			b.Errorf("the samples lie from %v to %v", least, most)
		}
	})
}
