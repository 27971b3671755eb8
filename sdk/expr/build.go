package expr

import "github.com/sighost/sighost/sdk/value"

var tooDeep = "would be " + value.ErrTooDeep.Error()

func evalList(n *node, env *Env) (value.Value, bool) {
	base := len(env.values)
	defer env.dropValues(base)
	size := 0
	for _, operand := range n.operands {
		item, decided := evalEntry(operand, env)
		if decided {
			env.values = append(env.values, item)
			size += item.Size()
		} else if env.reason.cause != causeOmitted {
			return undecided()
		}
	}
	fits := env.fits(n, size)
	if !fits {
		return undecided()
	}
	return value.List(env.values[base:]...), true
}

func evalMap(n *node, env *Env) (value.Value, bool) {
	base := len(env.entries)
	defer env.dropEntries(base)
	size := 0
	for i, operand := range n.operands {
		field, decided := evalEntry(operand, env)
		if decided {
			env.entries = append(env.entries, value.Pair(n.keys[i], field))
			size += len(n.keys[i]) + field.Size()
		} else if env.reason.cause != causeOmitted {
			return undecided()
		}
	}
	fits := env.fits(n, size)
	if !fits {
		return undecided()
	}
	return value.MapOf(env.entries[base:]...), true
}

// evalEntry evaluates n for a place in a map or list.
func evalEntry(n *node, env *Env) (value.Value, bool) {
	v, decided := n.eval(n, env)
	if !decided || !aContainer.plain.has(kindOf(v)) {
		return v, decided
	}
	affordable := env.spend(v.Size() * 2 * byteCost)
	if !affordable {
		return undecided()
	}
	if !v.CanNest() {
		return env.fail(n, tooDeep)
	}
	return v, true
}

func omit(c call) (value.Value, bool) {
	c.env.reason = reason{cause: causeOmitted, node: c.node, detail: "gives no value"}
	return undecided()
}

func (env *Env) dropValues(base int)  { env.values = env.values[:base] }
func (env *Env) dropEntries(base int) { env.entries = env.entries[:base] }
