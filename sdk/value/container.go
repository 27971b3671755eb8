package value

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// ErrTooDeep reports nesting beyond [MaxDepth].
var ErrTooDeep = errors.New("nested more than " + strconv.Itoa(MaxDepth) + " levels deep")

// List returns a list of the items. It panics with [ErrTooDeep] if an item is already [MaxDepth] deep.
func List(items ...Value) Value {
	size := 0
	for i := range items {
		items[i].mustNest()
		size += items[i].Size() + 1
	}
	packed := make([]byte, 0, size)
	for i := range items {
		if item := &items[i]; item.kind == KindDouble { // Most items are, and this saves a call.
			packed = binary.LittleEndian.AppendUint64(append(packed, byte(KindDouble)), item.bits)
		} else {
			packed = appendPacked(packed, *item)
		}
	}
	return Value{kind: KindList, data: borrow(packed)}
}

// Map returns a map of the fields. It panics with [ErrTooDeep] if a field is already [MaxDepth] deep.
func Map(fields map[string]Value) Value {
	entries := make([]Entry, 0, 16)
	for key, field := range fields {
		entries = append(entries, Entry{key, field})
	}
	return MapOf(entries...)
}

// Entry is a field for [MapOf].
type Entry struct {
	key   string
	value Value
}

// Pair returns an Entry.
func Pair(key string, v Value) Entry { return Entry{key, v} }

// Key returns the entry's key.
func (e Entry) Key() string { return e.key }

// MapOf is [Map] without a Go map, and several times faster if the keys are given in ascending order.
// It sorts entries in place, and panics if a key is repeated.
func MapOf(entries ...Entry) Value {
	size := 0
	for i := range entries {
		size += len(entries[i].key) + entries[i].value.Size() + 2
	}
	return Value{kind: KindMap, data: borrow(appendFields(make([]byte, 0, size), entries))}
}

func appendFields(dst []byte, entries []Entry) []byte {
	for i := 1; i < len(entries); i++ {
		if !before(entries[i-1].key, entries[i].key) {
			sortEntries(entries)
			break
		}
	}
	for i := range entries {
		e := &entries[i]
		e.value.mustNest()
		dst = appendPacked(appendText(dst, e.key), e.value)
	}
	return dst
}

// before is a < b, without a call where their first bytes settle it.
func before(a, b string) bool {
	if a != "" && b != "" && a[0] != b[0] {
		return a[0] < b[0]
	}
	return a < b
}

func sortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.key, b.key) })
	for i := 1; i < len(entries); i++ {
		if entries[i-1].key == entries[i].key {
			panic("the key " + strconv.Quote(entries[i].key) + " is repeated")
		}
	}
}

// CanNest reports whether v may be put in a map or list: whether it is less than [MaxDepth] deep.
func (v Value) CanNest() bool {
	return len(v.data) < (MaxDepth-1)*containerHeader || v.largeCanNest() // Each level takes a header.
}

func (v Value) mustNest() {
	if !v.CanNest() {
		panic(ErrTooDeep)
	}
}

// largeCanNest first counts the bytes that could be the tag of a map or list, which is far quicker than a scan.
func (v Value) largeCanNest() bool {
	if !v.isContainer() {
		return true
	}
	tags := strings.Count(v.data, string(rune(KindMap))) + strings.Count(v.data, string(rune(KindList)))
	return tags < MaxDepth-1 || v.Depth() < MaxDepth
}

func (v Value) isContainer() bool { return v.kind == KindMap || v.kind == KindList }

// Items yields the items of a list in order, and nothing for any other kind.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.kind != KindList {
			return
		}
		for rest := v.data; rest != ""; {
			var item Value
			item, rest = cutPacked(rest)
			if !yield(item) {
				return
			}
		}
	}
}

// CutItem returns the first item of a list, and the list of the others. It copies nothing.
func (v Value) CutItem() (first, rest Value, found bool) {
	if v.kind != KindList || v.data == "" {
		return Value{}, v, false
	}
	first, v.data = cutPacked(v.data)
	return first, v, true
}

// Fields yields the fields of a map by ascending key, and nothing for any other kind.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.kind != KindMap {
			return
		}
		for rest := v.data; rest != ""; {
			var key string
			var field Value
			key, rest = cutText(rest)
			field, rest = cutPacked(rest)
			if !yield(key, field) {
				return
			}
		}
	}
}

// Field returns the field of a map with that key.
func (v Value) Field(key string) (Value, bool) {
	rest := findField(v.packedFields(), key)
	if rest == "" {
		return Value{}, false
	}
	field, _ := cutPacked(rest)
	return field, true
}

// Item returns the item of a list at that index.
func (v Value) Item(index int) (Value, bool) {
	for item := range v.Items() {
		if index == 0 {
			return item, true
		}
		index--
	}
	return Value{}, false
}

// Len counts the entries of a map or list, or the bytes of a string or bytes.
func (v Value) Len() int {
	if !v.isContainer() {
		return len(v.data)
	}
	n := 0
	v.eachChild(func(Value) { n++ })
	return n
}

// Depth is 0 for a scalar, and for a map or list one more than its deepest entry.
func (v Value) Depth() int {
	if !v.isContainer() {
		return 0
	}
	deepest := 0
	v.eachChild(func(child Value) { deepest = max(deepest, child.Depth()) })
	return deepest + 1
}

func (v Value) eachChild(visit func(Value)) {
	for item := range v.Items() {
		visit(item)
	}
	for _, field := range v.Fields() {
		visit(field)
	}
}

// Merge returns a map with the fields of both maps. Where both have a key, later's field counts.
// Any other kind counts as an empty map.
func Merge(earlier, later Value) Value {
	a, b := earlier.packedFields(), later.packedFields()
	packed := make([]byte, 0, len(a)+len(b))
	for a != "" && b != "" {
		aKey, aSize := firstField(a)
		bKey, bSize := firstField(b)
		switch strings.Compare(aKey, bKey) {
		case -1:
			packed, a = append(packed, a[:aSize]...), a[aSize:]
		case 0:
			a = a[aSize:]
		default:
			packed, b = append(packed, b[:bSize]...), b[bSize:]
		}
	}
	return Value{kind: KindMap, data: borrow(append(append(packed, a...), b...))}
}

func (v Value) packedFields() string {
	if v.kind != KindMap {
		return ""
	}
	return v.data
}

// firstField returns the first key of packed fields, and the length of that key and its value.
func firstField(packed string) (key string, size int) {
	key, rest := cutText(packed)
	_, rest = cutPacked(rest)
	return key, len(packed) - len(rest)
}
