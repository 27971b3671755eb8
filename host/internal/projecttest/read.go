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

// test is one run of a service, from its start.
type test struct {
	file, name string
	line       int
	plan       *project.Plan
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
	if !r.IsObject(root, "service", "params", "start", "tests") {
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
		if r.IsObject(entry, "name", "service", "params", "start", "steps") {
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
	t.plan = r.readPlan(entry, file)

	steps := r.Require(entry, "steps")
	if !r.Is(steps, document.List) || t.plan == nil {
		return t
	}
	problemsBefore := len(r.Problems)
	s := stepReader{Report: r.Report, plan: t.plan}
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

// readPlan returns the service that a test runs, with the test's parameters, or nil.
func (r reader) readPlan(entry, file *document.Node) *project.Plan {
	field := cmp.Or(entry.Get("service"), file.Get("service"))
	name, ok := r.Text(field)
	if field == nil {
		name, ok = r.onlyService(file.Absent("service"))
	}
	if !ok {
		return nil
	}
	if _, err := r.project.Plan(name); err != nil {
		r.At(field, "%v", err)
		return nil
	}
	overrides := []*document.Node{file.Get("params"), entry.Get("params")}
	plan, err := r.project.PlanWith(name, overrides, r.Report)
	if err != nil {
		r.At(cmp.Or(overrides[1], overrides[0]), "the service is invalid with these: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
		return nil
	}
	return plan
}

func (r reader) onlyService(at *document.Node) (string, bool) {
	var names []string
	for _, plan := range r.project.Services() {
		names = append(names, plan.Name)
	}
	if len(names) != 1 {
		r.At(at, "is required; the services are: %s", hint.List(names))
		return "", false
	}
	return names[0], true
}
