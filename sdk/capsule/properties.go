package capsule

import (
	"math"
	"time"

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

// Millis returns an int property that counts milliseconds, held to what a duration can be.
func (p Properties) Millis(name string) time.Duration {
	const limit = int64(math.MaxInt64 / time.Millisecond)
	return time.Duration(min(max(p.Int(name), -limit), limit)) * time.Millisecond
}
