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
		timestampType(), meterType(),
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
	// failure is the last that it has counted.
	failure error
}

func newEvaluator(ctx capsule.Context) evaluator {
	return evaluator{ctx: ctx, env: expr.Env{Now: ctx.Now, Time: ctx.Time}}
}

func (e *evaluator) reject(reason error) {
	e.failure = reason
	e.ctx.Reject(reason)
}

func (e *evaluator) holds(condition *expr.Expr, input value.Value) (holds, decided bool) {
	e.env.Input = input
	holds, err := condition.Holds(&e.env)
	if err != nil {
		e.reject(err)
	}
	return holds, err == nil
}

func (e *evaluator) value(formula *expr.Expr, input value.Value) (result value.Value, decided bool) {
	e.env.Input = input
	result, err := formula.Value(&e.env)
	if err != nil {
		e.reject(err)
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

// lateOutput gets the signals that are older than their key's newest.
const lateOutput = "late"

// inOrder has the outputs of a capsule that takes each key's signals in the order of their times.
type inOrder struct {
	service   capsule.Context
	out, late capsule.Output
}

func newInOrder(ctx capsule.Context) inOrder {
	return inOrder{service: ctx, out: ctx.Output(capsule.Default), late: ctx.Output(lateOutput)}
}

func (o inOrder) refuseLate(v value.Value, reason error) {
	o.service.Reject(reason)
	o.late.Emit(v)
}

func (o inOrder) HandleGap(_ string, gap value.Gap) {
	gap.Inexact = true
	o.out.EmitGap(gap)
}

// emitChange emits what the signal in Handle has changed.
func (o inOrder) emitChange(clock *capsule.Clock, change value.Value) {
	if clock != nil && o.service.HasOwnTime() {
		o.out.EmitAt(change, clock.Stamp(o.service.Time()))
	} else {
		o.out.Emit(change)
	}
}

// forgotten marks the last signal of a key that is dropped while its state is true.
var forgotten = value.Pair("forgotten", value.Bool(true))

// noInputs is the Handle of a capsule that has state but no inputs.
type noInputs struct{}

func (noInputs) Handle(string, value.Value) {}
