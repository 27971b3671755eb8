package expr

import (
	"math"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// kinds is a set of value kinds: what a node may give, or what an operand may be.
type kinds uint16

const (
	kindInt    kinds = 1 << value.KindInt
	kindBool   kinds = 1 << value.KindBool
	kindDouble kinds = 1 << value.KindDouble
	kindWords  kinds = 1 << value.KindString // a string, whatever it spells
	kindBytes  kinds = 1 << value.KindBytes
	kindMap    kinds = 1 << value.KindMap
	kindList   kinds = 1 << value.KindList
	// kindNumeral comes with kindWords where the string may spell a number.
	kindNumeral kinds = kindList << 1

	kindString = kindWords | kindNumeral
	kindNumber = kindInt | kindDouble
	kindAny    = kindNumber | kindBool | kindString | kindBytes | kindMap | kindList
)

func (k kinds) has(other kinds) bool { return k&other != 0 }

func kindOf(v value.Value) kinds { return 1 << (v.Kind() & 7) }

func kindsOfConstant(v value.Value) kinds {
	_, isNumeric := Number(v)
	if isNumeric && v.Kind() == value.KindString {
		return kindString
	}
	return kindOf(v)
}

func (k kinds) String() string {
	var names []string
	for kind, name := range [...]string{"an int", "a bool", "a double", "a string", "bytes", "a map", "a list"} {
		if k.has(1 << kind) {
			names = append(names, name)
		}
	}
	return strings.Replace(strings.Join(names, " or "), "an int or a double", "a number", 1)
}

// operandType is what an operator, a function or a capsule needs of a value.
type operandType struct {
	name string
	// plain are the kinds that it takes as they are.
	plain kinds
	// convert turns some values of the convertible kinds into plain ones.
	convertible kinds
	convert     func(value.Value) (value.Value, bool)
}

var (
	anything      = &operandType{name: "a value", plain: kindAny}
	aBool         = &operandType{name: "a bool", plain: kindBool}
	aString       = &operandType{name: "a string", plain: kindWords}
	aMap          = &operandType{name: "a map", plain: kindMap}
	aList         = &operandType{name: "a list", plain: kindList}
	aContainer    = &operandType{name: "a map or a list", plain: kindMap | kindList}
	aCollection   = &operandType{name: "a string, a map or a list", plain: kindWords | kindMap | kindList}
	aSized        = &operandType{name: "a string, bytes, a map or a list", plain: kindWords | kindBytes | kindMap | kindList}
	anOrdered     = &operandType{name: "a number or a string", plain: kindNumber | kindWords}
	aNumber       = &operandType{"a number", kindNumber, kindNumeral, Number}
	aNumberOrBool = &operandType{"a number", kindNumber | kindBool, kindNumeral, Number}
	aNumberOrList = &operandType{"a number or a list", kindNumber | kindList, kindNumeral, Number}
	anInt         = &operandType{"an int", kindInt, kindNumeral, spelledInt}
	aWholeNumber  = &operandType{"a whole number", kindInt, kindDouble | kindNumeral, wholeNumber}
	aKey          = &operandType{"a string or an int", kindWords | kindInt, kindDouble, wholeNumber}
)

func (t *operandType) admits(k kinds) bool { return k.has(t.plain | t.convertible) }

// take returns v, which n gave, as a plain value of type t.
func (t *operandType) take(env *Env, n *node, v value.Value) (value.Value, bool) {
	if t.plain.has(kindOf(v)) {
		return v, true
	}
	if t.convert == nil {
		return env.unfit(n, v, t.name)
	}
	affordable := env.spend(v.Size() * byteCost)
	if !affordable {
		return undecided()
	}
	converted, ok := t.convert(v)
	if !ok {
		return env.unfit(n, v, t.name)
	}
	return converted, true
}

func spelledInt(v value.Value) (value.Value, bool) {
	n, ok := Number(v)
	return n, ok && n.Kind() == value.KindInt
}

// wholeNumber takes a double only where it stands for one int: beyond 2^53 it stands for many.
func wholeNumber(v value.Value) (value.Value, bool) {
	n, ok := Number(v)
	if !ok || n.Kind() == value.KindInt {
		return n, ok
	}
	f := float(n)
	return value.Int(int64(f)), f == math.Trunc(f) && math.Abs(f) <= 1<<53
}

// These read an operand whose type has been checked.

func float(v value.Value) float64 {
	f, _ := v.AsNumber()
	return f
}

func integer(v value.Value) int64 {
	n, _ := v.AsInt()
	return n
}

func str(v value.Value) string {
	s, _ := v.AsString()
	return s
}

func raw(v value.Value) string {
	data, _ := v.BytesView()
	return data
}

func isTrue(v value.Value) bool {
	b, _ := v.AsBool()
	return b
}

// isFinite is false also for NaN, as every comparison with that is.
func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
