package expr

import (
	"math"

	"github.com/sighost/sighost/sdk/value"
)

// fault says what is wrong with a calculation, as the end of a sentence about it. It is empty if nothing is.
type fault string

const (
	overflow       fault = "overflows a 64-bit int"
	divisionByZero fault = "divides by zero"
	noRealResult   fault = "has no finite result"
)

// operation calculates with two numbers.
type operation func(a, b value.Value) (value.Value, fault)

// calculated passes on what n has calculated, unless there was a fault.
func (env *Env) calculated(n *node, v value.Value, f fault) (value.Value, bool) {
	if f != "" {
		return env.fail(n, string(f))
	}
	return v, true
}

func arithmetic(operate operation) evalFunc {
	return func(n *node, env *Env) (value.Value, bool) {
		a, b, decided := n.evalOperands(env, aNumber)
		if !decided {
			return undecided()
		}
		v, f := operate(a, b)
		return env.calculated(n, v, f)
	}
}

func evalNegate(n *node, env *Env) (value.Value, bool) {
	operand, decided := n.operands[0].evalAs(env, aNumber)
	if !decided {
		return undecided()
	}
	v, f := multiply(operand, value.Int(-1))
	return env.calculated(n, v, f)
}

func evalRemainder(n *node, env *Env) (value.Value, bool) {
	a, b, decided := n.evalOperands(env, anInt)
	if !decided {
		return undecided()
	}
	if integer(b) == 0 {
		return env.fail(n, string(divisionByZero))
	}
	return value.Int(integer(a) % integer(b)), true
}

func bothInts(a, b value.Value) bool { return a.Kind() == value.KindInt && b.Kind() == value.KindInt }

func intIf(exact bool, n int64) (value.Value, fault) {
	if !exact {
		return value.Value{}, overflow
	}
	return value.Int(n), ""
}

func add(a, b value.Value) (value.Value, fault) {
	if !bothInts(a, b) {
		return value.Double(float(a) + float(b)), ""
	}
	i, j := integer(a), integer(b)
	return intIf((i+j > i) == (j > 0), i+j)
}

func subtract(a, b value.Value) (value.Value, fault) {
	if !bothInts(a, b) {
		return value.Double(float(a) - float(b)), ""
	}
	i, j := integer(a), integer(b)
	return intIf((i-j < i) == (j > 0), i-j)
}

func multiply(a, b value.Value) (value.Value, fault) {
	if !bothInts(a, b) {
		return value.Double(float(a) * float(b)), ""
	}
	i, j := integer(a), integer(b)
	exact := j == 0 || (i*j/j == i && (i != math.MinInt64 || j != -1))
	return intIf(exact, i*j)
}

func divide(a, b value.Value) (value.Value, fault) {
	if float(b) == 0 {
		return value.Value{}, divisionByZero
	}
	return value.Double(float(a) / float(b)), ""
}

// divideWhole truncates towards zero.
func divideWhole(a, b value.Value) (value.Value, fault) {
	if float(b) == 0 {
		return value.Value{}, divisionByZero
	}
	if !bothInts(a, b) {
		return toInt(math.Trunc(float(a) / float(b)))
	}
	i, j := integer(a), integer(b)
	return intIf(i != math.MinInt64 || j != -1, i/j)
}

// toInt converts a whole double.
func toInt(f float64) (value.Value, fault) {
	if !isFinite(f) {
		return value.Value{}, noRealResult
	}
	return intIf(f >= -1<<63 && f < 1<<63, int64(f))
}
