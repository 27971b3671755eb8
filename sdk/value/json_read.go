package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Nulls says what becomes of JSON's null, which no value stands for.
type Nulls uint8

const (
	// RefuseNulls makes any null an error.
	RefuseNulls Nulls = iota
	// NullsAsNaN reads null as NaN: the reverse of how non-finite doubles are written.
	NullsAsNaN
	// OmitNulls leaves out a null field, reads a null item as NaN so that the others keep
	// their places, and refuses a null that stands alone.
	OmitNulls
)

// ErrNull reports a null that cannot be represented.
var ErrNull = errors.New("null is not a value")

// ParseJSON reads one JSON value. A number without fraction or exponent is an int, and is refused
// if it does not fit; any other is a double. Nulls and repeated keys are refused.
func ParseJSON(text []byte) (Value, error) { return ParseJSONWith(text, RefuseNulls) }

// ParseJSONWith is [ParseJSON] with a choice for nulls.
func ParseJSONWith(text []byte, nulls Nulls) (Value, error) {
	p := parser{text: borrow(text), nulls: nulls}
	v, err := p.document()
	if err != nil {
		return Value{}, fmt.Errorf("JSON value, at byte %d: %w", p.at, err)
	}
	return v, nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler] with [ParseJSON].
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = ParseJSON(text)
	return err
}

// parser writes maps and lists straight into their packed form.
type parser struct {
	text   string
	at     int
	nulls  Nulls
	packed []byte
}

func (p *parser) document() (v Value, err error) {
	if c := p.peek(); c == '{' || c == '[' {
		p.packed = make([]byte, 0, len(p.text)+2*containerHeader)
		if err = p.entry(0); err == nil {
			v, _ = cutPacked(borrow(p.packed))
		}
	} else {
		v, err = p.scalar(p.nulls == NullsAsNaN)
		v = v.Clone()
	}
	if p.peek(); err == nil && p.at < len(p.text) {
		err = p.expected("the end")
	}
	return v, err
}

// scalar's strings may point into the text.
func (p *parser) scalar(nullIsNaN bool) (Value, error) {
	switch c := p.peek(); {
	case c == '"':
		text, err := p.quoted()
		return String(text), err
	case c == '-' || isDigit(c):
		return p.number()
	case p.take("true"):
		return Bool(true), nil
	case p.take("false"):
		return Bool(false), nil
	case !p.take("null"):
		return Value{}, p.expected("a value")
	case nullIsNaN:
		return Double(math.NaN()), nil
	default:
		p.at -= len("null")
		return Value{}, ErrNull
	}
}

// entry packs the next value, which lies inside depth containers.
func (p *parser) entry(depth int) error {
	kind, closing := KindList, "]"
	switch p.peek() {
	case '{':
		kind, closing = KindMap, "}"
	case '[':
	default:
		v, err := p.scalar(p.nulls != RefuseNulls)
		p.packed = appendPacked(p.packed, v)
		return err
	}
	if depth == MaxDepth {
		return ErrTooDeep
	}
	p.at++
	p.packed = append(p.packed, byte(kind), 0, 0, 0, 0)
	start := len(p.packed)
	for first := true; !p.take(closing); first = false {
		if !first && !p.take(",") {
			return p.expected(`"," or "` + closing + `"`)
		}
		var err error
		if kind == KindMap {
			err = p.field(depth + 1)
		} else {
			err = p.entry(depth + 1)
		}
		if err != nil {
			return err
		}
	}
	binary.LittleEndian.PutUint32(p.packed[start-4:], uint32(len(p.packed)-start))
	if kind == KindMap {
		return sortFields(p.packed[start:])
	}
	return nil
}

func (p *parser) field(depth int) error {
	if p.peek() != '"' {
		return p.expected("a quoted key")
	}
	key, err := p.quoted()
	if err != nil {
		return err
	}
	if !p.take(":") {
		return p.expected(`":"`)
	}
	if p.nulls == OmitNulls && p.take("null") {
		return nil
	}
	p.packed = appendText(p.packed, key)
	return p.entry(depth)
}

// sortFields puts a map's packed fields in the order of their keys, in place.
func sortFields(packed []byte) error {
	type field struct{ key, whole string }
	fields := make([]field, 0, 16)
	for rest := borrow(packed); rest != ""; {
		key, after := cutText(rest)
		_, after = cutPacked(after)
		fields, rest = append(fields, field{key, rest[:len(rest)-len(after)]}), after
	}
	byKey := func(a, b field) int { return strings.Compare(a.key, b.key) }
	inOrder := slices.IsSortedFunc(fields, byKey)
	if !inOrder {
		slices.SortFunc(fields, byKey)
	}
	for i := 1; i < len(fields); i++ {
		if fields[i].key == fields[i-1].key {
			return fmt.Errorf("the key %.64q is repeated", fields[i].key)
		}
	}
	if !inOrder {
		sorted := make([]byte, 0, len(packed))
		for _, f := range fields {
			sorted = append(sorted, f.whole...)
		}
		copy(packed, sorted)
	}
	return nil
}
