package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func filterType() capsule.Type {
	return capsule.Type{
		Name:        "filter",
		Category:    "routing",
		Description: "Sends each signal to true if it meets the condition, and otherwise to false.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{"true", "false"},
		Properties:  []capsule.Property{capsule.String("condition", "An expression such as input > 5.")},
		Check:       checkExpression("condition"),
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			condition, err := expression(p, "condition")
			met, unmet := ctx.Output("true"), ctx.Output("false")
			return capsule.HandlerFunc(func(_ string, v value.Value) {
				if holds, _ := condition.Test(v); holds {
					met.Emit(v)
				} else {
					unmet.Emit(v)
				}
			}), err
		},
	}
}
