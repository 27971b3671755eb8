package projecttest

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/base/hint"
)

// defaultStart is on a whole hour, so that aligned windows begin with the test.
var defaultStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// test is one run of some services, from their start.
type test struct {
	file, name string
	line       int
	cast       cast
	start      time.Time
	steps      []step
}

// reader reads one file of tests.
type reader struct {
	*document.Report
	project *project.Loaded
}

func (r reader) readFile(root *document.Node) []*test {
	if root != nil && root.Kind == document.Null {
		r.Add(errors.New("is empty; a file of tests has at least the key tests"))
		return nil
	}
	if !r.IsObject(root, "service", "services", "params", "start", "tests") {
		return nil
	}
	list := r.Require(root, "tests")
	if !r.Is(list, document.List) {
		return nil
	}
	if len(list.Children) == 0 {
		r.At(list, "is empty")
	}
	var tests []*test
	for _, entry := range list.Children {
		if r.IsObject(entry, "name", "service", "services", "params", "start", "steps") {
			tests = append(tests, r.readTest(entry, root))
		}
	}
	r.Problems = withoutRepeats(r.Problems)
	return tests
}

// withoutRepeats lists once a problem of what the file says for all of its tests.
func withoutRepeats(problems []*document.Problem) []*document.Problem {
	var distinct []*document.Problem
	for _, p := range problems {
		if !slices.ContainsFunc(distinct, func(other *document.Problem) bool { return *other == *p }) {
			distinct = append(distinct, p)
		}
	}
	return distinct
}

// readTest takes from the file what the entry does not say.
func (r reader) readTest(entry, file *document.Node) *test {
	t := &test{file: r.File, line: entry.Line}
	name, _ := r.Text(r.Require(entry, "name"))
	t.name = strings.Join(strings.Fields(name), " ")
	t.start = r.readStart(cmp.Or(entry.Get("start"), file.Get("start")))
	t.cast = r.readCast(entry, file)

	steps := r.Require(entry, "steps")
	if !r.Is(steps, document.List) || t.cast == nil {
		return t
	}
	problemsBefore := len(r.Problems)
	s := stepReader{Report: r.Report, cast: t.cast}
	for _, n := range steps.Children {
		t.steps = append(t.steps, s.read(n)...)
	}
	if !s.expects && len(r.Problems) == problemsBefore {
		r.At(steps, "expects nothing, so it proves nothing; add a step with expect or expect_nothing")
	}
	return t
}

func (r reader) readStart(n *document.Node) time.Time {
	text, ok := r.Text(n)
	if !ok {
		return defaultStart
	}
	start, err := time.Parse(time.RFC3339, text)
	if err != nil || start.Year() < 1970 || start.Year() > 2100 {
		r.At(n, "%.64q is no time such as 2026-01-01T06:00:00Z, from 1970 to 2100", text)
	}
	return start
}

// readCast returns the services that a test runs, with the test's parameters, or nil.
func (r reader) readCast(entry, file *document.Node) cast {
	stored := r.readServices(entry, file)
	var plans cast
	for _, plan := range stored {
		overrides := []*document.Node{paramsFor(plan, stored, file.Get("params")), paramsFor(plan, stored, entry.Get("params"))}
		overridden, err := r.project.PlanWith(plan.Name, overrides, r.Report)
		if err != nil {
			r.At(cmp.Or(overrides[1], overrides[0]), "the service is invalid with these: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
			return nil
		}
		plans = append(plans, overridden)
	}
	return plans
}

// paramsFor leaves out the parameters that only other services of the test have.
func paramsFor(plan *project.Plan, all cast, params *document.Node) *document.Node {
	if params == nil {
		return nil
	}
	own := *params
	own.Children = slices.DeleteFunc(slices.Clone(params.Children), func(entry *document.Node) bool {
		has := func(p *project.Plan) bool { return p.Params.HasKeyOf(entry.Key) }
		return !has(plan) && slices.ContainsFunc(all, has)
	})
	return &own
}

// readServices returns none if one is wrong.
func (r reader) readServices(entry, file *document.Node) (plans cast) {
	if entry.Get("service") == nil && entry.Get("services") == nil {
		entry = file
	}
	one, several := entry.Get("service"), entry.Get("services")
	fields := cmp.Or(one, several).Items()
	switch {
	case one == nil && several == nil:
		return r.onlyService(file.Absent("service"))
	case one != nil && several != nil:
		r.At(several, "a test has service or services, not both")
		return nil
	case one != nil:
		fields = []*document.Node{one}
	case len(fields) == 0:
		r.At(several, "is empty")
	}
	for _, field := range fields {
		name, ok := r.Text(field)
		if !ok {
			return nil
		}
		plan, err := r.project.Plan(name)
		if err != nil {
			r.At(field, "%v", err)
			return nil
		}
		if !slices.Contains(plans, plan) {
			plans = append(plans, plan)
		}
	}
	return plans
}

func (r reader) onlyService(at *document.Node) cast {
	var names []string
	for _, plan := range r.project.Services() {
		names = append(names, plan.Name)
	}
	if len(names) != 1 {
		r.At(at, "is required; the services are: %s", hint.List(names))
		return nil
	}
	return r.project.Services()
}
