package projecttest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxSpan is the most virtual time that one test takes.
	maxSpan = 10 * 366 * 24 * time.Hour
	// maxTimes is the most that a step repeats.
	maxTimes = 1_000_000
)

// step is an action, and the line that asks for it.
type step struct {
	line int
	// action is a *wait, a *feed, an expectation of some kind, or what an operator does.
	action interface{ do(*run) error }
}

type wait struct{ span time.Duration }

// feed makes an output emit, or delivers to an input.
type feed struct {
	at     port
	values []value.Value
	// times is how often all the values are fed, and every is the time from one value to the next.
	times int
	every time.Duration
}

// port is a terminal of a node of the test's graph.
type port struct {
	terminal.End
	dir terminal.Dir
}

// verbs are what a step can do, in the order that messages list them.
var verbs = []string{"emit", "send", "wait", "expect", "expect_nothing", "expect_failures", "acknowledge", "shelve"}

// verbKeys are the keys that go with each verb, besides at.
var verbKeys = map[string][]string{
	"emit":            {"value", "values", "times", "every"},
	"send":            {"value", "values", "times", "every"},
	"expect":          {"value", "values", "last", "where", "count", "filled"},
	"expect_failures": {"count", "reason"},
	"acknowledge":     {"key", "note"},
	"shelve":          {"key", "for", "from", "note"},
}

// stepReader reads the steps of one test.
type stepReader struct {
	*document.Report
	cast cast
	// elapsed is the virtual time that the steps so far take.
	elapsed time.Duration
	expects bool
}

func (r *stepReader) read(n *document.Node) []step {
	if !r.Is(n, document.Object) {
		return nil
	}
	verb := r.verbOf(n)
	var steps []step
	if at := n.Get("at"); at != nil {
		steps = append(steps, step{at.Line, r.readAt(at)})
	}
	if verb == nil {
		return steps
	}
	r.IsObject(n, slices.Concat([]string{verb.Key, "at"}, verbKeys[verb.Key])...)
	r.expects = r.expects || strings.HasPrefix(verb.Key, "expect") && len(verb.Items()) > 0
	switch verb.Key {
	case "emit":
		steps = append(steps, step{verb.Line, r.readFeed(verb, terminal.Out)})
	case "send":
		steps = append(steps, step{verb.Line, r.readFeed(verb, terminal.In)})
	case "wait":
		steps = append(steps, step{verb.Line, r.pass(verb, r.duration(verb))})
	case "expect":
		steps = append(steps, step{verb.Line, r.readExpectation(verb)})
	case "expect_nothing":
		for _, name := range verb.Items() {
			steps = append(steps, step{name.Line, &expectation{name: name.Text, at: r.readPort(name, ""), count: new(0)}})
		}
	case "acknowledge":
		steps = append(steps, step{verb.Line, &acknowledgement{r.readChoice(verb)}})
	case "shelve":
		steps = append(steps, step{verb.Line, r.readShelving(verb)})
	default:
		steps = append(steps, step{verb.Line, r.readFailureExpectation(verb)})
	}
	return steps
}

// verbOf returns the entry that says what a step does. A step with only at has none.
func (r *stepReader) verbOf(n *document.Node) *document.Node {
	var verb *document.Node
	for _, child := range n.Children {
		switch {
		case !slices.Contains(verbs, child.Key):
		case verb != nil:
			r.At(child, "a step does one thing, and this one has %s already; begin another with a dash", verb.Key)
			return nil
		default:
			verb = child
		}
	}
	if verb != nil || len(n.Children) == 1 && n.Get("at") != nil {
		return verb
	}
	near := ""
	for _, child := range n.Children {
		near = cmp.Or(near, hint.Near(child.Key, verbs))
	}
	r.At(n, "a step needs one of: %s%s", hint.List(verbs), near)
	return nil
}

func (r *stepReader) duration(n *document.Node) time.Duration {
	v, err := n.Value()
	if err != nil {
		r.Add(err)
		return 0
	}
	duration, err := plan.Duration(v)
	if err != nil {
		r.At(n, "%v", err)
	}
	return duration
}

// pass adds to the test's time.
func (r *stepReader) pass(n *document.Node, span time.Duration) *wait {
	if span > maxSpan-r.elapsed {
		r.At(n, "takes the test past its limit of 10 years")
		return nil
	}
	r.elapsed += span
	return &wait{span}
}

func (r *stepReader) readAt(n *document.Node) *wait {
	problemsBefore := len(r.Problems)
	at := r.duration(n)
	if at < r.elapsed && len(r.Problems) == problemsBefore {
		r.At(n, "is in the past: the steps before it end at %v", r.elapsed)
	}
	return r.pass(n, max(at-r.elapsed, 0))
}

// number returns a whole number from low to high, or low.
func (r *stepReader) number(n *document.Node, low, high int) int {
	if !r.Is(n, document.Number) {
		return low
	}
	v, _ := n.Value() // A number that is no value is out of range too.
	number, isInt := v.AsInt()
	if !isInt || number < int64(low) || number > int64(high) || v.String() != n.Text {
		r.At(n, "must be a whole number from %d to %d", low, high)
		return low
	}
	return int(number)
}

