package modules_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

var one = []string{capsule.Default}

func (l *lab) declareCapsules() {
	if l.edition != "bare" {
		l.Capsule(l.passType())
	}
	l.Capsule(l.floodType())
	l.Capsule(capsule.Type{Name: "gate", Inputs: one, Outputs: one, New: l.newGate})
	l.Capsule(capsule.Type{Name: "hold", Inputs: one, Outputs: one, New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		return &hold{ctx: ctx}, nil
	}})
	l.Capsule(capsule.Type{Name: "merge", Inputs: []string{"a", "b"}, Outputs: one, New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(input string, v value.Value) {
			ctx.Output(capsule.Default).Emit(value.List(value.String(input), v))
		}), nil
	}})
}

// passType is a relay that takes some strings as orders.
func (l *lab) passType() capsule.Type {
	t := capsule.Type{
		Name: "pass", Category: "test", Inputs: one, Outputs: one,
		Properties: []capsule.Property{capsule.String("mode", "How to behave.").Or(value.String("well"))},
		Check: func(p capsule.Properties) error {
			switch mode := p.String("mode"); {
			case mode == "panic":
				panic("a mistake in Check")
			case mode == "bad" || l.edition == "picky":
				return &capsule.PropertyError{Property: "mode", Err: errors.New("will not do " + l.password)}
			}
			return nil
		},
		New: l.newPass,
	}
	if l.edition == "grown" {
		t.Outputs = []string{capsule.Default, "copy"}
		t.Properties = []capsule.Property{capsule.Int("level", "In place of mode.").Or(value.Int(7))}
	}
	return t
}

func (l *lab) newPass(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	if p.String("mode") == "unbuildable" {
		return nil, errors.New("no parts")
	}
	out, slow := ctx.Output(capsule.Default), p.String("mode") == "slow" && l.edition != "quick"
	return capsule.HandlerFunc(func(_ string, v value.Value) {
		switch order, _ := v.AsString(); order {
		case "panic":
			panic("bad bytes \xff")
		case "fail":
			ctx.Fail(errors.New("gave up " + l.password))
		case "hang":
			time.Sleep(time.Hour)
		case "exit":
			os.Exit(3)
		case "discard":
			ctx.Discard(1)
		case "who":
			out.Emit(value.String(fmt.Sprintf("%s/%s %s", ctx.Service(), ctx.Instance(), value.Map(p))))
		case "large":
			for range 3 {
				out.Emit(value.String(strings.Repeat("x", 2<<20)))
			}
			out.Emit(value.String(strings.Repeat("x", 5<<20)))
			out.Emit(value.Bool(true))
		default:
			// Few long sleeps, since a busy machine stretches each.
			if n, _ := v.AsInt(); slow && n%10 == 0 {
				time.Sleep(5 * time.Millisecond)
			}
			if out.Emit(v); l.edition == "grown" {
				ctx.Output("copy").Emit(v)
			}
		}
	}), nil
}

// floodType emits 0, 1, 2 … as fast as it is allowed to.
func (l *lab) floodType() capsule.Type {
	flooded := l.Counter("flooded_total", "Signals that floods have emitted.")
	return capsule.Type{Name: "flood", Outputs: one, New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		var next int
		var emit func()
		emit = func() {
			ctx.Output(capsule.Default).EmitBatch(value.BatchOf(ints(next, 1000)...))
			next += 1000
			flooded.Add(1000)
			ctx.After(0, emit)
		}
		ctx.After(0, emit)
		return nil, nil
	}}
}

// newGate makes a relay that is busy until /lab/open.
func (l *lab) newGate(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
	ctx.SetBusy(true)
	ctx.Go(func(running context.Context) {
		select {
		case <-l.gateOpened:
			ctx.SetBusy(false)
		case <-running.Done():
		}
	})
	return capsule.HandlerFunc(func(_ string, v value.Value) { ctx.Output(capsule.Default).Emit(v) }), nil
}

// hold keeps its signals until a stop.
type hold struct {
	ctx  capsule.Context
	held value.Batch
}

func (h *hold) Handle(_ string, v value.Value) { h.held.Add(v) }

func (h *hold) Drain() bool {
	h.ctx.Output(capsule.Default).EmitBatch(h.held)
	h.held.Reset()
	return true
}

func (h *hold) Stop() { h.ctx.Log().Info("hold stopped") }

// verdict is what a tally has seen of 0, 1, 2 …
type verdict struct{ Count, Missing, Backwards int64 }

// serveJudge is a module that no test harms. Its capsule, unlike the feed, is never too slow to count.
func serveJudge() {
	m := module.New(module.Info{Name: "judge"})
	figures := map[string]*[3]atomic.Int64{}
	for _, instance := range []string{"tally", "core"} {
		figures[instance] = new([3]atomic.Int64)
		for i, name := range []string{"count", "missing", "backwards"} {
			m.Gauge(instance+"_"+name, "What the instance has seen.", func() float64 { return float64(figures[instance][i].Load()) })
		}
	}
	m.Capsule(capsule.Type{Name: "tally", Inputs: one, New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		seen, next := figures[ctx.Instance()], int64(0)
		return capsule.HandlerFunc(func(_ string, v value.Value) {
			n, _ := v.AsInt()
			if seen[0].Add(1); n > next {
				seen[1].Add(n - next)
			} else if n < next {
				seen[2].Add(1)
			}
			next = n + 1
		}), nil
	}})
	m.Serve()
}
