package capsule

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/hint"
)

// Property describes one entry of a configuration's attr_value. Build one with [Int], [Double],
// [Bool] or [String]; it is required until it is given a default.
type Property struct {
	Name        string       `json:"name"`
	Type        string       `json:"type"`
	Required    bool         `json:"required"`
	Default     *value.Value `json:"default,omitempty"`
	Min         *value.Value `json:"min,omitempty"`
	Max         *value.Value `json:"max,omitempty"`
	Choices     []string     `json:"choices,omitempty"`
	Description string       `json:"description"`
}

// Int declares an int property.
func Int(name, description string) Property { return declare(value.KindInt, name, description) }

// Double declares a double property, for which an int is accepted too.
func Double(name, description string) Property { return declare(value.KindDouble, name, description) }

// Bool declares a bool property.
func Bool(name, description string) Property { return declare(value.KindBool, name, description) }

// String declares a string property.
func String(name, description string) Property { return declare(value.KindString, name, description) }

func declare(kind value.Kind, name, description string) Property {
	return Property{Name: name, Type: kind.String(), Required: true, Description: description}
}

// Or gives p a default.
func (p Property) Or(fallback value.Value) Property {
	p.Required, p.Default = false, &fallback
	return p
}

// Between limits a number to the range from least to most, both included.
func (p Property) Between(least, most value.Value) Property {
	p.Min, p.Max = &least, &most
	return p
}

// AtLeast gives a number a lower limit.
func (p Property) AtLeast(least value.Value) Property {
	p.Min = &least
	return p
}

// OneOf limits a string to the choices. Case is ignored, and the capsule gets the spelling given here.
func (p Property) OneOf(choices ...string) Property {
	p.Choices = choices
	return p
}

// accept checks v, and returns it as the capsule is to get it.
func (p Property) accept(v value.Value) (value.Value, error) {
	if number, ok := v.AsNumber(); ok && p.Type == value.KindDouble.String() {
		v = value.Double(number)
	}
	switch {
	case v.Kind().String() != p.Type:
		return v, fmt.Errorf("must be of type %s, not the %s %.64s", p.Type, v.Kind(), v)
	case p.Min != nil && !ordered(*p.Min, v):
		return v, fmt.Errorf("must be at least %s, not %s", p.Min, v)
	case p.Max != nil && !ordered(v, *p.Max):
		return v, fmt.Errorf("must be at most %s, not %s", p.Max, v)
	case len(p.Choices) == 0:
		return v, nil
	}
	text, _ := v.AsString()
	for _, choice := range p.Choices {
		if strings.EqualFold(choice, text) {
			return value.String(choice), nil
		}
	}
	return v, fmt.Errorf("%.64s is not one of: %s", v, strings.Join(p.Choices, ", "))
}

// ordered reports whether a is at most b, which NaN never is.
func ordered(a, b value.Value) bool {
	order, ok := value.CompareNumbers(a, b)
	return ok && order <= 0
}

// PropertyError says what is wrong with one property.
type PropertyError struct {
	Property string
	Err      error
}

func (e *PropertyError) Error() string { return e.Property + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *PropertyError) Unwrap() error { return e.Err }

// Properties are an instance's checked properties, defaults included.
// Its getters return the zero value for a name that the type does not declare.
type Properties map[string]value.Value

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
			problems = append(problems, &PropertyError{name, fmt.Errorf("%s has no such property; it has: %s", t.Name, hint.List(names))})
		}
	}
	if len(problems) == 0 && t.Check != nil {
		if err := t.Check(resolved); err != nil {
			problems = append(problems, err)
		}
	}
	return resolved, problems
}

// Int returns an int property.
func (p Properties) Int(name string) int64 {
	n, _ := p[name].AsInt()
	return n
}

// Double returns a double property.
func (p Properties) Double(name string) float64 {
	f, _ := p[name].AsNumber()
	return f
}

// Bool returns a bool property.
func (p Properties) Bool(name string) bool {
	b, _ := p[name].AsBool()
	return b
}

// String returns a string property.
func (p Properties) String(name string) string {
	s, _ := p[name].AsString()
	return s
}

// Millis returns an int property that counts milliseconds, held to what a duration can be.
func (p Properties) Millis(name string) time.Duration {
	const most = int64(math.MaxInt64 / time.Millisecond)
	return time.Duration(min(max(p.Int(name), -most), most)) * time.Millisecond
}
