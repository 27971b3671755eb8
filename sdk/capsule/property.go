package capsule

import (
	"errors"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// The syntaxes that a property's text may have.
const (
	// SyntaxExpression is the language of package expr.
	SyntaxExpression = "expression"
	// SyntaxTemplate is text with ${EXPRESSION} in it, filled in for each signal.
	SyntaxTemplate = "template"
)

// Property describes one thing that a project sets for an instance. Build one with [Int], [String],
// [Expression] and the like; it is required until it is given a default or made optional.
type Property struct {
	Name        string       `json:"name"`
	Type        string       `json:"type"`
	Required    bool         `json:"required"`
	Default     *value.Value `json:"default,omitempty"`
	Min         *value.Value `json:"min,omitempty"`
	Max         *value.Value `json:"max,omitempty"`
	Choices     []string     `json:"choices,omitempty"`
	Description string       `json:"description"`
	// Syntax is [SyntaxExpression], [SyntaxTemplate] or empty. For a list or a map it is that of each
	// text in it. The project's parameters are filled in before the capsule gets the text.
	Syntax string `json:"syntax,omitempty"`
	// Result is what an expression must be able to give: bool, number, key or list; empty for anything.
	Result string `json:"result,omitempty"`
	// Variables are what an expression or a template may read.
	Variables []string `json:"variables,omitempty"`
}

// Int declares an int property.
func Int(name, description string) Property { return declare(value.KindInt, name, description) }

// Double declares a double property, for which an int is accepted too.
func Double(name, description string) Property { return declare(value.KindDouble, name, description) }

// Bool declares a bool property.
func Bool(name, description string) Property { return declare(value.KindBool, name, description) }

// String declares a string property.
func String(name, description string) Property { return declare(value.KindString, name, description) }

// List declares a list property.
func List(name, description string) Property { return declare(value.KindList, name, description) }

// Map declares a map property.
func Map(name, description string) Property { return declare(value.KindMap, name, description) }

// typeAny is the type of a property that takes values of every kind.
const typeAny = "any"

// Any declares a property that may be of several kinds, such as a number or a list of them. Judge it in [Type.Check].
func Any(name, description string) Property {
	return Property{Name: name, Type: typeAny, Required: true, Description: description}
}

// Expression declares a property that is an expression over input.
func Expression(name, description string) Property {
	p := String(name, description)
	p.Syntax, p.Variables = SyntaxExpression, []string{"input"}
	return p
}

// Condition declares an [Expression] that gives a bool.
func Condition(name, description string) Property {
	return Expression(name, description).Giving("bool")
}

// Template declares a string property that is a template over input.
func Template(name, description string) Property { return String(name, description).AsTemplate() }

func declare(kind value.Kind, name, description string) Property {
	return Property{Name: name, Type: kind.String(), Required: true, Description: description}
}

// Or gives p a default.
func (p Property) Or(fallback value.Value) Property {
	p.Required, p.Default = false, &fallback
	return p
}

// Optional lets a project leave p out, with no default in its place. See [Properties.Has].
func (p Property) Optional() Property {
	p.Required = false
	return p
}

// AsTemplate makes a template over input of a string, or of each text in a list or a map.
func (p Property) AsTemplate() Property {
	p.Syntax, p.Variables = SyntaxTemplate, []string{"input"}
	return p
}

// Giving says what an expression must be able to give: bool, number, key or list.
func (p Property) Giving(result string) Property {
	p.Result = result
	return p
}

// Reading says what an expression or a template may read, in place of input alone.
func (p Property) Reading(variables ...string) Property {
	p.Variables = variables
	return p
}

// Between limits a number to the range from low to high, both included.
func (p Property) Between(low, high value.Value) Property {
	p.Min, p.Max = &low, &high
	return p
}

// AtLeast gives a number a lower limit.
func (p Property) AtLeast(low value.Value) Property {
	p.Min = &low
	return p
}

// OneOf limits a string to the choices. Case is ignored, and the capsule gets the spelling given here.
func (p Property) OneOf(choices ...string) Property {
	p.Choices = choices
	return p
}

// Properties are an instance's checked properties, defaults included.
// Its getters return the zero value for a name that the type does not declare.
type Properties map[string]value.Value

// Has reports whether an optional property is set.
func (p Properties) Has(name string) bool {
	_, set := p[name]
	return set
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

// Expression compiles an expression property, whose values are then converted to result. Its
// variables and type have been checked against its declaration.
func (p Properties) Expression(name string, result expr.Result) (*expr.Expr, error) {
	options := expr.Options{Variables: []string{"input", "state", "item", "index"}, Result: result, MaxLength: expr.MaxProjectLength}
	e, err := expr.Compile(p.String(name), options)
	if err != nil && !errors.Is(err, expr.ErrType) {
		return nil, &PropertyError{name, err}
	}
	return e, nil
}

// Template compiles a template property. Its variables have been checked against its declaration.
func (p Properties) Template(name string) (*expr.Template, error) {
	t, err := expr.ParseTemplate(p.String(name), []string{"input", "state", "secrets"})
	if err != nil {
		return nil, &PropertyError{name, err}
	}
	return t, nil
}

// Millis returns an int property that counts milliseconds, held to what a duration can be.
func (p Properties) Millis(name string) time.Duration {
	const limit = int64(math.MaxInt64 / time.Millisecond)
	return time.Duration(min(max(p.Int(name), -limit), limit)) * time.Millisecond
}
