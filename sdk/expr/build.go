package expr

import "github.com/sighost/sighost/sdk/value"

var tooDeep = "would be " + value.ErrTooDeep.Error()

func evalList(n *node, env *Env) (value.Value, bool) {
	base := len(env.values)
	defer env.dropValues(base)
	size := 0
	for _, operand := range n.operands {
		item, decided := operand.eval(operand, env)
		if decided && isContainer(item) {
			item, decided = nestable(operand, env, item)
		}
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
	base := len(env.values)
	defer env.dropValues(base)
	size := 0
	omitted := make([]int, 0, 4)
	for i, operand := range n.operands {
		field, decided := value.Value{}, true
		if operand.isPicked(env) { // Most fields are passed on, and this saves a call.
			field = env.fields[operand.slot]
		} else {
			field, decided = operand.eval(operand, env)
		}
		if decided && isContainer(field) {
			field, decided = nestable(operand, env, field)
		}
		switch {
		case decided:
			env.values = append(env.values, field)
			size += len(n.keys[i]) + field.Size()
		case env.reason.cause == causeOmitted:
			omitted = append(omitted, i)
		default:
			return undecided()
		}
	}
	fits := env.fits(n, size)
	if !fits {
		return undecided()
	}
	if len(omitted) == 0 {
		return n.packedKeys.Map(env.values[base:]), true
	}
	return mapWithout(n.keys, omitted, env.values[base:]), true
}

// mapWithout pairs the fields with the keys that are left.
func mapWithout(keys []string, omitted []int, fields []value.Value) value.Value {
	entries := make([]value.Entry, 0, 16)
	for i, key := range keys {
		if len(omitted) > 0 && omitted[0] == i {
			omitted = omitted[1:]
		} else {
			entries = append(entries, value.Pair(key, fields[len(entries)]))
		}
	}
	return value.MapOf(entries...)
}

func isContainer(v value.Value) bool { return aContainer.plain.has(kindOf(v)) }

// nestable passes on the map or list that n gave, if it may have a place in another.
func nestable(n *node, env *Env, v value.Value) (value.Value, bool) {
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

func (env *Env) dropValues(base int) { env.values = env.values[:base] }
