package capsules

import (
	"math"
	"math/rand/v2"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// shapes map a phase, from 0 to below 1, to a level from -1 to 1.
var shapes = map[string]func(phase float64) float64{
	"sine":     func(phase float64) float64 { return math.Sin(2 * math.Pi * phase) },
	"triangle": func(phase float64) float64 { return 1 - 4*math.Abs(math.Mod(phase+0.25, 1)-0.5) },
	"noise":    func(float64) float64 { return 2*rand.Float64() - 1 },
	"square": func(phase float64) float64 {
		if phase < 0.5 {
			return 1
		}
		return -1
	},
}

func waveformType() capsule.Type {
	return capsule.Type{
		Name:        "waveform",
		Category:    "source",
		Description: "Emits samples of a wave around 0, as doubles.",
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.String("shape", "The form of the wave.").OneOf("sine", "square", "triangle", "noise").Or(value.String("sine")),
			capsule.Double("frequency_hz", "Cycles a second. Noise has none.").Between(value.Double(0), value.Double(1e6)).Or(value.Double(1)),
			capsule.Double("amplitude", "The height of a peak.").Between(value.Double(-1e15), value.Double(1e15)).Or(value.Double(1)),
			period("interval_ms", "Milliseconds between samples.").Or(value.Int(20)),
		},
		New: newWaveform,
	}
}

func newWaveform(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	out, shape, interval := ctx.Output(capsule.Default), shapes[p.String("shape")], p.Millis("interval_ms")
	frequency, amplitude := p.Double("frequency_hz"), p.Double("amplitude")
	began := ctx.Now()
	ctx.Every(interval, func() {
		// The phase follows the clock, so a missed tick does not change the frequency.
		_, phase := math.Modf(ctx.Now().Sub(began).Truncate(interval).Seconds() * frequency)
		out.Emit(value.Double(amplitude * shape(phase)))
	})
	return nil, nil
}
