// Package capsules holds the capsule types that every host has.
package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// maxMillis is a year, which is far from overflowing a duration.
const maxMillis = 365 * 24 * 60 * 60 * 1000

// Builtin returns the built-in types. The caller owns the result.
func Builtin() []capsule.Type {
	return []capsule.Type{
		tickerType(), simulatorType(), waveformType(),
		relayType(), counterType(), loggerType(),
		filterType(), switchType(), stateChangeType(), transformType(), windowType(),
		alarmType(), watchdogType(), joinType(), accumulateType(), splitType(), importType(),
	}
}

// period declares a duration above 0.
func period(name, description string) capsule.Property {
	return capsule.Int(name, description).Between(value.Int(1), value.Int(maxMillis))
}

// delay declares a duration that is 0 unless it is set.
func delay(name, description string) capsule.Property {
	return capsule.Int(name, description).Between(value.Int(0), value.Int(maxMillis)).Or(value.Int(0))
}

func withKey(properties ...capsule.Property) []capsule.Property {
	return append(properties, capsule.KeyProperties()...)
}

// evaluator evaluates an instance's expressions, and counts what they cannot decide as its failures.
type evaluator struct {
	ctx capsule.Context
	env expr.Env
}

func newEvaluator(ctx capsule.Context) evaluator {
	return evaluator{ctx: ctx, env: expr.Env{Now: ctx.Now}}
}

func (e *evaluator) holds(condition *expr.Expr, input value.Value) (holds, decided bool) {
	e.env.Input = input
	holds, err := condition.Holds(&e.env)
	if err != nil {
		e.ctx.Reject(err)
	}
	return holds, err == nil
}

func (e *evaluator) value(formula *expr.Expr, input value.Value) (result value.Value, decided bool) {
	e.env.Input = input
	result, err := formula.Value(&e.env)
	if err != nil {
		e.ctx.Reject(err)
	}
	return result, err == nil
}

// detach copies a small result that may be a part of the input, which it would keep in memory, uncounted.
func detach(result, input value.Value) value.Value {
	const smallInput = 512
	if input.Size() > smallInput && result.Size() < input.Size()/2 {
		return result.Clone()
	}
	return result
}

// source is the Handle of a capsule that has state but no inputs.
type source struct{}

func (source) Handle(string, value.Value) {}
