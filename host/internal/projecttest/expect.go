package projecttest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// expectation is about all that has come at a terminal since the last one there. What is nil is not asked.
type expectation struct {
	name string // as the file writes it
	at   port

	count  *int
	values []*document.Node
	last   *document.Node
	where  *expr.Expr
	// filled are the instance's templates, for each signal.
	filled []*document.Node
}

func (r *stepReader) readExpectation(verb *document.Node) *expectation {
	n := verb.Parent
	filled := n.Get("filled")
	dir := terminal.Dir("")
	if filled != nil {
		dir = terminal.In
	}
	e := &expectation{name: verb.Text, at: r.readPort(verb, dir), values: r.valuesOf(n), last: n.Get("last"), filled: filled.Items()}
	if count := n.Get("count"); count != nil {
		e.count = new(r.number(count, 0, math.MaxInt32))
	}
	for _, list := range []*document.Node{n.Get("values"), filled} {
		if list != nil && list.Kind == document.List && len(list.Children) == 0 {
			r.At(list, "is empty; to expect no signal, write expect_nothing")
		}
	}
	if e.last != nil {
		r.refuseBlanks(e.last)
	}
	m, found := r.cast.member(e.at.Instance)
	e.where = r.readCondition(n.Get("where"), cmp.Or(m.plan, r.cast[0]))
	if found {
		names := slices.Sorted(maps.Keys(templatesOf(m.Type)))
		for _, item := range e.filled {
			r.IsObject(item, names...)
		}
	}
	return e
}

func (r *stepReader) readCondition(n *document.Node, plan *project.Plan) *expr.Expr {
	text, ok := r.Text(n)
	if !ok {
		return nil
	}
	text, err := plan.Expressions.Bind(text)
	var condition *expr.Expr
	if err == nil {
		condition, err = expr.Compile(text, expr.Options{Result: expr.ResultBool, MaxLength: expr.MaxProjectLength})
	}
	if err != nil {
		r.At(n, "%v", err)
	}
	return condition
}

func (e *expectation) do(r *run) error {
	came := r.recorders[e.at].take()
	expected := e.unmet(r, came)
	if expected == "" {
		return nil
	}
	return &mismatch{fmt.Sprintf("%s: expected %s%s", e.name, expected, e.firstDifference(came)), came}
}

// firstDifference names the field to look at, if as many signals came as there are values.
func (e *expectation) firstDifference(came recording) string {
	if len(e.values) != came.count || len(came.signals) != came.count {
		return ""
	}
	for i, wanted := range e.values {
		path := differingField(wanted, came.signals[i].value)
		if path != nil {
			return fmt.Sprintf("; signal %d differs in %s", i+1, strings.Join(path, "."))
		}
	}
	return ""
}

// differingField returns the path of the first field of a map that is not as wanted, or nil.
func differingField(wanted *document.Node, v value.Value) []string {
	if wanted.Kind != document.Object || v.Kind() != value.KindMap {
		return nil
	}
	for _, field := range wanted.Children {
		if !fieldMatches(field, v) {
			got, _ := v.Field(field.Key)
			return append([]string{field.Key}, differingField(field, got)...)
		}
	}
	return nil
}

func fieldMatches(field *document.Node, v value.Value) bool {
	got, present := v.Field(field.Key)
	if field.Kind == document.Null {
		return !present
	}
	return present && matches(field, got)
}

