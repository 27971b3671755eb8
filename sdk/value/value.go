// Package value holds what a signal carries: ints, bools, doubles, strings, bytes, maps and lists.
//
// Values are immutable, so any goroutine may share them. A map or list is held in its packed form,
// which makes it cheap to pass between processes and makes a look-up a scan.
package value

import (
	"math"
	"strconv"
)

// MaxDepth is how deep maps and lists may nest.
const MaxDepth = 32

// Kind is the type of a Value. Its numbers are the tags of the packed form.
type Kind uint8

// The kinds of value. There is no null.
const (
	KindInt Kind = iota
	KindBool
	KindDouble
	KindString
	KindBytes
	KindMap
	KindList
)

var kindNames = [...]string{"int", "bool", "double", "string", "bytes", "map", "list"}

// String returns the name that the feed's "type" field uses.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "kind " + strconv.Itoa(int(k))
}

// ParseKind is the reverse of [Kind.String].
func ParseKind(name string) (Kind, bool) {
	for k, known := range kindNames {
		if name == known {
			return Kind(k), true
		}
	}
	return 0, false
}

// Value is one signal's payload. The zero Value is the int 0.
// Two values are == when they have the same kind and the same bits.
type Value struct {
	kind Kind
	bits uint64 // int, bool, double
	data string // string, bytes, or the packed entries of a map or list
}

// Int returns an int.
func Int(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Bool returns a bool.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Double returns a double. NaN and the infinities are allowed.
func Double(f float64) Value { return Value{kind: KindDouble, bits: math.Float64bits(f)} }

// Widen returns the double that is spelt as f is: 0.1, where a conversion gives 0.10000000149.
func Widen(f float32) float64 {
	var text [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(text[:0], float64(f), 'e', -1, 32)), 64)
	return wide
}

// String returns a string. It need not be valid UTF-8.
func String(s string) Value { return Value{kind: KindString, data: s} }

// Bytes returns a copy of b as a value.
func Bytes(b []byte) Value { return Value{kind: KindBytes, data: string(b)} }

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// AsInt returns v if it is an int.
func (v Value) AsInt() (int64, bool) {
	if v.kind != KindInt {
		return 0, false
	}
	return int64(v.bits), true
}

// AsBool returns v if it is a bool.
func (v Value) AsBool() (b, ok bool) {
	ok = v.kind == KindBool
	return ok && v.bits != 0, ok
}

// AsNumber returns v if it is a double, or an int rounded to the nearest double.
func (v Value) AsNumber() (float64, bool) {
	switch v.kind {
	case KindDouble:
		return math.Float64frombits(v.bits), true
	case KindInt:
		return float64(int64(v.bits)), true
	default:
		return 0, false
	}
}

// AsString returns v if it is a string.
func (v Value) AsString() (string, bool) {
	if v.kind != KindString {
		return "", false
	}
	return v.data, true
}

// AsBytes returns a copy of v if it is bytes.
func (v Value) AsBytes() ([]byte, bool) {
	if v.kind != KindBytes {
		return nil, false
	}
	return []byte(v.data), true
}

// BytesView is [Value.AsBytes] without the copy.
func (v Value) BytesView() (string, bool) {
	if v.kind != KindBytes {
		return "", false
	}
	return v.data, true
}

// Size estimates the bytes that v takes, in constant time. Queues and limits count with it.
func (v Value) Size() int { return 8 + len(v.data) }

// Equal reports whether v == other.
func (v Value) Equal(other Value) bool { return v == other }

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }
