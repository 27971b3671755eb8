package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func relayType() capsule.Type {
	return capsule.Type{
		Name:        "relay",
		Category:    "routing",
		Description: "Passes each signal on: an entry point for injected signals.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			out := ctx.Output(capsule.Default)
			return capsule.HandlerFunc(func(_ string, v value.Value) { out.Emit(v) }), nil
		},
	}
}
