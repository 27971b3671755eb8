package expr

import (
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/value"
)

// smallSize is the size of a map or list up to which a scan is as good as an index.
const smallSize = 256

var anIndexable = &operandType{name: "a map, a list or bytes", plain: kindMap | kindList | kindBytes}

// maxPicked is how many of the input's fields an expression reads in one pass.
const maxPicked = 16

// pickFields has the nodes input.NAME, the commonest part of an expression, take their values from
// one pass over the input. It returns the keys of that pass, or nil if there are none.
func pickFields(nodes []*node) *value.Keys {
	var names []string
	for _, n := range nodes {
		if len(names) < maxPicked && !slices.Contains(names, n.name) {
			names = append(names, n.name)
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	for _, n := range nodes {
		if slot := slices.Index(names, n.name); slot >= 0 {
			n.eval, n.slot, n.slotBit = evalPicked, slot, 1<<slot
		}
	}
	return value.NewKeys(names...)
}

// pick makes that pass, if the input is small.
func (env *Env) pick(keys *value.Keys) {
	if len(env.fields) < keys.Len() {
		env.fields = make([]value.Value, keys.Len())
	}
	if env.Input.Size() <= smallSize {
		env.spend(keys.Len() * env.Input.Size() / 2)
		env.found = keys.Pick(env.Input, env.fields)
	} else {
		env.found = 0
	}
}

// isPicked reports whether n is input.NAME, and the pass has found that field.
func (n *node) isPicked(env *Env) bool { return env.found&n.slotBit != 0 }

func evalPicked(n *node, env *Env) (value.Value, bool) {
	switch {
	case n.isPicked(env):
		return env.fields[n.slot], true
	case env.Input.Kind() == value.KindMap && env.Input.Size() <= smallSize:
		return env.missing(n, env.Input, value.String(n.name))
	default:
		return evalField(n, env)
	}
}

func evalField(n *node, env *Env) (value.Value, bool) {
	parent, decided := n.operands[0].evalAs(env, aMap)
	if !decided {
		return undecided()
	}
	field, found := lookUpField(env, parent, n.name)
	if !found {
		return env.missing(n, parent, value.String(n.name))
	}
	return field, true
}

// lookUpField is [value.Value.Field] within the budget.
func lookUpField(env *Env, m value.Value, key string) (value.Value, bool) {
	if m.Size() <= smallSize {
		env.spend(m.Size() / 2)
		return m.Field(key)
	}
	for name, field := range m.Fields() {
		affordable := env.spend(2*entryCost + len(name)/8)
		if !affordable || name > key {
			break
		}
		if name == key {
			return field, true
		}
	}
	return value.Value{}, false
}

// fieldName returns the key that v, which n gave, names in a map. As for keyed capsules, 7 and 7.0 name "7".
func fieldName(env *Env, n *node, v value.Value) (string, bool) {
	v, decided := aKey.take(env, n, v)
	if decided && v.Kind() == value.KindInt {
		return strconv.FormatInt(integer(v), 10), true
	}
	return str(v), decided
}

func evalIndex(n *node, env *Env) (value.Value, bool) {
	parent, decided := n.operands[0].evalAs(env, anIndexable)
	if !decided {
		return undecided()
	}
	index, decided := n.evalIndexInto(env, parent)
	if !decided {
		return undecided()
	}
	entry, found := lookUp(env, parent, index)
	if !found {
		return env.missing(n, parent, index)
	}
	return entry, true
}

// evalIndexInto returns what the look-up n seeks in parent: a string in a map, an int in a list or bytes.
func (n *node) evalIndexInto(env *Env, parent value.Value) (value.Value, bool) {
	if n.form == formField {
		_, isMap := aMap.take(env, n.operands[0], parent)
		return value.String(n.name), isMap
	}
	_, isIndexable := anIndexable.take(env, n.operands[0], parent)
	if !isIndexable {
		return undecided()
	}
	if parent.Kind() != value.KindMap {
		return n.operands[1].evalAs(env, anInt)
	}
	index, decided := n.operands[1].evalAs(env, anything)
	if !decided {
		return undecided()
	}
	key, decided := fieldName(env, n.operands[1], index)
	return value.String(key), decided
}

func lookUp(env *Env, parent, index value.Value) (value.Value, bool) {
	if parent.Kind() == value.KindMap {
		return lookUpField(env, parent, str(index))
	}
	i := integer(index)
	if i < 0 || i >= int64(parent.Size()) {
		return value.Value{}, false
	}
	if data := raw(parent); i < int64(len(data)) {
		return value.Int(int64(data[i])), true
	}
	affordable := env.spend(int(i) * entryCost)
	if !affordable {
		return value.Value{}, false
	}
	return parent.Item(int(i))
}
