package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func transformType() capsule.Type {
	return capsule.Type{
		Name:        "transform",
		Category:    "logic",
		Description: "Emits the value of the expression. A signal for which it has none goes to failed.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default, "failed"},
		Properties:  []capsule.Property{capsule.String("expression", "An expression such as input.celsius * 1.8 + 32.")},
		Check:       checkExpression("expression"),
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			formula, err := expression(p, "expression")
			out, failed := ctx.Output(capsule.Default), ctx.Output("failed")
			return capsule.HandlerFunc(func(_ string, v value.Value) {
				switch result, decided := formula.Eval(v); {
				case !decided:
					failed.Emit(v)
				case result.Size() < v.Size()/2:
					out.Emit(result.Clone()) // A small part would keep the whole in memory, uncounted.
				default:
					out.Emit(result)
				}
			}), err
		},
	}
}
