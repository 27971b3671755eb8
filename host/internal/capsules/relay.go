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
			return &relay{ctx.Output(capsule.Default)}, nil
		},
	}
}

type relay struct{ out capsule.Output }

func (r *relay) Borrows()                          {}
func (r *relay) Handle(_ string, v value.Value)    { r.out.Emit(v) }
func (r *relay) HandleGap(_ string, gap value.Gap) { r.out.EmitGap(gap) }
