package capsule_test

import (
	"maps"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Each key counts its signals. An instance's bonus is added to each count that it restores, so a
// count shows how often its key has been taken over.
var bonusType = capsule.Type{
	Name: "bonus", Inputs: []string{capsule.Default},
	New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		return capsule.NewKeyed(ctx, p, capsule.PerKey[int64]{
			Handle: func(k *capsule.Key[int64], _ string, _ value.Value) { k.State++ },
			Save:   func(count *int64) value.Value { return value.Int(*count) },
			Restore: func(count *int64, saved value.Value) error {
				*count, _ = saved.AsInt()
				*count += p.Int("bonus")
				return nil
			},
		})
	},
}

func TestManyKeysAreTakenOverOnceAndTheSnapshotsFollow(t *testing.T) {
	const keys = 800
	rapid.Check(t, func(rt *rapid.T) {
		must := func(err error) {
			if err != nil {
				rt.Fatal(err)
			}
		}
		nodes := func(revision int, bonus int64) []flow.Node {
			properties := capsule.Properties{"key": value.String("input"), "max_keys": value.Int(keys), "bonus": value.Int(bonus)}
			return []flow.Node{{Name: "i", Type: bonusType, Properties: properties, Revision: revision}}
		}
		want, stored := map[int64]int64{}, map[int64]int64{}
		g, err := flow.New(flow.Spec{Nodes: nodes(0, 0), OnSnapshot: func(s flow.Snapshot) {
			if s.Whole {
				clear(stored)
			}
			for _, part := range s.Parts {
				key, _ := part.Value.Field("key")
				state, _ := part.Value.Field("state")
				id, _ := key.AsInt()
				stored[id], _ = state.AsInt()
			}
		}})
		must(err)
		must(g.Start(t.Context()))
		defer g.Stop(time.Minute)
		send := func(from, to int64) {
			var b value.Batch
			for id := from; id < to; id++ {
				b.Add(value.Int(id))
				if want[id] > 0 || len(want) < keys {
					want[id]++
				}
			}
			must(g.Inject(t.Context(), terminal.End{Instance: "i", Terminal: capsule.Default}, b))
		}

		send(0, keys)
		for step := range 4 {
			switch rapid.IntRange(0, 3).Draw(rt, "step") {
			case 0:
				must(g.Collect(t.Context()))
			case 1:
				from := rapid.Int64Range(0, keys).Draw(rt, "from")
				send(from, from+50)
			default:
				bonus := rapid.Int64Range(0, 1).Draw(rt, "bonus") * 100
				_, err := g.Apply(nodes(step+1, bonus), nil, time.Minute)
				must(err)
				for id := range want {
					want[id] += bonus
				}
			}
		}
		g.KeepState()
		g.Stop(time.Minute)
		if !maps.Equal(stored, want) {
			rt.Fatalf("%d keys are stored, such as 0: %d; want %d keys, and %d", len(stored), stored[0], len(want), want[0])
		}
	})
}
