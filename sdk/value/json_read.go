package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"sync"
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
	p := newParser(text, nulls, false)
	v, err := p.document()
	v = v.Clone()
	p.release()
	return v, err
}

// ParseSignal reads JSON as devices write it, so that one odd field does not cost the rest of a
// reading. It holds the rules for signals, wherever they enter. Beyond [OmitNulls]:
//
//   - nan, inf, their other spellings, a number beyond a double's range and a missing value are null.
//   - In a map or list, an int beyond 64 bits is the string of its digits.
//   - A number may have a plus, leading zeros, or a point with digits on one side only.
//   - A string keeps control characters, bytes that are not UTF-8, and unknown escapes.
//   - Of a repeated key, the last counts. A comma may follow the last entry.
//   - A byte order mark before the value, and NULs after it, are skipped.
//
// The result shares no memory with text.
func ParseSignal(text []byte) (Value, error) {
	p := newParser(text, OmitNulls, true)
	v, err := p.document()
	v = v.Clone()
	p.release()
	return v, err
}

// AddSignal appends what [ParseSignal] reads from text, without allocating. It refuses a value
// over [MaxWireSize] with a [*SizeError].
func (b *Batch) AddSignal(text []byte) error {
	p := newParser(text, OmitNulls, true)
	v, err := p.document()
	if err == nil {
		err = b.addWithinLimit(v)
	}
	p.release()
	return err
}

// AddSignalIn is [Batch.AddSignal] for a map that has the signal under key, beside the other fields.
func (b *Batch) AddSignalIn(text []byte, key string, others ...Entry) error {
	p := newParser(text, OmitNulls, true)
	defer p.release()
	v, err := p.document()
	if err != nil {
		return err
	}
	if !v.CanNest() {
		return ErrTooDeep
	}
	var room [4]Entry
	entries := append(append(room[:0], Pair(key, v)), others...)
	start := len(p.packed)
	p.packed = appendFields(p.packed, entries)
	return b.addWithinLimit(Value{kind: KindMap, data: borrow(p.packed[start:])})
}

func (b *Batch) addWithinLimit(v Value) error {
	if v.Size() > MaxWireSize {
		return &SizeError{Size: v.Size()}
	}
	b.Add(v)
	return nil
}

// SizeError reports a value over [MaxWireSize].
type SizeError struct{ Size int }

func (e *SizeError) Error() string {
	return fmt.Sprintf("the value takes %d bytes in memory, over the limit of %d", e.Size, MaxWireSize)
}

// UnmarshalJSON implements [encoding/json.Unmarshaler] with [ParseJSON].
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = ParseJSON(text)
	return err
}

