package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func counterType() capsule.Type {
	return capsule.Type{
		Name:        "counter",
		Category:    "measure",
		Description: "Each interval, emits how many signals arrived in it.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties:  []capsule.Property{period("report_interval_ms", "Milliseconds between reports.").Or(value.Int(1000))},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			out, arrived := ctx.Output(capsule.Default), int64(0)
			ctx.Every(p.Millis("report_interval_ms"), func() {
				out.Emit(value.Int(arrived))
				arrived = 0
			})
			return capsule.HandlerFunc(func(string, value.Value) { arrived++ }), nil
		},
	}
}
