package expr

import (
	"math"

	"github.com/sighost/sighost/sdk/value"
)

// arithmetic makes an operator that gives an int for two ints, and a double for any other two
// numbers. With no onDoubles it takes ints only.
func arithmetic(onInts func(a, b int64) (int64, bool), onDoubles func(a, b float64) (float64, bool)) func(left, right node) node {
	return strict(func(a, b value.Value) (value.Value, bool) {
		i, aIsInt := a.AsInt()
		j, bIsInt := b.AsInt()
		if aIsInt && bIsInt {
			n, decided := onInts(i, j)
			return value.Int(n), decided
		}
		x, aIsNumber := a.AsNumber()
		y, bIsNumber := b.AsNumber()
		if !aIsNumber || !bIsNumber || onDoubles == nil {
			return undecided()
		}
		f, decided := onDoubles(x, y)
		return value.Double(f), decided
	})
}

func negate(operand node) node {
	return arithmetic(multiplyInts, multiplyDoubles)(operand, constant(value.Int(-1)))
}

func addInts(a, b int64) (int64, bool)      { return a + b, (a+b > a) == (b > 0) }
func subtractInts(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func multiplyInts(a, b int64) (int64, bool) {
	back, decided := divideInts(a*b, b)
	return a * b, b == 0 || (decided && back == a)
}

func divideInts(a, b int64) (int64, bool) {
	if b == 0 || (a == math.MinInt64 && b == -1) {
		return 0, false
	}
	return a / b, true
}

func remainder(a, b int64) (int64, bool) {
	if b == 0 {
		return 0, false
	}
	return a % b, true
}

func addDoubles(a, b float64) (float64, bool)      { return a + b, true }
func subtractDoubles(a, b float64) (float64, bool) { return a - b, true }
func multiplyDoubles(a, b float64) (float64, bool) { return a * b, true }
func divideDoubles(a, b float64) (float64, bool)   { return a / b, b != 0 }
