package expr

import (
	"math"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

func undecided() (value.Value, bool) { return value.Value{}, false }

func constant(v value.Value) node {
	return func(value.Value) (value.Value, bool) { return v, true }
}

// strict makes an operator that is undecided if either operand is.
func strict(apply func(a, b value.Value) (value.Value, bool)) func(left, right node) node {
	return func(left, right node) node {
		return func(input value.Value) (value.Value, bool) {
			if a, ok := left(input); ok {
				if b, ok := right(input); ok {
					return apply(a, b)
				}
			}
			return undecided()
		}
	}
}

// logical makes || or &&: one operand that is decisive settles it, whatever the other is.
func logical(decisive bool) func(left, right node) node {
	return func(left, right node) node {
		return func(input value.Value) (value.Value, bool) {
			a, aDecided := left.test(input)
			if aDecided && a == decisive {
				return value.Bool(decisive), true
			}
			b, bDecided := right.test(input)
			return value.Bool(b), bDecided && (aDecided || b == decisive)
		}
	}
}

func not(operand node) node {
	return func(input value.Value) (value.Value, bool) {
		b, decided := operand.test(input)
		return value.Bool(!b), decided
	}
}

func isNumber(v value.Value) bool { return v.Kind() == value.KindInt || v.Kind() == value.KindDouble }

func equal(a, b value.Value) (value.Value, bool) {
	if isNumber(a) && isNumber(b) {
		order, ok := value.CompareNumbers(a, b)
		return value.Bool(ok && order == 0), true
	}
	return value.Bool(a == b), a.Kind() == b.Kind()
}

func unequal(a, b value.Value) (value.Value, bool) {
	same, decided := equal(a, b)
	return value.Bool(same == value.Bool(false)), decided
}

// ordering makes a comparison that holds if the order of its operands is from least to most.
func ordering(least, most int) func(left, right node) node {
	return strict(func(a, b value.Value) (value.Value, bool) {
		if isNumber(a) && isNumber(b) {
			order, ok := value.CompareNumbers(a, b)
			return value.Bool(ok && least <= order && order <= most), true
		}
		x, aIsString := a.AsString()
		y, bIsString := b.AsString()
		order := strings.Compare(x, y)
		return value.Bool(least <= order && order <= most), aIsString && bIsString
	})
}

func contains(whole, part value.Value) (value.Value, bool) {
	if whole.Kind() == value.KindList {
		for item := range whole.Items() {
			if same, _ := equal(item, part); same == value.Bool(true) {
				return same, true
			}
		}
		return value.Bool(false), true
	}
	sought, decided := part.AsString()
	if text, ok := whole.AsString(); ok {
		return value.Bool(strings.Contains(text, sought)), decided
	}
	_, found := whole.Field(sought)
	return value.Bool(found), decided && whole.Kind() == value.KindMap
}

func field(parent node, key string) node {
	return func(input value.Value) (value.Value, bool) {
		if v, ok := parent(input); ok {
			return v.Field(key)
		}
		return undecided()
	}
}

func lookUp(parent, index value.Value) (value.Value, bool) {
	if key, ok := index.AsString(); ok {
		return parent.Field(key)
	}
	if n, ok := index.AsInt(); ok && n >= 0 && n <= math.MaxInt32 {
		return parent.Item(int(n))
	}
	return undecided()
}