// unmet says what was expected and did not come, or "".
func (e *expectation) unmet(r *run, came recording) string {
	switch {
	case e.count != nil && *e.count == 0 && came.count > 0:
		return "nothing"
	case e.count != nil && *e.count != came.count:
		return counted(*e.count, "signal")
	case e.values != nil && !matchAll(e.values, came, func(s signal) value.Value { return s.value }):
		return describe(e.values)
	case e.filled != nil && !matchAll(e.filled, came, func(s signal) value.Value { return s.filled }):
		return "the templates filled as " + describe(e.filled)
	case e.last != nil && (came.count == 0 || !matches(e.last, came.last.value)):
		return "the last signal to be " + string(e.last.JSON())
	case e.count == nil && came.count == 0:
		return "a signal"
	case e.where == nil:
		return ""
	case came.count > len(came.signals):
		return fmt.Sprintf("at most %d signals or %d MiB, which is what where can look at", maxRecorded, maxRecordedBytes>>20)
	}
	for _, s := range came.signals {
		holds, err := e.where.Holds(&expr.Env{Input: s.value, Now: func() time.Time { return r.start.Add(s.at) }})
		if err != nil {
			return fmt.Sprintf("%s, but at %v %v", e.where, s.at, err)
		}
		if !holds {
			return fmt.Sprintf("%s, which is false of %.200s", e.where, s.value)
		}
	}
	return ""
}

func describe(wanted []*document.Node) string {
	texts := make([]string, len(wanted))
	for i, n := range wanted {
		texts[i] = string(n.JSON())
	}
	return fmt.Sprintf("%s: %s", counted(len(wanted), "signal"), strings.Join(texts, ", "))
}

func matchAll(wanted []*document.Node, came recording, of func(signal) value.Value) bool {
	return came.count == len(wanted) &&
		slices.EqualFunc(wanted, came.signals, func(n *document.Node, s signal) bool { return matches(n, of(s)) })
}

// matches compares only the fields of a map that are wanted; null wants one to be absent.
func matches(wanted *document.Node, v value.Value) bool {
	switch wanted.Kind {
	case document.Object:
		return v.Kind() == value.KindMap && !slices.ContainsFunc(wanted.Children, func(field *document.Node) bool {
			return !fieldMatches(field, v)
		})
	case document.List:
		return v.Kind() == value.KindList && slices.EqualFunc(wanted.Children, slices.Collect(v.Items()), matches)
	case document.Null:
		number, _ := v.AsNumber()
		return math.IsNaN(number) // That is what a list has in place of null.
	}
	want, err := wanted.Value()
	return err == nil && (want == v || closeTo(want, v))
}

// tolerance is the part by which a double may be off, so that 0.1 + 0.2 is 0.3.
const tolerance = 1e-12

func closeTo(a, b value.Value) bool {
	x, aIsNumber := a.AsNumber()
	y, bIsNumber := b.AsNumber()
	bothInts := a.Kind() == value.KindInt && b.Kind() == value.KindInt
	return aIsNumber && bIsNumber && !bothInts && math.Abs(x-y) <= tolerance*math.Abs(x)
}

// failureExpectation is about the signals that an instance could not use since the last one for it.
type failureExpectation struct {
	instance string
	// count is 0 for any above that, and reason is a part of the last one's.
	count  int
	reason string
}

func (r *stepReader) readFailureExpectation(verb *document.Node) *failureExpectation {
	e := new(failureExpectation)
	name, ok := r.Text(verb)
	if ok {
		m, _ := r.readInstance(verb, name)
		e.instance = m.node
	}
	e.reason, _ = r.Text(verb.Parent.Get("reason"))
	if count := verb.Parent.Get("count"); count != nil {
		e.count = r.number(count, 1, math.MaxInt32)
	}
	return e
}

func (e *failureExpectation) do(r *run) error {
	failures := r.graph.Failures()[e.instance]
	count := int(failures.Count - r.expectedFailures[e.instance])
	switch {
	case count == 0:
		return fmt.Errorf("%s: expected a failure, but it had none", e.instance)
	case e.count > 0 && count != e.count:
		return fmt.Errorf("%s: expected %s", e.instance, counted(e.count, "failure"))
	case !strings.Contains(failures.Reason, e.reason):
		return fmt.Errorf("%s: expected a failure whose reason holds %q", e.instance, e.reason)
	}
	r.expectedFailures[e.instance] = failures.Count
	return nil
}
