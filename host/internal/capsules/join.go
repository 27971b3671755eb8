package capsules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func joinType() capsule.Type {
	return capsule.Type{
		Name:         "join",
		Category:     "logic",
		Description:  "At each signal, emits {key, INPUT: value, …} with the latest value of each input, once they all have one.",
		LinkedInputs: true,
		Outputs:      []string{capsule.Default},
		Properties: withKey(
			period("max_age_ms", "An older value no longer counts.").Optional(),
			capsule.Map("defaults", "For each input that it names, the value to use while that input has none.").Optional(),
		),
		CheckInputs: checkJoinInputs,
		New:         newJoin,
	}
}

// fieldOf returns the output's field for an input.
func fieldOf(input string) string {
	if input == capsule.Default {
		return "in"
	}
	return input
}

func checkJoinInputs(p capsule.Properties, inputs []string) error {
	var fields []string
	for _, input := range inputs {
		field := fieldOf(input)
		if slices.Contains(fields, field) {
			return errors.New("an input named in would have the same field as the default input")
		}
		fields = append(fields, field)
	}
	if p.Has(capsule.KeyProperty) && slices.Contains(fields, capsule.KeyProperty) {
		return errors.New("an input cannot be named key, since the output has the key there")
	}
	for name := range p["defaults"].Fields() {
		if !slices.Contains(fields, name) {
			err := fmt.Errorf("%.64q is not one of its inputs: %s%s", name, hint.List(fields), hint.Near(name, fields))
			return &capsule.PropertyError{Property: "defaults", Err: err}
		}
	}
	return nil
}

type joinInput struct {
	name, field string
	timeField   string // of the saved state; no input has a slash in its name
	fallback    value.Value
	hasFallback bool
}

// arrival is an input's latest value. The time is zero if it has had none.
type arrival struct {
	value value.Value
	time  time.Time
}

type joinState struct{ latest []arrival } // in the order of join.inputs

type join struct {
	*capsule.Keyed[joinState]
	ctx    capsule.Context
	out    capsule.Output
	inputs []joinInput // by ascending field
	maxAge time.Duration
	fields []value.Entry // scratch
	writer stateWriter
}

func newJoin(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	err := checkJoinInputs(p, ctx.Inputs())
	if err != nil {
		return nil, err
	}
	j := &join{ctx: ctx, out: ctx.Output(capsule.Default), maxAge: p.Millis("max_age_ms")}
	for _, name := range ctx.Inputs() {
		input := joinInput{name: name, field: fieldOf(name), timeField: fieldOf(name) + "/time"}
		input.fallback, input.hasFallback = p["defaults"].Field(input.field)
		j.inputs = append(j.inputs, input)
	}
	slices.SortFunc(j.inputs, func(a, b joinInput) int { return strings.Compare(a.field, b.field) })
	j.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[joinState]{Handle: j.handle, Save: j.save, Restore: j.restore})
	return j, err
}

func (j *join) handle(k *capsule.Key[joinState], name string, v value.Value) {
	if !v.CanNest() {
		j.ctx.Reject(errTooDeep)
		return
	}
	if k.State.latest == nil {
		k.State.latest = make([]arrival, len(j.inputs))
	}
	latest, now := k.State.latest, j.ctx.Now()
	place := slices.IndexFunc(j.inputs, func(input joinInput) bool { return input.name == name })
	latest[place] = arrival{v, now}

	j.fields = j.fields[:0]
	for i, input := range j.inputs {
		switch {
		case j.isFresh(latest[i], now):
			j.fields = append(j.fields, value.Pair(input.field, latest[i].value))
		case input.hasFallback:
			j.fields = append(j.fields, value.Pair(input.field, input.fallback))
		default:
			return
		}
	}
	j.out.Emit(k.Map(j.fields...))
}

func (j *join) isFresh(a arrival, now time.Time) bool {
	return !a.time.IsZero() && (j.maxAge == 0 || now.Sub(a.time) <= j.maxAge)
}

func (j *join) save(s *joinState) value.Value {
	j.writer.begin()
	j.fields = j.fields[:0]
	for i, a := range s.latest {
		if !a.time.IsZero() {
			j.fields = append(j.fields, value.Pair(j.inputs[i].field, a.value), value.Pair(j.inputs[i].timeField, j.writer.time(a.time)))
		}
	}
	return j.writer.end(j.fields...)
}

func (j *join) restore(s *joinState, saved value.Value) error {
	r := stateReader{state: saved}
	s.latest = make([]arrival, len(j.inputs))
	for i, input := range j.inputs {
		if r.has(input.field) {
			s.latest[i] = arrival{r.value(input.field), r.pastTime(input.timeField, j.ctx.Now())}
		}
	}
	return r.err
}
