package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func switchType() capsule.Type {
	return capsule.Type{
		Name:        "switch",
		Category:    "routing",
		Description: "A gate: passes signals on while the last signal at state met the condition.",
		Inputs:      []string{capsule.Default, "state"},
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.String("condition", "An expression on the signals at state; true opens the gate."),
			capsule.Bool("default_state", "Whether the gate is open at first.").Or(value.Bool(false)),
		},
		Check: checkExpression("condition"),
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			condition, err := expression(p, "condition")
			out, open := ctx.Output(capsule.Default), p.Bool("default_state")
			return capsule.HandlerFunc(func(input string, v value.Value) {
				if input == "state" {
					if holds, decided := condition.Test(v); decided {
						open = holds
					}
				} else if open {
					out.Emit(v)
				}
			}), err
		},
	}
}
