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
		Outputs:      []string{capsule.Default, lateOutput},
		Properties: withKey(
			period("max_age_ms", "An older value no longer counts.").Optional(),
			capsule.Map("defaults", "For each input that it names, the value to use while that input has none.").Optional(),
			capsule.Any("on", "The input, or list of inputs, whose signals make it emit. Without it, all do.").Optional(),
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
	noInput := func(property, name string) error {
		err := fmt.Errorf("%.64q is not one of its inputs: %s%s", name, hint.List(fields), hint.Near(name, fields))
		return &capsule.PropertyError{Property: property, Err: err}
	}
	for name := range p["defaults"].Fields() {
		if !slices.Contains(fields, name) {
			return noInput("defaults", name)
		}
	}
	for _, name := range triggers(p) {
		if !slices.Contains(fields, name) {
			return noInput("on", name)
		}
	}
	if p.Has("on") && len(triggers(p)) == 0 {
		return &capsule.PropertyError{Property: "on", Err: errors.New("names no input, so nothing would be emitted")}
	}
	return nil
}

func triggers(p capsule.Properties) (names []string) {
	on, isSet := p["on"]
	if isSet && on.Kind() != value.KindList {
		on = value.List(on)
	}
	for item := range on.Items() {
		name, isText := item.AsString()
		if !isText {
			name = item.String()
		}
		names = append(names, name)
	}
	return names
}

// joinPatience is how long a key may lack an input before that is a failure.
const joinPatience = time.Minute

type joinInput struct {
	name, field string
	// Fields of the saved state; no input has a slash in its name.
	timeField, clockField string
	fallback              value.Value
	hasFallback           bool
	triggers              bool
}

// arrival is an input's latest value. The time is zero if it has had none.
type arrival struct {
	value value.Value
	time  time.Time      // by the key's clock
	clock *capsule.Clock // of this input alone, since one may lag behind another
}

type joinState struct {
	latest []arrival // in the order of join.inputs
	// lacking is since when signals have been held back for lack of an input; zero if none are.
	lacking  time.Time
	reported bool
}

type join struct {
	*capsule.Keyed[joinState]
	inOrder
	ctx    capsule.Context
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
	j := &join{ctx: ctx, inOrder: newInOrder(ctx), maxAge: p.Millis("max_age_ms")}
	for _, name := range ctx.Inputs() {
		field := fieldOf(name)
		input := joinInput{name: name, field: field, timeField: field + "/time", clockField: field + "/clock"}
		input.fallback, input.hasFallback = p["defaults"].Field(field)
		input.triggers = !p.Has("on") || slices.Contains(triggers(p), field)
		j.inputs = append(j.inputs, input)
	}
	slices.SortFunc(j.inputs, func(a, b joinInput) int { return strings.Compare(a.field, b.field) })
	j.Keyed, err = capsule.NewKeyed(ctx, p, capsule.PerKey[joinState]{
		Handle: j.handle, Due: j.due, Fire: j.reportLack, Save: j.save, Restore: j.restore,
	})
	return j, err
}

func (j *join) handle(k *capsule.Key[joinState], name string, v value.Value) {
	if !v.CanNest() {
		j.ctx.Reject(errTooDeep)
		return
	}
	s := &k.State
	if s.latest == nil {
		s.latest = make([]arrival, len(j.inputs))
	}
	place := slices.IndexFunc(j.inputs, func(input joinInput) bool { return input.name == name })
	now, late := j.timeOf(s, &s.latest[place])
	if late != nil {
		j.refuseLate(v, late)
		return
	}
	s.latest[place].value, s.latest[place].time = v, now

	_, complete := j.gather(s, now)
	if complete {
		s.lacking, s.reported = time.Time{}, false
	}
	switch {
	case !j.inputs[place].triggers:
	case complete:
		j.out.Emit(k.Map(j.fields...))
	case s.reported:
		j.rejectLack(k, now)
	case s.lacking.IsZero():
		s.lacking = j.ctx.Now()
	}
}

