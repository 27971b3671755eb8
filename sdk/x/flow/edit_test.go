package flow_test

import (
	"errors"
	"testing"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// anyState takes every state, and keeps none.
type anyState struct{ capsule.Capsule }

func (anyState) State() value.Value        { return value.Int(0) }
func (anyState) Restore(value.Value) error { return nil }

// The host takes a sink's signals for dropped after a reset, and for still held after any other edit.
func TestASinkIsBuiltAnewAtAResetAndAtNoOtherEdit(t *testing.T) {
	plain := capsule.HandlerFunc(func(string, value.Value) {})
	for name, made := range map[string]capsule.Capsule{"without state": plain, "with state": anyState{plain}} {
		builds := 0
		sink := custom("sink", func(capsule.Context) capsule.Capsule {
			builds++
			return made
		})
		sink.Type.Sink = true
		g := start(t, nil, sink)

		_, err := g.Edit(t.Context(), "sink", flow.Edit{State: new(value.Int(1))})
		if _, unfit := errors.AsType[flow.UnfitError](err); !unfit || builds != 1 {
			t.Errorf("%s: setting the state gives %v, after %d builds", name, err, builds)
		}
		found, err := g.Edit(t.Context(), "sink", flow.Edit{})
		if !found || err != nil || builds != 2 {
			t.Errorf("%s: a reset gives %v and %v, after %d builds", name, found, err, builds)
		}
	}
}
