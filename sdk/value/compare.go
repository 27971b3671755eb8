package value

import (
	"cmp"
	"math"
)

// CompareNumbers returns -1, 0 or 1 as a is below, equal to or above b. An int and a double are
// compared exactly, with no rounding. It is not ok if either is NaN or no number.
func CompareNumbers(a, b Value) (order int, ok bool) {
	if a.kind == KindInt && b.kind == KindInt {
		return cmp.Compare(int64(a.bits), int64(b.bits)), true
	}
	x, aIsNumber := a.AsNumber()
	y, bIsNumber := b.AsNumber()
	switch {
	case !aIsNumber || !bIsNumber || math.IsNaN(x) || math.IsNaN(y):
		return 0, false
	case x != y || a.kind == b.kind:
		return cmp.Compare(x, y), true
	case a.kind == KindInt:
		return compareRounded(int64(a.bits), y), true
	default:
		return -compareRounded(int64(b.bits), x), true
	}
}

// compareRounded compares n with the double that it rounds to.
func compareRounded(n int64, rounded float64) int {
	if rounded == 1<<63 {
		return -1
	}
	return cmp.Compare(n, int64(rounded))
}
