package capsules

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func accumulateType() capsule.Type {
	return capsule.Type{
		Name:        "accumulate",
		Category:    "measure",
		Description: "Updates a state with each signal, and emits {key, value} with the new state.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: withKey(
			capsule.Expression("initial", "Gives the state before a key's first signal, which it may read as input."),
			capsule.Expression("update", "Gives the new state, such as state + input.").Reading("input", "state"),
		),
		New: newAccumulate,
	}
}

var errNotFinite = errors.New("the new state is not a finite number, and no later signal could mend that")

type accumulateState struct {
	known bool
	// restored says that the value may be from before initial gained a field.
	restored bool
	value    value.Value
}

type accumulate struct {
	*capsule.Keyed[accumulateState]
	evaluator
	out             capsule.Output
	initial, update *expr.Expr
}

func newAccumulate(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	a := &accumulate{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default)}
	a.env.RefuseNaN = true
	var err error
	a.initial, err = p.Expression("initial", expr.ResultAny)
	if err != nil {
		return nil, err
	}
	a.update, err = p.Expression("update", expr.ResultAny)
	if err != nil {
		return nil, err
	}
	a.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[accumulateState]{
		Handle: a.handle,
		Save:   func(s *accumulateState) value.Value { return s.value },
		Restore: func(s *accumulateState, saved value.Value) error {
			*s = accumulateState{known: true, restored: true, value: saved.Clone()}
			return nil
		},
	})
	return a, err
}

func (a *accumulate) handle(k *capsule.Key[accumulateState], _ string, v value.Value) {
	next, decided := a.next(k.State, v)
	if !decided {
		if !k.State.known {
			a.Forget(k)
		}
		return
	}
	k.State = accumulateState{known: true, value: detach(next, v)}
	a.out.Emit(k.Map(value.Pair("value", next)))
}

func (a *accumulate) next(s accumulateState, v value.Value) (next value.Value, decided bool) {
	a.env.State = s.value
	if !s.known {
		a.env.State, decided = a.value(a.initial, v)
		if !decided {
			return next, false
		}
	}
	if s.restored && s.value.Kind() == value.KindMap {
		a.env.Input = v
		initial, _ := a.initial.Value(&a.env) // A later signal need not have what a first one must.
		a.env.State = withFieldsOf(initial, s.value)
	}
	next, decided = a.value(a.update, v)
	number, _ := next.AsNumber()
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		a.ctx.Reject(errNotFinite)
		return next, false
	case !next.CanNest():
		a.ctx.Reject(errTooDeep)
		return next, false
	default:
		return next, decided
	}
}

// withFieldsOf adds the fields of initial that state lacks, at any depth.
func withFieldsOf(initial, state value.Value) value.Value {
	if initial.Kind() != value.KindMap || state.Kind() != value.KindMap {
		return state
	}
	var fields []value.Entry
	for name, field := range initial.Fields() {
		if present, found := state.Field(name); found {
			field = withFieldsOf(field, present)
		}
		fields = append(fields, value.Pair(name, field))
	}
	return value.Merge(state, value.MapOf(fields...))
}

// Replace refuses a state of another shape than the key has, or would begin with: update would fail for ever.
// It also refuses one that lacks a field of initial, which would start over, as after a misspelling.
func (a *accumulate) Replace(key string, state value.Value) error {
	initial, known := a.initial.Eval(value.MapOf())
	known = known && !a.initial.Reads("input")
	k := a.Find(key)
	var err error
	switch {
	case known && k != nil:
		err = cmp.Or(checkShape("it", k.State.value, state), checkFields(initial, state))
	case known:
		err = cmp.Or(checkShape("it", initial, state), checkFields(initial, state))
	case k != nil:
		err = cmp.Or(checkShape("it", k.State.value, state), checkSpelling(k.State.value, state))
	}
	if err != nil {
		return err
	}
	return a.Keyed.Replace(key, state)
}

func checkShape(what string, model, state value.Value) error {
	_, wantsNumber := model.AsNumber()
	_, isNumber := state.AsNumber()
	switch {
	case wantsNumber && !isNumber:
		return fmt.Errorf("%s is not a number", what)
	case !wantsNumber && state.Kind() != model.Kind():
		return fmt.Errorf("%s is not a %s", what, model.Kind())
	}
	for name, wanted := range model.Fields() {
		field, found := state.Field(name)
		if !found {
			continue
		}
		if err := checkShape("its field "+name, wanted, field); err != nil {
			return err
		}
	}
	return nil
}

// checkFields refuses a state that lacks a field of the model, at any depth.
func checkFields(model, state value.Value) error {
	for name, wanted := range model.Fields() {
		field, found := state.Field(name)
		if !found {
			return fmt.Errorf("its field %s is missing", name)
		}
		if err := checkFields(wanted, field); err != nil {
			return err
		}
	}
	return nil
}

// checkSpelling is for a model whose fields may be data, and so may be left out: it refuses only a
// state that has another field in the place of one.
func checkSpelling(model, state value.Value) error {
	if checkFields(state, model) == nil {
		return nil
	}
	return checkFields(model, state)
}
