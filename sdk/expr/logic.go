package expr

import "github.com/sighost/sighost/sdk/value"

var binaryOperators = map[string]evalFunc{
	"??": evalFallback,
	"||": logical(true),
	"&&": logical(false),
	"==": equality(true),
	"!=": equality(false),
	"<":  ordering(-1, -1),
	"<=": ordering(-1, 0),
	">":  ordering(1, 1),
	">=": ordering(0, 1),
	"~":  evalContains,
	"+":  arithmetic(add),
	"-":  arithmetic(subtract),
	"*":  arithmetic(multiply),
	"/":  arithmetic(divide),
	"%":  evalRemainder,
}

// evalOperands evaluates both operands of n as values of type t.
func (n *node) evalOperands(env *Env, t *operandType) (a, b value.Value, decided bool) {
	// This is evalAs twice, without its calls for the usual case: a plain field, and then a constant.
	left, right := n.operands[0], n.operands[1]
	if left.isPicked(env) {
		a, decided = env.fields[left.slot], true
	} else {
		a, decided = left.eval(left, env)
	}
	if decided && !t.plain.has(kindOf(a)) {
		a, decided = t.take(env, left, a)
	}
	if right.isConstant() && t.plain.has(right.gives) {
		b = right.constant
	} else if decided {
		b, decided = right.evalAs(env, t)
	}
	if decided && env.RefuseNaN {
		if isNaN(a) {
			_, decided = env.unfit(n.operands[0], a, aNumber.name)
		} else if isNaN(b) {
			_, decided = env.unfit(n.operands[1], b, aNumber.name)
		}
	}
	return a, b, decided
}

func evalFallback(n *node, env *Env) (value.Value, bool) {
	v, decided := n.operands[0].evalAs(env, anything)
	if decided {
		return v, true
	}
	return n.operands[1].evalAs(env, anything)
}

// logical makes || or &&: one operand that is decisive settles it, whatever the other is.
func logical(decisive bool) evalFunc {
	return func(n *node, env *Env) (value.Value, bool) {
		a, decided := n.operands[0].evalAs(env, aBool)
		if decided && isTrue(a) == decisive {
			return a, true
		}
		if decided {
			return n.operands[1].evalAs(env, aBool)
		}
		first := env.reason
		b, decided := n.operands[1].evalAs(env, aBool)
		if decided && isTrue(b) == decisive {
			return b, true
		}
		env.reason = first
		return undecided()
	}
}

func evalNot(n *node, env *Env) (value.Value, bool) {
	v, decided := n.operands[0].evalAs(env, aBool)
	return value.Bool(!isTrue(v)), decided
}

func prepareIf(n *node) error {
	n.eval, n.gives = evalIf, n.operands[1].gives|n.operands[2].gives
	return nil
}

func evalIf(n *node, env *Env) (value.Value, bool) {
	condition, decided := n.operands[0].evalAs(env, aBool)
	switch {
	case !decided:
		return undecided()
	case isTrue(condition):
		return n.operands[1].evalAs(env, anything)
	default:
		return n.operands[2].evalAs(env, anything)
	}
}
