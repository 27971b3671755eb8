package project

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/hint"
)

// maxProblems is how many of one file's problems are listed.
const maxProblems = 100

// problem is one thing that is wrong in one file.
type problem struct {
	file, field string
	err         error
}

func (p *problem) Error() string {
	parts := slices.DeleteFunc([]string{p.file, p.field, p.err.Error()}, func(part string) bool { return part == "" })
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(strings.Join(parts, ": "))
}

// report gathers the problems of one file.
type report struct {
	file     string
	problems []*problem
}

// add takes err at a field, unless err names its own.
func (r *report) add(field string, err error) {
	if placed, ok := errors.AsType[*problem](err); ok {
		field, err = placed.field, placed.err
	}
	if len(r.problems) == maxProblems {
		field, err = "", fmt.Errorf("has more than these %d problems", maxProblems)
	}
	if !r.full() {
		r.problems = append(r.problems, &problem{r.file, field, err})
	}
}

func (r *report) full() bool { return len(r.problems) > maxProblems }

func (r *report) at(n *node, format string, args ...any) {
	if !r.full() {
		r.add(n.field(), fmt.Errorf(format, args...))
	}
}

// is reports whether n is there and of that kind. Another kind is a problem.
func (r *report) is(n *node, want kind) bool {
	if n != nil && n.kind != want {
		r.at(n, "must be %s, not %s", want, n.kind)
	}
	return n != nil && n.kind == want
}

// isObject is [report.is] for an object that may have only these keys.
func (r *report) isObject(n *node, keys ...string) bool {
	if !r.is(n, object) {
		return false
	}
	for _, child := range n.children {
		if !slices.Contains(keys, child.key) {
			r.at(child, "unknown key; the keys here are: %s", hint.List(keys))
		}
	}
	return true
}

// requireString returns the string that an object must have at key, or nil.
func (r *report) requireString(n *node, key string) *node {
	child := n.get(key)
	if child == nil {
		r.add(joinField(n.field(), key), errors.New("is required"))
	}
	if !r.is(child, str) {
		return nil
	}
	return child
}

// refusal makes one error of all the problems, one a line, or nil of none.
func refusal(reports ...report) error {
	var lines []string
	refused := &fault.Error{Code: fault.InvalidConfig}
	for _, r := range reports {
		for _, p := range r.problems {
			if lines = append(lines, p.Error()); len(lines) == 1 {
				refused.Field = p.field
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	refused.Message = strings.Join(lines, "\n")
	return refused
}

// choices lists a map's keys when it is printed, so a problem that is left out costs nothing.
type choices[V any] map[string]V

func (c choices[V]) String() string { return hint.List(slices.Sorted(maps.Keys(c))) }
