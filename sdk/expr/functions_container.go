package expr

import (
	"slices"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/value"
)

// unpackCost is for each byte of a map or list whose entries are all taken out. An entry may be 2
// bytes packed, and is 32 as a Value.
const unpackCost = 32

var aSequence = &operandType{name: "a string, bytes or a list", plain: kindWords | kindBytes | kindList}

func length(c call) (value.Value, bool) {
	if text, isString := c.args[0].AsString(); isString {
		return value.Int(int64(utf8.RuneCountInString(text))), true
	}
	return value.Int(int64(c.args[0].Len())), true
}

// affordUnpacking pays for taking out the entries of all arguments.
func (c call) affordUnpacking() bool {
	size := 0
	for _, argument := range c.args {
		size += argument.Size()
	}
	return c.env.spend(size * unpackCost)
}

func keys(c call) (value.Value, bool) {
	affordable := c.env.spend(c.args[0].Len() * 2 * callCost)
	if !affordable {
		return undecided()
	}
	var names []value.Value
	for key := range c.args[0].Fields() {
		names = append(names, value.String(key))
	}
	return value.List(names...), true
}

// entries returns {key, value} for each field.
func entries(c call) (value.Value, bool) {
	var items []value.Value
	for key, field := range c.args[0].Fields() {
		affordable := c.env.spend(4*callCost + field.Size()*unpackCost)
		if !affordable {
			return undecided()
		}
		item := value.MapOf(value.Pair("key", value.String(key)), value.Pair("value", field))
		if !item.CanNest() {
			return c.fail(tooDeep)
		}
		items = append(items, item)
	}
	return value.List(items...), true
}

// merge takes each field from the last map that has it.
func merge(c call) (value.Value, bool) {
	affordable := c.affordUnpacking()
	if !affordable {
		return undecided()
	}
	merged := c.args[0]
	for _, later := range c.args[1:] {
		affordable = c.env.spend(merged.Size() * byteCost)
		if !affordable {
			return undecided()
		}
		merged = value.Merge(merged, later)
	}
	return merged, true
}

// concat joins lists if the first argument is one, and otherwise the arguments' texts.
func concat(c call) (value.Value, bool) {
	if c.args[0].Kind() != value.KindList {
		return concatTexts(c)
	}
	affordable := c.affordUnpacking()
	if !affordable {
		return undecided()
	}
	var items []value.Value
	for i, argument := range c.args {
		if argument.Kind() != value.KindList {
			return c.unfit(i, "a list")
		}
		items = slices.AppendSeq(items, argument.Items())
	}
	return value.List(items...), true
}

// slice returns a part of a string, bytes or a list. A negative place counts from the end.
func slice(c call) (value.Value, bool) {
	if data, isBytes := c.args[0].AsBytes(); isBytes {
		return value.Bytes(part(data, c.args[1:])), true
	}
	affordable := c.affordUnpacking()
	if !affordable {
		return undecided()
	}
	if text, isString := c.args[0].AsString(); isString {
		return value.String(string(part([]rune(text), c.args[1:]))), true
	}
	return value.List(part(slices.Collect(c.args[0].Items()), c.args[1:])...), true
}

func part[T any](whole []T, places []value.Value) []T {
	size := int64(len(whole))
	bounds := [2]int64{0, size}
	for i, place := range places {
		bounds[i] = integer(place)
		if bounds[i] < 0 {
			bounds[i] += size
		}
		bounds[i] = min(max(bounds[i], 0), size)
	}
	return whole[bounds[0]:max(bounds[0], bounds[1])]
}
