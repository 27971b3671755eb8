// Command sig-leak is a module whose capsule is an alarm.
package main

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

func main() {
	m := module.New(module.Info{Name: "leak", Version: "1"})
	m.Capsule(capsule.Type{
		Name: "leak", Category: "logic", Description: "Is raised while temp is not 0.", Alarm: true,
		Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) {
				key, _ := v.Field("id")
				temp, _ := v.Field("temp")
				ctx.Output(capsule.Default).Emit(value.MapOf(value.Pair("key", key), value.Pair("state", value.Bool(temp != value.Int(0)))))
			}), nil
		},
	})
	m.Serve()
}
