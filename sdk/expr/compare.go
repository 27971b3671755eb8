package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// equality makes == or !=.
func equality(wanted bool) evalFunc {
	return func(n *node, env *Env) (value.Value, bool) {
		a, b, decided := n.evalOperands(env, anything)
		if !decided {
			return undecided()
		}
		same, ok := equal(env, a, b)
		if !ok {
			return env.incomparable(n, a, b)
		}
		return value.Bool(same == wanted), true
	}
}

// ordering makes a comparison that holds if the order of its operands is from lowest to highest.
func ordering(lowest, highest int) evalFunc {
	return func(n *node, env *Env) (value.Value, bool) {
		a, b, decided := n.evalOperands(env, anOrdered)
		if !decided {
			return undecided()
		}
		if a.Kind() == value.KindString && b.Kind() == value.KindString {
			affordable := env.spend(min(a.Size(), b.Size()) / 8)
			if !affordable {
				return undecided()
			}
			order := strings.Compare(str(a), str(b))
			return value.Bool(lowest <= order && order <= highest), true
		}
		if a.Kind() == value.KindString {
			a, decided = aNumber.take(env, n.operands[0], a)
		} else if b.Kind() == value.KindString {
			b, decided = aNumber.take(env, n.operands[1], b)
		}
		order, ordered := value.CompareNumbers(a, b)
		return value.Bool(ordered && lowest <= order && order <= highest), decided
	}
}

// equal compares numbers by value, also in maps and lists. It is not ok for unlike types, or over budget.
func equal(env *Env, a, b value.Value) (same, ok bool) {
	if isNumber(a) && isNumber(b) {
		return equalNumbers(a, b), true
	}
	if isNumber(a) || isNumber(b) {
		affordable := env.spend((a.Size() + b.Size()) * byteCost)
		if !affordable {
			return false, false
		}
		x, aIsNumeric := Number(a)
		y, bIsNumeric := Number(b)
		ok = aIsNumeric && bIsNumeric
		return ok && equalNumbers(x, y), ok
	}
	affordable := env.spend(min(a.Size(), b.Size()) / 8)
	switch {
	case !affordable || a.Kind() != b.Kind():
		return false, false
	case a == b:
		return true, true
	case a.Kind() == value.KindMap || a.Kind() == value.KindList:
		return equalEntries(env, a, b), true
	default:
		return false, true
	}
}

func equalNumbers(a, b value.Value) bool {
	order, ordered := value.CompareNumbers(a, b)
	return ordered && order == 0
}

// equalEntries compares two maps or two lists. NaN stands for null in them, and so equals itself.
func equalEntries(env *Env, a, b value.Value) bool {
	affordable := env.spend((a.Size() + b.Size()) * 10 * byteCost)
	if !affordable {
		return false
	}
	ours, theirs := flatten(a), flatten(b)
	if len(ours) != len(theirs) {
		return false
	}
	for i := range ours {
		same, _ := equal(env, ours[i], theirs[i])
		if !same && (!isNaN(ours[i]) || !isNaN(theirs[i])) {
			return false
		}
	}
	return true
}

// flatten returns the items of a list, or the keys and fields of a map in turn.
func flatten(container value.Value) []value.Value {
	entries := slices.Collect(container.Items())
	for key, field := range container.Fields() {
		entries = append(entries, value.String(key), field)
	}
	return entries
}

func isNaN(v value.Value) bool { return math.IsNaN(float(v)) }

func evalContains(n *node, env *Env) (value.Value, bool) {
	whole, decided := n.operands[0].evalCollection(env)
	if !decided {
		return undecided()
	}
	part, decided := n.operands[1].evalAs(env, anything)
	if !decided {
		return undecided()
	}
	switch whole.value.Kind() {
	case value.KindList:
		if whole.places != nil && part.Kind() == value.KindString {
			return value.Bool(whole.placeOf(env, str(part)) >= 0), true
		}
		return listContains(env, whole.value, part)
	case value.KindMap:
		key, decided := fieldName(env, n.operands[1], part)
		if !decided {
			return undecided()
		}
		_, found := whole.lookUp(env, value.String(key))
		return value.Bool(found), true
	default:
		part, decided = aString.take(env, n.operands[1], part)
		if !decided {
			return undecided()
		}
		affordable := env.spend(whole.value.Size())
		return value.Bool(affordable && strings.Contains(str(whole.value), str(part))), affordable
	}
}

// evalCollection evaluates what ~ searches, with its index if it has one.
func (n *node) evalCollection(env *Env) (whole indexed, decided bool) {
	if n.isIndexed() {
		whole, decided = n.evalIndexed(env)
	} else {
		whole.value, decided = n.eval(n, env)
	}
	if decided {
		_, decided = aCollection.take(env, n, whole.value)
	}
	return whole, decided
}

func listContains(env *Env, list, sought value.Value) (value.Value, bool) {
	for item := range list.Items() {
		affordable := env.spend(2 * entryCost)
		if !affordable {
			return undecided()
		}
		same, _ := equal(env, item, sought)
		if same {
			return value.Bool(true), true
		}
	}
	return value.Bool(false), true
}
