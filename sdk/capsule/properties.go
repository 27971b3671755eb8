package capsule

import (
	"errors"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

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
