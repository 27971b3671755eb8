package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func stateChangeType() capsule.Type {
	return capsule.Type{
		Name:        "state_change",
		Category:    "logic",
		Description: "Emits {key, state} the first time, and {key, state, prev_state} when the result of the condition changes.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default, lateOutput},
		Properties: withKey(
			capsule.Condition("condition", "Gives the state."),
			delay("repeat_ms", "Milliseconds between repeats of {key, state}; 0 for none."),
		),
		New: newStateChange,
	}
}

type changeState struct {
	known    bool
	state    bool
	reported time.Time // the first report or the last repeat
}

type stateChange struct {
	*capsule.Keyed[changeState]
	evaluator
	inOrder
	condition *expr.Expr
	interval  time.Duration // of the repeats; 0 for none
	writer    stateWriter
}

func newStateChange(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	condition, err := p.Expression("condition", expr.ResultBool)
	if err != nil {
		return nil, err
	}
	c := &stateChange{evaluator: newEvaluator(ctx), inOrder: newInOrder(ctx), condition: condition, interval: p.Millis("repeat_ms")}
	c.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[changeState]{
		Handle: c.handle, Due: c.due, Fire: c.repeat, Save: c.save, Restore: c.restore, Dropped: c.dropped,
		Late: func(_ *capsule.Key[changeState], v value.Value, reason error) { c.refuseLate(v, reason) },
	})
	return c, err
}

func (c *stateChange) handle(k *capsule.Key[changeState], _ string, v value.Value) {
	s := &k.State
	holds, decided := c.holds(c.condition, v)
	switch {
	case !decided && !s.known:
		c.Forget(k)
	case !decided:
	case !s.known:
		*s = changeState{known: true, state: holds, reported: c.ctx.Now()}
		c.emitChange(k.Clock(), k.Map(value.Pair("state", value.Bool(holds))))
	case holds != s.state:
		s.state = holds
		c.emitChange(k.Clock(), k.Map(value.Pair("prev_state", value.Bool(!holds)), value.Pair("state", value.Bool(holds))))
	}
}

func (c *stateChange) due(s *changeState) time.Time {
	if c.interval == 0 || !s.known {
		return time.Time{}
	}
	return s.reported.Add(c.interval)
}

// repeat keeps the beat, and skips the repeats that were missed. Repeats remind people, so they go by
// the service's clock, and have no time of their own.
func (c *stateChange) repeat(k *capsule.Key[changeState]) {
	s := &k.State
	s.reported = s.reported.Add(c.ctx.Now().Sub(s.reported).Truncate(c.interval))
	c.out.EmitAt(k.Map(value.Pair("state", value.Bool(s.state))), time.Time{})
}

func (c *stateChange) dropped(k *capsule.Key[changeState]) {
	if k.State.state {
		c.out.Emit(k.Map(forgotten, value.Pair("prev_state", value.Bool(true)), value.Pair("state", value.Bool(false))))
	}
}

func (c *stateChange) save(s *changeState) value.Value {
	c.writer.begin()
	return c.writer.end(value.Pair("reported", c.writer.time(s.reported)), value.Pair("state", value.Bool(s.state)))
}

func (c *stateChange) restore(s *changeState, saved value.Value) error {
	r := stateReader{state: saved}
	*s = changeState{known: true, state: r.bool("state"), reported: r.pastTime("reported", c.ctx.Now())}
	return r.err
}
