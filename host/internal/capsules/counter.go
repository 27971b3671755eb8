package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func counterType() capsule.Type {
	return capsule.Type{
		Name:        "counter",
		Category:    "measure",
		Description: "Each interval, emits how many signals arrived in it, 0 included. With a key, it emits {key, count} for each.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties:  withKey(period("report_interval_ms", "Milliseconds between reports.").Or(value.Int(1000))),
		New:         newCounter,
	}
}

type counterState struct {
	count int64
	end   time.Time // of the interval being counted
}

type counter struct {
	*capsule.Keyed[counterState]
	out    capsule.Output
	grid   *grid
	end    sharedTime
	writer stateWriter
}

func newCounter(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	c := &counter{out: ctx.Output(capsule.Default), grid: newGrid(p.Millis("report_interval_ms"), ctx.Now)}
	var err error
	c.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[counterState]{
		Handle: c.handle, Fire: c.report, Save: c.save, Restore: c.restore, Shared: c.grid, Prompt: true,
		Due: func(s *counterState) time.Time { return s.end },
	})
	if err != nil {
		return nil, err
	}
	c.begin()
	return c, nil
}

// begin has a counter without a key report from now on, also if nothing comes.
func (c *counter) begin() {
	if c.HasKey() || c.Len() > 0 {
		return
	}
	only, _ := c.Get(value.Value{}) // Without a key there is no error.
	only.State.end = c.grid.present().end
	c.Changed(only)
}

func (c *counter) Drop(key string) bool {
	defer c.begin()
	return c.Keyed.Drop(key)
}

func (c *counter) DropAll() {
	c.Keyed.DropAll()
	c.begin()
}

func (c *counter) handle(k *capsule.Key[counterState], _ string, _ value.Value) {
	if k.State.end.IsZero() {
		k.State.end = c.grid.present().end
	}
	k.State.count++
}

func (c *counter) report(k *capsule.Key[counterState]) {
	count := value.Int(k.State.count)
	k.State = counterState{end: c.grid.present().end}
	if c.HasKey() {
		c.out.Emit(k.Map(value.Pair("count", count)))
	} else {
		c.out.Emit(count)
	}
}

func (c *counter) Flush() {
	for k := range c.All() {
		if k.State.count > 0 {
			c.report(k)
			c.Changed(k)
		}
	}
}

func (c *counter) save(s *counterState) value.Value {
	c.writer.begin()
	return c.writer.end(value.Pair("count", value.Int(s.count)), value.Pair("end", c.end.saved(s.end)))
}

func (c *counter) restore(s *counterState, saved value.Value) error {
	r := stateReader{state: saved}
	s.count = r.int("count")
	s.end, _ = c.grid.adopt(r.time("end"))
	if s.count == 0 {
		s.end = c.grid.present().end // A 0 for time when nothing could arrive would be wrong.
	}
	return r.err
}