// timeOf returns the time of the signal that has come to an input.
func (j *join) timeOf(s *joinState, input *arrival) (at time.Time, late error) {
	if !j.ctx.HasOwnTime() {
		return s.clock().Read(j.ctx.Now()), nil
	}
	if input.clock == nil {
		input.clock = new(capsule.Clock)
	}
	_, late = input.clock.Advance(j.ctx.Time(), j.ctx.Now())
	return j.ctx.Time(), late
}

// clock returns the key's: that of the input with the newest signal, or nil.
func (s *joinState) clock() (newest *capsule.Clock) {
	for _, a := range s.latest {
		if a.clock.Newest().After(newest.Newest()) {
			newest = a.clock
		}
	}
	return newest
}

// gather puts the output's fields in j.fields, or returns an input that has no value.
func (j *join) gather(s *joinState, now time.Time) (lacking string, complete bool) {
	j.fields = j.fields[:0]
	for i, input := range j.inputs {
		switch {
		case j.isFresh(s.latest[i], now):
			j.fields = append(j.fields, value.Pair(input.field, s.latest[i].value))
		case input.hasFallback:
			j.fields = append(j.fields, value.Pair(input.field, input.fallback))
		default:
			return input.field, false
		}
	}
	return "", true
}

func (j *join) isFresh(a arrival, now time.Time) bool {
	return !a.time.IsZero() && (j.maxAge == 0 || now.Sub(a.time) <= j.maxAge)
}

func (j *join) due(s *joinState) time.Time {
	if s.lacking.IsZero() || s.reported {
		return time.Time{}
	}
	return s.lacking.Add(joinPatience)
}

// reportLack looks at the time of the newest value: by now that too may be past max_age_ms.
func (j *join) reportLack(k *capsule.Key[joinState]) {
	newest := slices.MaxFunc(k.State.latest, func(a, b arrival) int { return a.time.Compare(b.time) })
	k.State.reported = true
	j.rejectLack(k, newest.time)
}

func (j *join) rejectLack(k *capsule.Key[joinState], now time.Time) {
	input, complete := j.gather(&k.State, now)
	if !complete { // An apply may have given the input a default.
		j.ctx.Reject(lackingInput{k.Text(), input, j.HasKey()})
	}
}

type lackingInput struct {
	key, input string
	hasKey     bool
}

func (e lackingInput) Error() string {
	who := "it"
	if e.hasKey {
		who = fmt.Sprintf("the key %.64q", e.key)
	}
	return fmt.Sprintf("%s has had no value at the input %s for a minute, so nothing is emitted; send one, or set defaults", who, e.input)
}

const lackingField = "/lacking_since"

func (j *join) save(s *joinState) value.Value {
	j.writer.begin()
	j.fields = j.fields[:0]
	if !s.lacking.IsZero() {
		j.fields = append(j.fields, value.Pair(lackingField, j.writer.time(s.lacking)))
	}
	for i, a := range s.latest {
		if a.time.IsZero() {
			continue
		}
		input := &j.inputs[i]
		j.fields = append(j.fields, value.Pair(input.field, a.value))
		if a.clock != nil {
			j.fields = append(j.fields, value.Pair(input.clockField, a.clock.Save()))
		}
		j.fields = append(j.fields, value.Pair(input.timeField, j.writer.time(a.time)))
	}
	return j.writer.end(j.fields...)
}

func (j *join) restore(s *joinState, saved value.Value) error {
	r, now := stateReader{state: saved}, j.ctx.Now()
	if saved.Kind() != value.KindMap {
		return errors.New("it is not a map")
	}
	*s = joinState{latest: make([]arrival, len(j.inputs))}
	for i, input := range j.inputs {
		switch {
		case r.has(input.clockField):
			clock, err := capsule.RestoreClock(r.field(input.clockField), now)
			if err != nil {
				return err
			}
			s.latest[i] = arrival{r.value(input.field), r.time(input.timeField), clock}
		case r.has(input.field):
			s.latest[i] = arrival{value: r.value(input.field), time: r.pastTime(input.timeField, now)}
		}
	}
	if r.has(lackingField) {
		s.lacking = r.pastTime(lackingField, now)
	}
	return r.err
}
