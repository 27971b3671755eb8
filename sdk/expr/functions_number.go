package expr

import (
	"math"

	"github.com/sighost/sighost/sdk/value"
)

func calculating(operate operation) func(call) (value.Value, bool) {
	return func(c call) (value.Value, bool) { return c.calculated(operate(c.args[0], c.args[1])) }
}

func toNumber(c call) (value.Value, bool) {
	switch {
	case c.args[0].Kind() != value.KindBool:
		return c.args[0], true
	case isTrue(c.args[0]):
		return value.Int(1), true
	default:
		return value.Int(0), true
	}
}

// rounding makes a function that gives an int.
func rounding(toWhole func(float64) float64) func(call) (value.Value, bool) {
	return func(c call) (value.Value, bool) {
		if c.args[0].Kind() != value.KindDouble {
			return toNumber(c)
		}
		return c.calculated(toInt(toWhole(float(c.args[0]))))
	}
}

// round rounds halves away from zero.
func round(c call) (value.Value, bool) {
	const maxDigits = 15
	x := c.args[0]
	if len(c.args) == 1 {
		return rounding(math.Round)(c)
	}
	digits := integer(c.args[1])
	switch {
	case digits < -maxDigits || digits > maxDigits:
		return c.unfit(1, "from -15 to 15")
	case digits < 0:
		unit := math.Pow10(int(-digits))
		return c.calculated(toInt(math.Round(float(x)/unit) * unit))
	case x.Kind() == value.KindInt:
		return x, true
	}
	scale := math.Pow10(int(digits))
	size := math.Abs(float(x))
	if size*scale >= 1<<52 {
		return x, true // It has no digits beyond those.
	}
	// The half is compared as a decimal: 1.005 is stored as 1.00499…, and people expect 1.01.
	units := math.Floor(size * scale)
	if size >= (units+0.5)/scale {
		units++
	}
	if units == 0 {
		return value.Double(0), true
	}
	return c.calculated(finite(math.Copysign(units/scale, float(x))))
}

func finite(f float64) (value.Value, fault) {
	if !isFinite(f) {
		return value.Value{}, noRealResult
	}
	return value.Double(f), ""
}

func abs(c call) (value.Value, bool) {
	if !math.Signbit(float(c.args[0])) {
		return c.args[0], true
	}
	return c.calculated(multiply(c.args[0], value.Int(-1)))
}

func sqrt(c call) (value.Value, bool) { return c.calculated(finite(math.Sqrt(float(c.args[0])))) }

func exp(c call) (value.Value, bool) { return c.calculated(finite(math.Exp(float(c.args[0])))) }

// power gives an int for two ints where the result is one, so that pow(2, 32) works with %.
func power(x, y value.Value) (value.Value, fault) {
	if bothInts(x, y) && integer(y) >= 0 && integer(y) < 64 {
		product, f := value.Int(1), fault("")
		for i := int64(0); i < integer(y) && f == ""; i++ {
			product, f = multiply(product, x)
		}
		if f == "" {
			return product, ""
		}
	}
	return finite(math.Pow(float(x), float(y)))
}

func logarithm(c call) (value.Value, bool) {
	x := float(c.args[0])
	if len(c.args) == 1 {
		return c.calculated(finite(math.Log(x)))
	}
	base := float(c.args[1])
	if base <= 0 {
		return c.unfit(1, "above 0")
	}
	result := math.Log(x) / math.Log(base)
	// The quotient misses whole results: it makes log(1000, 10) 2.9999999999999996.
	if whole := math.Round(result); math.Pow(base, whole) == x {
		result = whole
	}
	return c.calculated(finite(result))
}

// reduce combines the numbers among the arguments and in those that are lists. It passes over NaN,
// which is what a broken sensor's null becomes in a list.
func (c call) reduce(combine operation) (result value.Value, count int, decided bool) {
	var f fault
	include := func(number value.Value) {
		switch {
		case isNaN(number) || f != "":
			return
		case count == 0:
			result = number
		default:
			result, f = combine(result, number)
		}
		count++
	}
	for i, argument := range c.args {
		if isNumber(argument) {
			include(argument)
		}
		for item := range argument.Items() {
			affordable := c.env.spend(2 * entryCost)
			number, isNumeric := Number(item)
			if !affordable || !isNumeric {
				c.env.unfitItem(c.node.operands[i], item, "a number")
				return result, 0, false
			}
			include(number)
		}
	}
	result, decided = c.calculated(result, f)
	return result, count, decided
}

const noNumbers = "has no numbers"

// extreme makes min (-1) or max (1).
func extreme(direction int) func(call) (value.Value, bool) {
	return func(c call) (value.Value, bool) {
		result, count, decided := c.reduce(func(a, b value.Value) (value.Value, fault) {
			order, _ := value.CompareNumbers(b, a)
			if order == direction {
				return b, ""
			}
			return a, ""
		})
		if decided && count == 0 {
			return c.fail(noNumbers)
		}
		return result, decided
	}
}

func sum(c call) (value.Value, bool) {
	total, _, decided := c.reduce(add)
	return total, decided
}

func mean(c call) (value.Value, bool) {
	total, count, decided := c.reduce(func(a, b value.Value) (value.Value, fault) {
		return value.Double(float(a) + float(b)), ""
	})
	if decided && count == 0 {
		return c.fail(noNumbers)
	}
	return value.Double(float(total) / float64(count)), decided
}
