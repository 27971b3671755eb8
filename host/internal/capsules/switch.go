package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const stateInput = "state"

func switchType() capsule.Type {
	return capsule.Type{
		Name:        "switch",
		Category:    "routing",
		Description: "A gate: passes signals on while the last signal at state met the condition.",
		Inputs:      []string{capsule.Default, stateInput},
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.Condition("condition", "Tests the signals at state; true opens the gate."),
			capsule.Bool("default_state", "Whether the gate is open at first.").Or(value.Bool(false)),
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			condition, err := p.Expression("condition", expr.ResultBool)
			return &gate{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), condition: condition, open: p.Bool("default_state")}, err
		},
	}
}

type gate struct {
	evaluator
	out       capsule.Output
	condition *expr.Expr
	open      bool
	known     bool // a signal has set open
}

func (g *gate) Borrows() {}

func (g *gate) Handle(input string, v value.Value) {
	if input != stateInput {
		if g.open {
			g.out.Emit(v)
		}
		return
	}
	holds, decided := g.holds(g.condition, v)
	if decided {
		g.open, g.known = holds, true
	}
}

// State leaves out the default, which a successor may have changed.
func (g *gate) State() value.Value {
	if !g.known {
		return value.MapOf()
	}
	return value.MapOf(value.Pair("open", value.Bool(g.open)))
}

func (g *gate) Restore(saved value.Value) error {
	r := stateReader{state: saved}
	if r.has("open") {
		g.open, g.known = r.bool("open"), true
	}
	return r.err
}
