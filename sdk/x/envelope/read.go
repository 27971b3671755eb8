package envelope

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/sighost/sighost/sdk/value"
)

var errWrongType = errors.New("the value is not of its type")

// ParseValue reads the field "value" of a signal, whose field "type" says kind.
func ParseValue(kind, text []byte) (value.Value, error) {
	v, err := value.ParseJSONWith(text, value.NullsAsNaN)
	if err != nil || v.Kind().String() == string(kind) {
		return v, err
	}
	if encoded, ok := v.AsString(); ok && string(kind) == "bytes" {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return value.Bytes(decoded), err
	}
	if number, ok := v.AsNumber(); ok && string(kind) == "double" {
		return value.Double(number), nil
	}
	return v, errWrongType
}

// Line is a signal's line of the history, in pieces that point into it.
type Line struct {
	Terminal []byte
	// T and At are Unix milliseconds. At is 0 for a signal without a time of its own.
	T, At       int64
	Kind, Value []byte
}

// Cut takes a line that is written exactly as the history writes it, and reports whether it is one. That
// is many times faster than a JSON parser, which is there for all other lines.
func (l *Line) Cut(text []byte) bool {
	text, named := bytes.CutPrefix(text, []byte(`{"terminal":"`))
	l.Terminal, text = cutAtQuote(text)
	text, timed := bytes.CutPrefix(text, []byte(`","t":`))
	l.T, text = cutNumber(text)
	l.At = 0
	if rest, hasOwnTime := bytes.CutPrefix(text, []byte(`,"at":`)); hasOwnTime {
		l.At, text = cutNumber(rest)
	}
	text, typed := bytes.CutPrefix(text, []byte(`,"type":"`))
	l.Kind, text = cutAtQuote(text)
	text, valued := bytes.CutPrefix(text, []byte(`","value":`))
	text, ended := bytes.CutSuffix(text, []byte("}"))
	l.Value = text
	return named && timed && typed && valued && ended && bytes.IndexByte(l.Terminal, '\\') < 0
}

func cutAtQuote(text []byte) (before, rest []byte) {
	end := max(bytes.IndexByte(text, '"'), 0)
	return text[:end], text[end:]
}

// cutNumber reads up to 18 digits, which cannot overflow. Without any, nothing is left.
func cutNumber(text []byte) (number int64, rest []byte) {
	n := 0
	for ; n < min(len(text), 18) && text[n]-'0' < 10; n++ {
		number = number*10 + int64(text[n]-'0')
	}
	if n == 0 {
		return 0, nil
	}
	return number, text[n:]
}
