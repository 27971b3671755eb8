package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func tickerType() capsule.Type {
	return capsule.Type{
		Name:        "ticker",
		Category:    "source",
		Description: "Emits 1, 2, 3 and so on, one each interval.",
		Outputs:     []string{"count"},
		Properties:  []capsule.Property{period("interval_ms", "Milliseconds between ticks.").Or(value.Int(1000))},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			out, count := ctx.Output("count"), int64(0)
			ctx.Every(p.Millis("interval_ms"), func() {
				count++
				out.Emit(value.Int(count))
			})
			return nil, nil
		},
	}
}
