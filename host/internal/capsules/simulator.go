package capsules

import (
	"errors"
	"fmt"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// simulatorSlice is how many values are emitted before the receivers get their turn.
const simulatorSlice = 1024

func simulatorType() capsule.Type {
	return capsule.Type{
		Name:        "simulator",
		Category:    "source",
		Description: "Emits successive ints from start to end, then starts again.",
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.Int("start", "The first value.").Or(value.Int(0)),
			capsule.Int("end", "The last value. Past it, the next is start."),
			capsule.Int("step", "What is added each time; negative to count down.").Or(value.Int(1)),
			period("interval_ms", "Milliseconds between ticks."),
			capsule.Int("count", "How many values each tick emits.").Between(value.Int(1), value.Int(1e9)).Or(value.Int(1)),
		},
		Check: checkSimulator,
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			s := &simulator{
				ctx: ctx, out: ctx.Output(capsule.Default),
				start: p.Int("start"), end: p.Int("end"), step: p.Int("step"), count: p.Int("count"),
				next: p.Int("start"),
			}
			ctx.Every(p.Millis("interval_ms"), s.tick)
			return s, nil
		},
	}
}

func checkSimulator(p capsule.Properties) error {
	start, end, step := p.Int("start"), p.Int("end"), p.Int("step")
	switch {
	case step == 0:
		return &capsule.PropertyError{Property: "step", Err: errors.New("must not be 0")}
	case start != end && (start < end) != (step > 0):
		return &capsule.PropertyError{Property: "end", Err: fmt.Errorf("a step of %d leads from start %d away from end %d", step, start, end)}
	default:
		return nil
	}
}

type simulator struct {
	noInputs
	ctx                     capsule.Context
	out                     capsule.Output
	start, end, step, count int64

	next  int64
	left  int64 // values of the current tick that are still to be emitted
	batch value.Batch
}

func (s *simulator) tick() {
	if s.left == 0 {
		s.left = s.count
		s.emitSlice()
	}
}

func (s *simulator) emitSlice() {
	size := min(s.left, simulatorSlice)
	s.batch.Reset()
	for range size {
		s.batch.Add(value.Int(s.next))
		s.advance()
	}
	s.out.EmitBatch(s.batch)
	s.left -= size
	if s.left > 0 {
		s.ctx.After(0, s.emitSlice)
	}
}

func (s *simulator) State() value.Value { return value.MapOf(value.Pair("next", value.Int(s.next))) }

// Restore goes on from the saved value, unless the range has been changed and no longer holds it.
func (s *simulator) Restore(saved value.Value) error {
	r := stateReader{state: saved}
	next := r.int("next")
	if min(s.start, s.end) <= next && next <= max(s.start, s.end) {
		s.next = next
	}
	return r.err
}

// advance measures distances unsigned, where even the widest range of ints fits.
func (s *simulator) advance() {
	left, stride := uint64(s.end-s.next), uint64(s.step)
	if s.step < 0 {
		left, stride = -left, -stride
	}
	if left < stride {
		s.next = s.start
	} else {
		s.next += s.step
	}
}
