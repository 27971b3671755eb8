package alarms

import "github.com/sighost/sighost/sdk/value"

// row reads a stored list, field by field. Fields may be added at the end.
type row struct {
	rest  value.Value
	wrong bool // a field was missing, or of another kind
}

func (r *row) next() value.Value {
	first, rest, found := r.rest.CutItem()
	r.rest, r.wrong = rest, r.wrong || !found
	return first
}

func (r *row) int() int64 {
	n, ok := r.next().AsInt()
	r.wrong = r.wrong || !ok
	return n
}

func (r *row) bool() bool {
	b, ok := r.next().AsBool()
	r.wrong = r.wrong || !ok
	return b
}

func (r *row) text() string {
	s, ok := r.next().AsString()
	r.wrong = r.wrong || !ok
	return s
}

func ints(numbers ...int64) value.Value {
	items := make([]value.Value, len(numbers))
	for i, n := range numbers {
		items[i] = value.Int(n)
	}
	return value.List(items...)
}
