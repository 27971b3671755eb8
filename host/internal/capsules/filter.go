package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func filterType() capsule.Type {
	return capsule.Type{
		Name:        "filter",
		Category:    "routing",
		Description: "Sends each signal to true if it meets the condition, and otherwise to false.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{"true", "false"},
		Properties:  []capsule.Property{capsule.Condition("condition", "Tests each signal, such as input > 5.")},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			condition, err := p.Expression("condition", expr.ResultBool)
			return &filter{evaluator: newEvaluator(ctx), condition: condition, met: ctx.Output("true"), unmet: ctx.Output("false")}, err
		},
	}
}

type filter struct {
	evaluator
	condition  *expr.Expr
	met, unmet capsule.Output
}

func (f *filter) Borrows() {}

func (f *filter) Handle(_ string, v value.Value) {
	holds, _ := f.holds(f.condition, v)
	if holds {
		f.met.Emit(v)
	} else {
		f.unmet.Emit(v)
	}
}
