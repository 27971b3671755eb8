package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func stateChangeType() capsule.Type {
	return capsule.Type{
		Name:        "state_change",
		Category:    "logic",
		Description: "Emits {state, prev_state} when the result of the condition changes, and {state} the first time.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.String("condition", "An expression whose result is the state."),
			capsule.Int("repeat_ms", "Milliseconds between repeats of {state}; 0 for none.").
				Between(value.Int(0), value.Int(longestMillis)).Or(value.Int(0)),
		},
		Check: checkExpression("condition"),
		New:   newStateChange,
	}
}

func newStateChange(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	condition, err := expression(p, "condition")
	out := ctx.Output(capsule.Default)
	var state, known bool
	report := func() { out.Emit(value.Map(map[string]value.Value{"state": value.Bool(state)})) }
	return capsule.HandlerFunc(func(_ string, v value.Value) {
		switch holds, decided := condition.Test(v); {
		case !decided:
		case !known:
			state, known = holds, true
			report()
			if repeat := p.Millis("repeat_ms"); repeat > 0 {
				ctx.Every(repeat, report)
			}
		case holds != state:
			state = holds
			out.Emit(value.Map(map[string]value.Value{"state": value.Bool(state), "prev_state": value.Bool(!state)}))
		}
	}), err
}
