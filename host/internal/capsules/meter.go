package capsules

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func meterType() capsule.Type {
	return capsule.Type{
		Name:        "meter",
		Category:    "measure",
		Description: "Turns a cumulative count into use, and emits {key, delta, total}. Glitches and resets are failures, and book nothing.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default, lateOutput},
		Properties: withKey(
			capsule.Expression("value", "Gives the count.").Giving("number").Or(value.String("input")),
			capsule.Double("wrap", "Where the count rolls over to 0, such as 65536. It needs max_step.").Optional(),
			capsule.Double("max_step", "The most that the count rises from one signal to the next.").Optional(),
		),
		Check: checkMeter,
		New:   newMeter,
	}
}

func checkMeter(p capsule.Properties) error {
	for _, name := range []string{"wrap", "max_step"} {
		if limit := p.Double(name); p.Has(name) && (!isFinite(limit) || limit <= 0) {
			return &capsule.PropertyError{Property: name, Err: errors.New("must be a number above 0")}
		}
	}
	switch {
	case !p.Has("wrap"):
		return nil
	case !p.Has("max_step"):
		return &capsule.PropertyError{Property: "max_step", Err: errors.New("is required with wrap, to tell a rollover from a reset")}
	case p.Double("max_step") >= p.Double("wrap"):
		return &capsule.PropertyError{Property: "max_step", Err: errors.New("must be less than wrap")}
	}
	return nil
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

type meterState struct {
	total value.Value
	last  value.Value // the last good count
	doubt *doubtfulCount
	known bool // it has a last count
}

// doubtfulCount is one that fell, or rose too far. The next one tells what it was.
type doubtfulCount struct {
	count value.Value
	at    time.Time // its own time, if it has one
}

type meterKey = capsule.Key[meterState]

type meter struct {
	*capsule.Keyed[meterState]
	evaluator
	inOrder
	count   *expr.Expr
	wrap    value.Value // 0 for none
	maxStep float64
	writer  stateWriter
}

func newMeter(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	count, err := p.Expression("value", expr.ResultNumber)
	if err != nil {
		return nil, err
	}
	m := &meter{evaluator: newEvaluator(ctx), inOrder: newInOrder(ctx), count: count, maxStep: math.Inf(1)}
	if p.Has("max_step") {
		m.maxStep = p.Double("max_step")
	}
	wrap := p.Double("wrap")
	m.wrap = value.Double(wrap)
	if wrap == math.Trunc(wrap) && wrap < math.MaxInt64 { // Counts that are ints stay so.
		m.wrap = value.Int(int64(wrap))
	}
	m.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[meterState]{
		Handle: m.handle, Save: m.save, Restore: m.restore,
		Late: func(_ *meterKey, v value.Value, reason error) { m.refuseLate(v, reason) },
	})
	return m, err
}

var errCountNotFinite = errors.New("the count is not a finite number")

func (m *meter) handle(k *meterKey, _ string, v value.Value) {
	s := &k.State
	count, decided := m.value(m.count, v)
	if !isFinite(float(count)) {
		m.reject(errCountNotFinite)
		decided = false
	}
	if !decided {
		if *s == (meterState{}) {
			m.Forget(k)
		}
		return
	}
	if !s.known {
		s.known, s.last = true, count
	}
	if s.doubt != nil {
		m.settle(k, count)
	}
	step := minus(count, s.last)
	if m.isPlausible(step) {
		m.out.Emit(m.book(k, count, step))
		return
	}
	s.doubt = &doubtfulCount{count: count}
	if m.ctx.HasOwnTime() {
		s.doubt.at = m.ctx.Time()
	}
}

func (m *meter) isPlausible(step value.Value) bool {
	return float(step) >= 0 && float(step) <= m.maxStep
}

// settle decides, by the next count, what the doubtful one was.
func (m *meter) settle(k *meterKey, next value.Value) {
	s := &k.State
	doubt := *s.doubt
	s.doubt = nil
	step := minus(doubt.count, s.last)
	fell := float(step) < 0
	isBack := float(minus(next, s.last)) >= 0
	if !fell {
		isBack = float(minus(next, doubt.count)) < 0
	}
	switch {
	case isBack:
		m.reject(fmt.Errorf("%s went from %s to %s and then to %s, which is taken for a glitch", m.whose(k), s.last, doubt.count, next))
	case !fell:
		m.out.EmitAt(m.book(k, doubt.count, step), doubt.at)
	case m.isPlausible(plus(step, m.wrap)):
		m.out.EmitAt(m.book(k, doubt.count, plus(step, m.wrap)), doubt.at)
	default:
		m.reject(fmt.Errorf("%s fell from %s to %s, which is taken for a reset", m.whose(k), s.last, doubt.count))
		s.last = doubt.count
	}
}

func (m *meter) whose(k *meterKey) string {
	if !m.HasKey() {
		return "the count"
	}
	return fmt.Sprintf("the count of the key %.64q", k.Text())
}

func (m *meter) book(k *meterKey, count, delta value.Value) value.Value {
	s := &k.State
	s.last, s.total = count, plus(s.total, delta)
	return k.Map(value.Pair("delta", delta), value.Pair("total", s.total))
}

func float(number value.Value) float64 {
	f, _ := number.AsNumber()
	return f
}

// plus and minus give an int if both numbers are, and it fits.
func plus(a, b value.Value) value.Value {
	return exactly(a, b, float(a)+float(b), func(x, y int64) int64 { return x + y })
}

func minus(a, b value.Value) value.Value {
	return exactly(a, b, float(a)-float(b), func(x, y int64) int64 { return x - y })
}

func exactly(a, b value.Value, roughly float64, operation func(x, y int64) int64) value.Value {
	x, aIsInt := a.AsInt()
	y, bIsInt := b.AsInt()
	if aIsInt && bIsInt && math.Abs(roughly) < 1<<62 {
		return value.Int(operation(x, y))
	}
	return value.Double(roughly)
}

func (m *meter) save(s *meterState) value.Value {
	m.writer.begin()
	fields := make([]value.Entry, 0, 4)
	if s.doubt != nil {
		fields = append(fields, value.Pair("doubtful", s.doubt.count))
	}
	if s.doubt != nil && !s.doubt.at.IsZero() {
		fields = append(fields, value.Pair("doubtful_at", m.writer.time(s.doubt.at)))
	}
	if s.known {
		fields = append(fields, value.Pair("last", s.last))
	}
	return m.writer.end(append(fields, value.Pair("total", s.total))...)
}

// restore needs only the total, so that an operator can preset that and leave the rest.
func (m *meter) restore(s *meterState, saved value.Value) error {
	r := stateReader{state: saved}
	s.total = r.numeric("total")
	if !r.has("last") {
		return r.err
	}
	s.known, s.last, s.doubt = true, r.numeric("last"), nil
	if r.has("doubtful") {
		s.doubt = &doubtfulCount{count: r.numeric("doubtful")}
	}
	if s.doubt != nil && r.has("doubtful_at") {
		s.doubt.at = r.time("doubtful_at")
	}
	return r.err
}
