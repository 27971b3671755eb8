package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	maxPoints = 10_000
	// deadAfter is the number of silent polls in a row that take a unit out of the rounds.
	deadAfter = 2
	// restTimeouts is the pause, in time-outs, after a vain try at a dead unit. So all of an instance's
	// dead units together take at most a fifth of the link's time.
	restTimeouts = 4
)

func (all *devices) inType() capsule.Type {
	return capsule.Type{
		Name:            "modbus_in",
		Category:        "source",
		Description:     "Reads the points of each unit at its start and then each interval, and emits them as one map, with the unit as key.",
		Outputs:         []string{capsule.Default, field.ErrorOutput, field.ConnectedOutput},
		FailureOutput:   field.ErrorOutput,
		ConnectedOutput: field.ConnectedOutput,
		Properties: []capsule.Property{
			deviceProperty(),
			capsule.Any("unit", "A unit's id, or a list of those that have these points.").Or(value.Int(1)),
			capsule.Int("interval_ms", "From one round's start to the next.").Between(value.Int(1), value.Int(dayMillis)).Or(value.Int(1000)),
			capsule.Map("points", "Each point, by the name of its field."),
		},
		Check: func(p capsule.Properties) error {
			_, err := all.newPoller(p)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			in, err := all.newPoller(p)
			if err != nil {
				return nil, err
			}
			in.ctx, in.out, in.outputs = ctx, ctx.Output(capsule.Default), field.NewOutputs(ctx)
			ctx.Go(in.run)
			return nil, nil
		},
	}
}

// poller is an instance of modbus_in. Its goroutine owns it, and lends it to the service's in ctx.Do.
type poller struct {
	ctx      capsule.Context
	out      capsule.Output
	outputs  *field.Outputs
	device   *device
	interval time.Duration

	units []*unit
	// dead are the units that are out of the rounds, in the order of their next tries.
	dead      []*unit
	restUntil time.Time
	// round counts the intervals since the start.
	round   int64
	reading reading
}

func (all devices) newPoller(p capsule.Properties) (*poller, error) {
	d, err := all.named(p)
	if err != nil {
		return nil, err
	}
	points, err := parsePoints(p["points"])
	if err != nil {
		return nil, err
	}
	ids, err := parseUnits(p["unit"], d)
	if err != nil {
		return nil, err
	}
	in := &poller{device: d, interval: p.Millis("interval_ms")}
	blocks := planBlocks(points)
	for _, id := range ids {
		in.units = append(in.units, &unit{id: id, device: d, planned: blocks})
	}
	return in, nil
}

func parsePoints(v value.Value) ([]namedPoint, error) {
	if v.Len() == 0 || v.Len() > maxPoints {
		return nil, &capsule.PropertyError{Property: "points", Err: fmt.Errorf("must have from 1 to %d points, not %d", maxPoints, v.Len())}
	}
	var points []namedPoint
	for name, given := range v.Fields() {
		p, err := parsePoint(given)
		if name == "key" {
			err = errors.New("the field key holds the unit; give the point another name")
		}
		if err != nil {
			return nil, &capsule.PropertyError{Property: "points." + name, Err: err}
		}
		points = append(points, namedPoint{name, p})
	}
	return points, nil
}

func parseUnits(v value.Value, d *device) ([]byte, error) {
	given := slices.Collect(v.Items())
	if len(given) == 0 {
		given = []value.Value{v}
	}
	var ids []byte
	for _, item := range given {
		id, err := parseUnit(item, d)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ids, id) {
			return nil, &capsule.PropertyError{Property: "unit", Err: fmt.Errorf("%d is there twice", id)}
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (in *poller) run(life context.Context) {
	start := time.Now()
	ticks := time.Tick(in.interval)
	for {
		answered, err := in.pollAll(life)
		if life.Err() != nil {
			return
		}
		if err != nil || !answered {
			in.ctx.Do(func() { in.reportOutage(err) })
		}
		select {
		case tick := <-ticks:
			in.round = int64((tick.Sub(start) + in.interval/2) / in.interval)
		case <-life.Done():
			return
		}
	}
}

// pollAll makes one round: the live units, and then the dead ones until one is still silent. Its error
// is one that no unit is to blame for.
func (in *poller) pollAll(life context.Context) (answered bool, err error) {
	for _, u := range in.units {
		if u.silences >= deadAfter {
			continue
		}
		if err := in.poll(life, u); err != nil {
			return false, err
		}
		answered = answered || u.silences == 0
		if u.silences == deadAfter {
			in.dead = append(in.dead, u)
			in.rest()
		}
	}
	for len(in.dead) > 0 && time.Now().After(in.restUntil) {
		u := in.dead[0]
		if err := in.poll(life, u); err != nil {
			return false, err
		}
		in.dead = in.dead[1:]
		answered = answered || u.silences == 0
		if u.silences > 0 {
			in.dead = append(in.dead, u)
			in.rest()
		}
	}
	return answered, nil
}

func (in *poller) rest() {
	in.restUntil = time.Now().Add(restTimeouts * in.device.transport.answerTimeout())
}

func (in *poller) poll(life context.Context, u *unit) error {
	r := &in.reading
	u.poll(life, r)
	switch {
	case life.Err() != nil:
		return life.Err()
	case errors.Is(r.err, errNoLink):
		return r.err
	case r.answered:
		u.silences = 0
	default:
		u.silences++
	}
	in.ctx.Do(func() { in.emit(u, r) })
	return nil
}

func (in *poller) emit(u *unit, r *reading) {
	key := value.Pair("key", value.Int(int64(u.id)))
	if r.answered {
		in.outputs.SetConnected(true)
	}
	for _, p := range r.bad {
		in.outputs.Fail(fmt.Sprintf("unit %d, %s", u.id, p.name), p.reason, key, value.Pair("point", value.String(p.name)))
	}
	if r.err != nil {
		in.outputs.Fail(fmt.Sprintf("unit %d", u.id), r.err, key)
	}
	if len(r.fields) == 0 {
		return
	}
	if missed := in.round - u.nextRound; missed > 0 {
		in.out.EmitGap(value.Gap{Count: uint64(missed), Inexact: true})
	}
	u.nextRound = in.round + 1
	r.fields = append(r.fields, key)
	in.out.Emit(value.MapOf(r.fields...))
}

func (in *poller) reportOutage(cause error) {
	in.outputs.SetConnected(false)
	if cause != nil {
		in.outputs.Fail(in.device.name, cause)
	}
}
