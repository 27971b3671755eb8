package field

import (
	"fmt"
	"math"

	"github.com/sighost/sighost/sdk/value"
)

// Finite refuses NaN and the infinities, by which devices say that they have no reading.
func Finite(f float64) (value.Value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return value.Value{}, fmt.Errorf("%v is not a finite number", f)
	}
	return value.Double(f), nil
}

// Unsigned refuses what an int cannot hold.
func Unsigned(n uint64) (value.Value, error) {
	if n > math.MaxInt64 {
		return value.Value{}, fmt.Errorf("%d is above the largest int", n)
	}
	return value.Int(int64(n)), nil
}
