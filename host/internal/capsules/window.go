package capsules

import (
	"math"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// sumScale shrinks numbers, without rounding large ones, so that no sum of them overflows.
const sumScale = 0x1p-64

func windowType() capsule.Type {
	return capsule.Type{
		Name:        "window",
		Category:    "measure",
		Description: "Each interval, emits {count, min, max, mean} of the numbers that arrived in it, if any did.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties:  []capsule.Property{period("interval_ms", "The length of a window, in milliseconds.").Or(value.Int(1000))},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			out, w := ctx.Output(capsule.Default), &window{}
			ctx.Every(p.Millis("interval_ms"), func() {
				if w.count > 0 {
					out.Emit(w.summary())
					*w = window{}
				}
			})
			return w, nil
		},
	}
}

type window struct {
	count          int64
	least, most    value.Value
	sum, scaledSum float64
}

func (w *window) Handle(_ string, v value.Value) {
	number, ok := v.AsNumber()
	if !ok || math.IsNaN(number) {
		return
	}
	if order, _ := value.CompareNumbers(v, w.least); order < 0 || w.count == 0 {
		w.least = v
	}
	if order, _ := value.CompareNumbers(v, w.most); order > 0 || w.count == 0 {
		w.most = v
	}
	w.count++
	w.sum += number
	w.scaledSum += number * sumScale
}

func (w *window) summary() value.Value {
	mean := w.sum / float64(w.count)
	if math.IsInf(mean, 0) {
		mean = w.scaledSum / float64(w.count) / sumScale
	}
	// Rounding can put the mean of equal numbers just beside them.
	least, _ := w.least.AsNumber()
	most, _ := w.most.AsNumber()
	return value.Map(map[string]value.Value{
		"count": value.Int(w.count), "min": w.least, "max": w.most, "mean": value.Double(min(max(mean, least), most)),
	})
}