// parser writes maps and lists straight into their packed form.
type parser struct {
	text    string
	at      int
	nulls   Nulls
	lenient bool // the rules of ParseSignal

	// These keep their memory from one text to the next.
	packed    []byte
	fields    []fieldSpan // of the maps that are open, outermost first
	unescaped []byte      // the strings that had escapes
	padded    []byte      // the text and the padding, if the text is a map or list
	layouts   layouts
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func newParser(text []byte, nulls Nulls, lenient bool) *parser {
	p := parsers.Get().(*parser)
	p.begin(text, nulls, lenient)
	return p
}

func (p *parser) begin(text []byte, nulls Nulls, lenient bool) {
	p.text, p.at, p.nulls, p.lenient = borrow(text), 0, nulls, lenient
	p.packed, p.fields, p.unescaped = p.packed[:0], p.fields[:0], p.unescaped[:0]
}

func (p *parser) release() {
	const maxPooledText = 64 << 10
	if len(p.text) <= maxPooledText {
		p.text = ""
		parsers.Put(p)
	}
}

// document reads the whole text. The result points into the text or the parser.
func (p *parser) document() (Value, error) {
	const byteOrderMark = "\uFEFF"
	if p.lenient && strings.HasPrefix(p.text, byteOrderMark) {
		p.at = len(byteOrderMark)
	}
	v, err := p.root()
	if err == nil {
		err = p.end()
	}
	if err != nil {
		return Value{}, fmt.Errorf("JSON value, at byte %d: %w", p.at, err)
	}
	return v, nil
}

func (p *parser) root() (Value, error) {
	first := p.peek()
	if first == '{' || first == '[' {
		p.padded = append(append(p.padded[:0], p.text...), padding[:]...)
		p.text = borrow(p.padded[:len(p.text)]) // Or the layouts would keep the caller's memory alive.
		err := p.record(0)
		if err != nil {
			return Value{}, err
		}
		return Value{kind: Kind(p.packed[0]), data: borrow(p.packed[containerHeader:])}, nil
	}
	v, err := p.scalar(0)
	if errors.Is(err, errAbsent) {
		if p.nulls == NullsAsNaN {
			return Double(math.NaN()), nil
		}
		p.at = 0
		return Value{}, ErrNull
	}
	return v, err
}

func (p *parser) end() error {
	for p.peek() == 0 && p.at < len(p.text) && p.lenient {
		p.at++
	}
	if p.at < len(p.text) {
		return p.expected("the end")
	}
	return nil
}

// record is container for a whole signal or an item of a list, which are what tends to repeat.
func (p *parser) record(depth int) error {
	if p.lenient && p.text[p.at] == '{' {
		return p.knownMap(depth)
	}
	return p.container(depth)
}

// container packs the map or list that starts here, inside depth others.
func (p *parser) container(depth int) error {
	if depth == MaxDepth {
		return ErrTooDeep
	}
	kind := KindList
	if p.text[p.at] == '{' {
		kind = KindMap
	}
	p.at++
	p.packed = append(p.packed, byte(kind), 0, 0, 0, 0)
	start := len(p.packed)
	var err error
	if kind == KindMap {
		err = p.mapFields(depth + 1)
	} else {
		err = p.listItems(depth + 1)
	}
	binary.LittleEndian.PutUint32(p.packed[start-4:], uint32(len(p.packed)-start))
	return err
}

func (p *parser) listItems(depth int) error {
	more := p.peek() != ']'
	for more {
		var err error
		if p.peek() == '{' {
			err = p.record(depth)
		} else {
			err = p.entry(depth)
		}
		if err != nil {
			if !errors.Is(err, errAbsent) {
				return err
			}
			p.packed = appendPacked(p.packed, Double(math.NaN()))
		}
		more, err = p.separator(']')
		if err != nil {
			return err
		}
	}
	p.at++
	return nil
}

func (p *parser) mapFields(depth int) error {
	first := len(p.fields)
	more := p.peek() != '}'
	for more {
		var err error
		found := p.plainFields()
		if !found {
			err = p.field(depth)
		}
		if err != nil {
			return err
		}
		more, err = p.separator('}')
		if err != nil {
			return err
		}
	}
	p.at++
	err := p.sortFields(p.fields[first:])
	p.fields = p.fields[:first]
	return err
}

// separator consumes the comma after an entry, and reports whether another entry follows. If none
// does, closing comes next.
func (p *parser) separator(closing byte) (more bool, err error) {
	switch p.peek() {
	case ',':
		p.at++
		return !p.lenient || p.peek() != closing, nil
	case closing:
		return false, nil
	default:
		return false, p.expected(`"," or "` + string(closing) + `"`)
	}
}

func (p *parser) field(depth int) error {
	if p.peek() != '"' {
		return p.expected("a quoted key")
	}
	start := len(p.packed)
	key, err := p.quoted()
	if err != nil {
		return err
	}
	p.packed = appendText(p.packed, key)
	first, _ := paddedWords(view(key))
	if p.peek() != ':' {
		return p.expected(`":"`)
	}
	p.at++
	err = p.entry(depth)
	if err != nil {
		if !errors.Is(err, errAbsent) {
			return err
		}
		if p.nulls == OmitNulls {
			p.packed = p.packed[:start]
			return nil
		}
		p.packed = appendPacked(p.packed, Double(math.NaN()))
	}
	p.fields = append(p.fields, fieldSpan{bits.ReverseBytes64(first), uint32(start), uint32(len(p.packed))})
	return nil
}

// entry packs the next value, which lies inside depth containers.
func (p *parser) entry(depth int) error {
	switch p.peek() {
	case '{', '[':
		return p.container(depth)
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		kind, number, end := cutPlainNumber(p.text, p.at)
		if end > p.at {
			p.at = end
			p.packed = appendPackedHead(p.packed, Value{kind: kind, bits: number})
			return nil
		}
	}
	v, err := p.scalar(depth)
	if err == nil {
		p.packed = appendPacked(p.packed, v)
	}
	return err
}
