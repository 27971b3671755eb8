package document

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/fault"
)

// MaxProblems is how many of one file's problems are listed.
const MaxProblems = 100

// Problem is one thing that is wrong in one file.
type Problem struct {
	File string
	// Line is 0 for a problem of the whole file.
	Line    int
	Field   string
	Message string
	// Syntax says that the text is not JSON or YAML at all.
	Syntax bool
	// Service is the one for which a blueprint has this problem.
	Service string
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

// Error returns one line. That of a YAML file begins with FILE:LINE, which editors can follow.
func (p *Problem) Error() string {
	file, message := p.File, p.Message
	switch {
	case p.Line == 0 || file == "":
	case !strings.HasSuffix(file, ".cfg"):
		file = fmt.Sprintf("%s:%d", file, p.Line)
	case !p.Syntax:
		message = fmt.Sprintf("%s (line %d)", message, p.Line)
	}
	if p.Service != "" {
		message += " (for " + p.Service + ")"
	}
	parts := slices.DeleteFunc([]string{file, p.Field, message}, func(part string) bool { return part == "" })
	return oneLine.Replace(strings.Join(parts, ": "))
}

// Problemf returns a problem at n.
func (n *Node) Problemf(format string, args ...any) *Problem {
	return &Problem{Line: n.Line, Field: n.Field(), Message: fmt.Sprintf(format, args...)}
}

// Report gathers the problems of one file.
type Report struct {
	File     string
	Problems []*Problem
	// Warnings do not keep the file from being used.
	Warnings []*Problem
}

// Add takes a [*Problem], or any other error as one of the whole file.
func (r *Report) Add(err error) { r.Problems = r.appended(r.Problems, err) }

// Warn is [Report.Add] for a warning.
func (r *Report) Warn(err error) { r.Warnings = r.appended(r.Warnings, err) }

func (r *Report) appended(list []*Problem, err error) []*Problem {
	problem := Problem{Message: err.Error()}
	if placed, ok := errors.AsType[*Problem](err); ok {
		problem = *placed
	}
	switch {
	case len(list) > MaxProblems:
		return list
	case len(list) == MaxProblems:
		problem = Problem{Message: fmt.Sprintf("has more than these %d problems", MaxProblems)}
	}
	problem.File = r.File
	return append(list, &problem)
}

// At adds a problem at n. Once the report is full, that costs nothing.
func (r *Report) At(n *Node, format string, args ...any) {
	if len(r.Problems) <= MaxProblems {
		r.Add(n.Problemf(format, args...))
	}
}

// Is reports whether n is there and of that kind. Another kind is a problem.
func (r *Report) Is(n *Node, want Kind) bool {
	switch {
	case n == nil:
		return false
	case n.Kind == want:
		return true
	case n.Kind == Null && n.Spelling == "" && n.style != jsonStyle:
		r.At(n, "%s", n.whyNull())
	case n.Kind == String && n.Spelling != "":
		r.At(n, "must be %s, not the text %.64q", want, n.Text)
	default:
		r.At(n, "must be %s, not %s", want, n.Kind)
	}
	return false
}

// IsObject is [Report.Is] for an object that may have only these keys.
func (r *Report) IsObject(n *Node, keys ...string) bool {
	if !r.Is(n, Object) {
		return false
	}
	for _, child := range n.Children {
		if !slices.Contains(keys, child.Key) {
			r.At(child, "unknown key; the keys here are: %s", Choices(child.Key, slices.Values(keys)))
		}
	}
	return true
}

// Require returns the entry that an object must have, or nil.
func (r *Report) Require(n *Node, key string) *Node {
	child := n.Get(key)
	if child == nil {
		r.At(n.Absent(key), "is required")
	}
	return child
}

// Text returns what n says, if it is there and can be a string. Anything else is a problem.
func (r *Report) Text(n *Node) (string, bool) {
	if n == nil {
		return "", false
	}
	text, ok := n.AsText()
	return text, ok || r.Is(n, String)
}

// Flag returns the bool at n, or else fallback. Another kind is a problem.
func (r *Report) Flag(n *Node, fallback bool) bool {
	if !r.Is(n, Bool) {
		return fallback
	}
	return n.Text == "true"
}

// Refusal makes one error of all the problems, one a line, or nil of none.
func Refusal(reports ...*Report) error {
	var problems []*Problem
	for _, r := range reports {
		byLine := func(a, b *Problem) int { return a.order() - b.order() }
		problems = append(problems, slices.SortedStableFunc(slices.Values(r.Problems), byLine)...)
	}
	if len(problems) == 0 {
		return nil
	}
	problems = merged(problems)
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = p.Error()
	}
	return &fault.Error{Code: fault.InvalidConfig, Field: problems[0].Field, Message: strings.Join(lines, "\n")}
}

// merged lists once what a blueprint has for several services.
func merged(problems []*Problem) []*Problem {
	var distinct []*Problem
	services := map[Problem][]string{}
	for _, p := range problems {
		shared := *p
		shared.Service = ""
		if p.Service == "" || services[shared] == nil {
			distinct = append(distinct, &shared)
		}
		if p.Service != "" {
			services[shared] = append(services[shared], p.Service)
		}
	}
	for _, p := range distinct {
		if names := services[*p]; names != nil {
			p.Service = hint.List(names)
		}
	}
	return distinct
}

// order puts the problems of a whole file after those of its lines.
func (p *Problem) order() int {
	if p.Line == 0 {
		return 1 << 30
	}
	return p.Line
}

// Choices prints as the names that would have been right, and the one that wrong is a near miss of.
// The work is done only if it is printed.
func Choices(wrong string, names iter.Seq[string]) fmt.Stringer { return choices{wrong, names, false} }

// SortedChoices is [Choices] for names that have no order of their own.
func SortedChoices(wrong string, names iter.Seq[string]) fmt.Stringer {
	return choices{wrong, names, true}
}

type choices struct {
	wrong string
	names iter.Seq[string]
	sort  bool
}

func (c choices) String() string {
	names := slices.Collect(c.names)
	if c.sort {
		slices.Sort(names)
	}
	return hint.List(names) + hint.Near(c.wrong, names)
}
