package flow_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

func TestTheHarnessSendsAndShowsOwnTimes(t *testing.T) {
	one := []string{capsule.Default}
	age := capsule.Type{Name: "age", Inputs: one, Outputs: one, New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(string, value.Value) {
			ctx.Output(capsule.Default).Emit(value.String(ctx.Now().Sub(ctx.Time()).String()))
		}), nil
	}}
	h := flow.Run(t, age, nil)
	at := flow.Epoch.Add(-time.Hour)
	h.SendAt(capsule.Default, at, value.Int(1))
	if got := h.Take(capsule.Default); len(got) != 1 || got[0].At != at.UnixNano() || got[0].Value != value.String("1h0m0s") {
		t.Errorf("got %+v", got)
	}
}