func (r *stepReader) readFeed(verb *document.Node, dir terminal.Dir) *feed {
	n := verb.Parent
	f := &feed{at: r.readPort(verb, dir), times: r.number(n.Get("times"), 1, maxTimes)}
	if n.Get("value") == nil && n.Get("values") == nil {
		r.At(n.Absent("value"), "is required, or else values")
	}
	for _, item := range r.valuesOf(n) {
		v, err := value.ParseSignal(item.JSON())
		if err != nil && item.Kind != document.Null {
			r.At(item, "%v", err)
		}
		f.values = append(f.values, v)
	}
	if every := n.Get("every"); every != nil {
		f.every = r.duration(every)
		pauses := time.Duration(max(f.times*len(f.values)-1, 1))
		if f.every > maxSpan/pauses {
			r.pass(every, maxSpan+1)
		} else if f.times*len(f.values) > 1 {
			r.pass(every, f.every*pauses)
		}
	}
	return f
}

// valuesOf returns a step's value, or its values.
func (r *stepReader) valuesOf(n *document.Node) []*document.Node {
	one, several := n.Get("value"), n.Get("values")
	var items []*document.Node
	switch {
	case one != nil && several != nil:
		r.At(several, "a step has value or values, not both")
	case one != nil:
		items = []*document.Node{one}
	case r.Is(several, document.List):
		items = several.Children
	}
	for _, item := range items {
		r.refuseBlanks(item)
	}
	return items
}

// refuseBlanks finds each value that was left out. Inside a map or a list, null may be written on purpose.
func (r *stepReader) refuseBlanks(n *document.Node) {
	if n.Kind == document.Null {
		_, err := n.Value()
		r.Add(err)
	}
	for _, child := range n.Children {
		if child.Spelling == "" {
			r.refuseBlanks(child)
		}
	}
}

// readInstance reads SERVICE/INSTANCE, or an INSTANCE that only one of the services has.
func (r *stepReader) readInstance(n *document.Node, path string) (member, bool) {
	var found []member
	var paths []string
	for _, m := range r.cast.members() {
		paths = append(paths, m.node)
		if path == m.Name || path == m.plan.Name+"/"+m.Name {
			found = append(found, m)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], true
	case len(found) > 1:
		r.At(n, "several services have an instance %s; write %s or %s", path, found[0].node, found[1].node)
	case len(r.cast) == 1:
		_, err := r.cast[0].Instance(path)
		r.At(n, "%v", err)
	default:
		r.At(n, "no instance %.130q in the test's services; they have: %s", path, document.Choices(path, slices.Values(paths)))
	}
	return member{}, false
}

// cutTerminal takes two names for SERVICE/INSTANCE if there is such an instance, and else for INSTANCE/TERMINAL.
func (r *stepReader) cutTerminal(text string) (path, terminal string, named bool) {
	first, rest, named := strings.Cut(text, "/")
	second, third, hasThird := strings.Cut(rest, "/")
	for _, plan := range r.cast {
		_, missing := plan.Instance(second)
		_, noNamesake := plan.Instance(first)
		if named && plan.Name == first && (hasThird || noNamesake != nil || (missing == nil && len(r.cast) > 1)) {
			return first + "/" + second, third, hasThird
		}
	}
	return first, rest, named
}

// readPort reads [SERVICE/]INSTANCE[/TERMINAL]. With no direction, an output comes before an input.
func (r *stepReader) readPort(n *document.Node, dir terminal.Dir) port {
	text, ok := r.Text(n)
	if !ok {
		return port{}
	}
	path, given, isNamed := r.cutTerminal(text)
	m, ok := r.readInstance(n, path)
	if !ok {
		return port{}
	}
	name, t := m.node, m.Type
	output, input := given, plan.InputNamed(t, given)
	if !isNamed {
		output, _ = plan.DefaultOutput(t)
		input = plan.InputNamed(t, "in")
	}
	// What a test wants of a sink is what reaches it, not what it could not send.
	isSink := !isNamed && dir == "" && (output == t.FailureOutput || output == t.ConnectedOutput) && len(t.Inputs) > 0
	switch {
	case dir != terminal.In && !isSink && slices.Contains(t.Outputs, output):
		return port{terminal.End{Instance: name, Terminal: output}, terminal.Out}
	case dir != terminal.Out && slices.Contains(t.Inputs, input):
		return port{terminal.End{Instance: name, Terminal: input}, terminal.In}
	case m.plan.Waiting && t.New == nil:
		return port{} // Its module is not there to say what it has.
	}
	wanted := map[terminal.Dir]string{"": "terminal", terminal.In: "input", terminal.Out: "output"}[dir]
	if isNamed {
		wanted += " " + given
	} else {
		wanted = "default " + wanted
	}
	r.At(n, "%s (%s) has no %.80s; its inputs are: %s; its outputs are: %s%s", name, t.Name, wanted,
		hint.List(t.Inputs), hint.List(t.Outputs), hint.Near(given, slices.Concat(t.Inputs, t.Outputs)))
	return port{}
}
