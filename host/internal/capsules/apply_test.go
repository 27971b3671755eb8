package capsules

import (
	"slices"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

func TestManyKeysComeDueOnTimeAfterAnApply(t *testing.T) {
	const keys = 2000
	for name, properties := range map[string]capsule.Properties{
		"alarm":    {"raise": value.String("true"), "for_ms": value.Int(60_000)},
		"watchdog": {"after_ms": value.Int(60_000), "expect": value.List(value.Int(0))},
		"window":   {"interval_ms": value.Int(60_000)},
		"counter":  {"report_interval_ms": value.Int(60_000)},
	} {
		t.Run(name, func(t *testing.T) {
			types := Builtin()
			properties["key"] = value.String("input")
			h := flow.Run(t, types[slices.IndexFunc(types, func(c capsule.Type) bool { return c.Name == name })], properties)
			var ids value.Batch
			for id := range int64(keys) {
				ids.Add(value.Int(id))
			}
			h.SendBatch(capsule.Default, ids)
			h.Take(capsule.Default)

			h.Advance(59 * time.Second)
			h.Replace(properties)
			h.Expect(capsule.Default)
			h.Advance(time.Second)
			if got := h.Take(capsule.Default); len(got) != keys {
				t.Errorf("got %d signals; failures: %+v", len(got), h.Failures())
			}
		})
	}
}
