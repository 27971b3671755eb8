package capsule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// accept checks v, and returns it as the capsule is to get it.
func (p Property) accept(v value.Value) (value.Value, error) {
	if number, ok := v.AsNumber(); ok && p.Type == value.KindDouble.String() {
		v = value.Double(number)
	}
	isScalar := v.Kind() == value.KindInt || v.Kind() == value.KindDouble || v.Kind() == value.KindBool
	if isScalar && p.Syntax == SyntaxExpression && p.Type == value.KindString.String() {
		v = value.String(expr.Literal(v))
	}
	switch {
	case v.Kind().String() != p.Type && p.Type != typeAny:
		return v, fmt.Errorf("must be of type %s, not the %s %.64s", p.Type, v.Kind(), v)
	case p.Min != nil && !ordered(*p.Min, v):
		return v, fmt.Errorf("must be at least %s, not %s", p.Min, v)
	case p.Max != nil && !ordered(v, *p.Max):
		return v, fmt.Errorf("must be at most %s, not %s", p.Max, v)
	case p.Syntax != "":
		return v, p.checkSyntax(v)
	case len(p.Choices) == 0:
		return v, nil
	}
	text, _ := v.AsString()
	for _, choice := range p.Choices {
		if strings.EqualFold(choice, text) {
			return value.String(choice), nil
		}
	}
	return v, fmt.Errorf("%.64s is not one of: %s%s", v, strings.Join(p.Choices, ", "), hint.Near(text, p.Choices))
}

// checkSyntax compiles each text in v.
func (p Property) checkSyntax(v value.Value) error {
	for item := range v.Items() {
		if err := p.checkSyntax(item); err != nil {
			return err
		}
	}
	for key, field := range v.Fields() {
		if err := p.checkSyntax(field); err != nil {
			return fmt.Errorf("in %.64q: %w", key, err)
		}
	}
	text, isText := v.AsString()
	var err error
	switch {
	case !isText:
	case p.Syntax == SyntaxTemplate:
		_, err = expr.ParseTemplate(text, p.Variables)
	default:
		_, err = expr.Compile(text, expr.Options{Variables: p.Variables, Result: expr.Result(p.Result), MaxLength: expr.MaxProjectLength})
	}
	return err
}

// ordered reports whether a is at most b, which NaN never is.
func ordered(a, b value.Value) bool {
	order, ok := value.CompareNumbers(a, b)
	return ok && order <= 0
}

// PropertyError says what is wrong with one property.
type PropertyError struct {
	// Property is its name, or NAME.KEY for one entry of a map, which is then reported with its own line.
	Property string
	Err      error
}

func (e *PropertyError) Error() string { return e.Property + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *PropertyError) Unwrap() error { return e.Err }

// PreventsRunning reports whether a problem from [Type.Resolve] leaves no instance to build. An
// expression with an impossible type does not: it is undecidable for each signal.
func PreventsRunning(problem error) bool { return !errors.Is(problem, expr.ErrType) }

// Resolve checks what a configuration gives against t, and fills in the defaults.
// It returns every problem; those of one property are each a [*PropertyError].
func (t Type) Resolve(given map[string]value.Value) (Properties, []error) {
	resolved := make(Properties, len(t.Properties))
	var problems []error
	names := make([]string, len(t.Properties))
	for i, p := range t.Properties {
		names[i] = p.Name
		v, set := given[p.Name]
		if !set && p.Default != nil {
			v, set = *p.Default, true
		}
		var err error
		if set {
			resolved[p.Name], err = p.accept(v)
		} else if p.Required {
			err = fmt.Errorf("is required by %s (%s)", t.Name, p.Type)
		}
		if err != nil {
			problems = append(problems, &PropertyError{p.Name, err})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			problems = append(problems, &PropertyError{name, fmt.Errorf("%s has no such property; it has: %s%s", t.Name, hint.List(names), hint.Near(name, names))})
		}
	}
	if slices.Contains(names, KeyProperty) && resolved.Has(forgetProperty) && !resolved.Has(KeyProperty) {
		problems = append(problems, &PropertyError{forgetProperty, errors.New("has no effect without the property key")})
	}
	if !slices.ContainsFunc(problems, PreventsRunning) && t.Check != nil {
		err := t.Check(resolved)
		if err != nil {
			problems = append(problems, err)
		}
	}
	return resolved, problems
}

// Validate reports a mistake in the declaration of t itself.
func (t Type) Validate() error {
	properties := make([]string, len(t.Properties))
	for i, p := range t.Properties {
		properties[i] = p.Name
		kind, isKind := value.ParseKind(p.Type)
		if p.Type != typeAny && (!isKind || kind == value.KindBytes) {
			return fmt.Errorf("capsule %q: property %q has the type %q; use int, bool, double, string, list, map or any", t.Name, p.Name, p.Type)
		}
		if p.Syntax != "" && p.Syntax != SyntaxExpression && p.Syntax != SyntaxTemplate {
			return fmt.Errorf("capsule %q: property %q has the syntax %q; use expression or template", t.Name, p.Name, p.Syntax)
		}
		if p.Default != nil {
			if _, err := p.accept(*p.Default); err != nil {
				return fmt.Errorf("capsule %q: the default of %q: %w", t.Name, p.Name, err)
			}
		}
	}
	for _, names := range [][]string{{t.Name}, t.Inputs, t.Outputs, properties} {
		for i, name := range names {
			if !terminal.ValidName(name) {
				return fmt.Errorf("capsule %.80q: the name %.80q is not %s", t.Name, name, terminal.NameRule)
			}
			if slices.Contains(names[:i], name) {
				return fmt.Errorf("capsule %q declares %q twice", t.Name, name)
			}
		}
	}
	for _, output := range []string{t.FailureOutput, t.ConnectedOutput} {
		if output != "" && !slices.Contains(t.Outputs, output) {
			return fmt.Errorf("capsule %q: %.80q is not one of its outputs", t.Name, output)
		}
	}
	if t.New == nil {
		return fmt.Errorf("capsule %q has no New function", t.Name)
	}
	return nil
}
