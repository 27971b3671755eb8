package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const failedOutput = "failed"

func transformType() capsule.Type {
	return capsule.Type{
		Name:          "transform",
		Category:      "logic",
		Description:   "Emits the value of the expression. A signal for which it has none goes to failed, unchanged.",
		Inputs:        []string{capsule.Default},
		Outputs:       []string{capsule.Default, failedOutput},
		FailureOutput: failedOutput,
		Properties:    []capsule.Property{capsule.Expression("expression", "Gives the new value, such as input.celsius * 1.8 + 32.")},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			formula, err := p.Expression("expression", expr.ResultAny)
			return &transform{evaluator: newEvaluator(ctx), formula: formula, out: ctx.Output(capsule.Default), failed: ctx.Output(failedOutput)}, err
		},
	}
}

type transform struct {
	evaluator
	formula     *expr.Expr
	out, failed capsule.Output
}

func (t *transform) Borrows() {}

func (t *transform) Handle(_ string, v value.Value) {
	result, decided := t.value(t.formula, v)
	if decided {
		t.out.Emit(detach(result, v))
	} else {
		t.failed.Emit(v)
	}
}

func (t *transform) HandleGap(_ string, gap value.Gap) { t.out.EmitGap(gap) }
