package value

// Keys is a fixed set of keys, for code that reads or builds many maps with them. Any number of
// goroutines may use it at once.
type Keys struct {
	keys []packedKey
	size int // of them all, packed
}

type packedKey struct {
	packed        string
	first, second uint64 // the start of packed
	initial       byte   // the name's first, or 0
}

// NewKeys panics unless the names ascend.
func NewKeys(names ...string) *Keys {
	k := new(Keys)
	for i, name := range names {
		if i > 0 && names[i-1] >= name {
			panic("the keys do not ascend")
		}
		packed := appendText(nil, name)
		key := packedKey{packed: string(packed)}
		key.first, key.second = paddedWords(packed)
		if name != "" {
			key.initial = name[0]
		}
		k.keys = append(k.keys, key)
		k.size += len(packed)
	}
	return k
}

// Len counts the keys.
func (k *Keys) Len() int { return len(k.keys) }

// Pick reads a map in one pass, and puts its field for the ith key into fields[i]. Bit i of the result
// says that it has one. It panics if there are more than 64 keys.
func (k *Keys) Pick(m Value, fields []Value) (found uint64) {
	if len(k.keys) > 64 {
		panic("there are more than 64 keys to pick")
	}
	packed, keys := m.packedFields(), k.keys
	from := 0 // no key that is yet to be picked stands before this
	for i := range keys {
		key := &keys[i]
		for at := from; at < len(packed); at = valueEnd(packed, at) {
			field := at
			size, name := uvarintAt(packed, at)
			at = name + int(size)
			// The first bytes settle most comparisons.
			if size > 0 && packed[name] > key.initial {
				break
			}
			if size > 0 && packed[name] < key.initial {
				from = field
				continue
			}
			if packed[field:at] == key.packed {
				var rest string
				fields[i], rest = cutPacked(packed[at:])
				found |= 1 << (i & 63)
				from = len(packed) - len(rest)
				break
			}
		}
	}
	return found
}

// Map is like the function [Map], with one field for each key, in their order.
func (k *Keys) Map(fields []Value) Value {
	keys := k.keys
	fields = fields[:len(keys)]
	size := k.size + len(fields)*maxHeadSize + twoWords - maxHeadSize // The last key's two words must fit too.
	for i := range fields {
		fields[i].mustNest()
		size += len(fields[i].data)
	}
	packed := make([]byte, 0, size)
	for i := range fields {
		if key := &keys[i]; len(key.packed) <= twoWords {
			putTwoWords(packed, len(packed), key.first, key.second)
			packed = packed[:len(packed)+len(key.packed)]
		} else {
			packed = append(packed, key.packed...)
		}
		packed = appendPacked(packed, fields[i])
	}
	return Value{kind: KindMap, data: borrow(packed)}
}
