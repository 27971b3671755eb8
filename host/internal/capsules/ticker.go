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
			t := &ticker{out: ctx.Output("count")}
			ctx.Every(p.Millis("interval_ms"), t.tick)
			return t, nil
		},
	}
}

type ticker struct {
	noInputs
	out   capsule.Output
	count int64
}

func (t *ticker) tick() {
	t.count++
	t.out.Emit(value.Int(t.count))
}

func (t *ticker) State() value.Value { return value.MapOf(value.Pair("count", value.Int(t.count))) }

func (t *ticker) Restore(saved value.Value) error {
	r := stateReader{state: saved}
	t.count = r.int("count")
	return r.err
}
