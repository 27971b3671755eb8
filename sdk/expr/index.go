package expr

import "github.com/sighost/sighost/sdk/value"

const (
	// indexCost is for each entry of an index.
	indexCost = 100
	// rowSize is the size up to which a map or list inside an indexed one is scanned. An index for
	// each row would take more memory than the table.
	rowSize = 2048
)

// indexed is a value whose entries are found in constant time, such as a table with a limit for each
// of 10,000 devices. A small one has only its value.
type indexed struct {
	value   value.Value
	entries []indexed
	// places are those in entries: of a map's keys, or of the items of a list that has only strings.
	places map[string]int
}

func newIndexed(v value.Value) *indexed {
	x := &indexed{value: v}
	x.build()
	return x
}

func (x *indexed) build() {
	if !isContainer(x.value) {
		return
	}
	count := x.value.Len()
	x.entries = make([]indexed, 0, count)
	if x.value.Kind() == value.KindMap || hasOnlyStrings(x.value) {
		x.places = make(map[string]int, count)
	}
	for key, field := range x.value.Fields() {
		x.add(key, field)
	}
	for item := range x.value.Items() {
		x.add(str(item), item)
	}
}

func (x *indexed) add(key string, v value.Value) {
	entry := indexed{value: v}
	if v.Size() > rowSize {
		entry.build()
	}
	if x.places != nil {
		x.places[key] = len(x.entries)
	}
	x.entries = append(x.entries, entry)
}

func hasOnlyStrings(list value.Value) bool {
	for item := range list.Items() {
		if item.Kind() != value.KindString {
			return false
		}
	}
	return true
}

// indexOf returns v with an index, if v is large and the budget covers one. Otherwise it returns nil.
func indexOf(env *Env, v value.Value) *indexed {
	if v.Size() <= smallSize || !isContainer(v) {
		return nil
	}
	affordable := env.spend(v.Size()*byteCost + v.Len()*indexCost)
	if !affordable {
		return nil
	}
	return newIndexed(v)
}

// indexConstant gives n an index if it is a large constant.
func (n *node) indexConstant(env *Env) {
	if n.isConstant() && n.index == nil {
		n.index = indexOf(env, n.constant)
	}
}

func (n *node) isLookUp() bool { return n.form == formField || n.form == formIndex }

// isIndexed reports whether n may have an index, or is a look-up at any depth into what may.
func (n *node) isIndexed() bool {
	return n.index != nil || n.compute != nil || (n.isLookUp() && n.operands[0].isIndexed())
}

func evalIndexedLookUp(n *node, env *Env) (value.Value, bool) {
	entry, decided := n.lookUpIndexed(env)
	return entry.value, decided
}

// evalIndexed evaluates a node that isIndexed.
func (n *node) evalIndexed(env *Env) (indexed, bool) {
	switch {
	case n.index != nil:
		return *n.index, true
	case n.compute != nil:
		return n.recallIndexed(env)
	default:
		return n.lookUpIndexed(env)
	}
}

func (n *node) lookUpIndexed(env *Env) (indexed, bool) {
	parent, decided := n.operands[0].evalIndexed(env)
	if !decided {
		return indexed{}, false
	}
	key, decided := n.evalIndexInto(env, parent.value)
	if !decided {
		return indexed{}, false
	}
	entry, found := parent.lookUp(env, key)
	if !found {
		env.missing(n, parent.value, key)
	}
	return entry, found
}

// lookUp takes a string for a map, and an int for anything else.
func (x indexed) lookUp(env *Env, key value.Value) (indexed, bool) {
	if x.entries == nil {
		v, found := lookUp(env, x.value, key)
		return indexed{value: v}, found
	}
	place := integer(key)
	if key.Kind() == value.KindString {
		place = x.placeOf(env, str(key))
	}
	if place < 0 || place >= int64(len(x.entries)) {
		return indexed{}, false
	}
	return x.entries[place], true
}

// placeOf returns -1 for a key that is not among x's places.
func (x indexed) placeOf(env *Env, key string) int64 {
	env.spend(entryCost + len(key))
	place, found := x.places[key]
	if !found {
		return -1
	}
	return int64(place)
}
