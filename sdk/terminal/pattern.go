package terminal

import (
	"fmt"
	"slices"
	"strings"
)

// Patterns is a set of terminals, each written SERVICE/INSTANCE/TERMINAL with * for a whole part.
type Patterns []Ref

// ParsePatterns reads one pattern from each text.
func ParsePatterns(texts []string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		parts := strings.Split(text, "/")
		if len(parts) != 3 || slices.ContainsFunc(parts, func(part string) bool { return part != "*" && !ValidName(part) }) {
			return nil, fmt.Errorf("the pattern %.200q is not SERVICE/INSTANCE/TERMINAL, each a name or *", text)
		}
		patterns = append(patterns, Ref{Service: parts[0], Instance: parts[1], Terminal: parts[2]})
	}
	return patterns, nil
}

// Strings is the reverse of [ParsePatterns].
func (p Patterns) Strings() []string {
	texts := make([]string, len(p))
	for i, pattern := range p {
		texts[i] = pattern.String()
	}
	return texts
}

// Match reports whether some pattern covers ref, in either direction.
func (p Patterns) Match(ref Ref) bool {
	return slices.ContainsFunc(p, func(pattern Ref) bool {
		return covers(pattern.Service, ref.Service) && covers(pattern.Instance, ref.Instance) && covers(pattern.Terminal, ref.Terminal)
	})
}

// MatchService reports whether some pattern covers a terminal that the service could have.
func (p Patterns) MatchService(service string) bool {
	return slices.ContainsFunc(p, func(pattern Ref) bool { return covers(pattern.Service, service) })
}

func covers(part, name string) bool { return part == "*" || part == name }

// IsPattern reports whether some part of r is *.
func (r Ref) IsPattern() bool { return r.Service == "*" || r.Instance == "*" || r.Terminal == "*" }

// Overlap reports whether some terminal could fit both one of p and pattern.
func (p Patterns) Overlap(pattern Ref) bool {
	meet := func(one, other string) bool { return covers(one, other) || other == "*" }
	return slices.ContainsFunc(p, func(own Ref) bool {
		return meet(own.Service, pattern.Service) && meet(own.Instance, pattern.Instance) && meet(own.Terminal, pattern.Terminal)
	})
}

// Intersect returns patterns for the terminals that both sets cover.
func (p Patterns) Intersect(other Patterns) (both Patterns) {
	narrower := func(a, b string) string {
		if a == "*" {
			return b
		}
		return a
	}
	for _, x := range p {
		for _, y := range other {
			common := Ref{Service: narrower(x.Service, y.Service), Instance: narrower(x.Instance, y.Instance), Terminal: narrower(x.Terminal, y.Terminal)}
			if (Patterns{y}).Match(common) && !both.Match(common) {
				both = append(both, common)
			}
		}
	}
	return both
}
