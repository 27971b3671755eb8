package capsules

import (
	"errors"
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
	value value.Value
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
			*s = accumulateState{known: true, value: saved.Clone()}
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
