package expr

import (
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// lineElement is a part of a line in InfluxDB's line protocol:
//
//	measurement,tag=value field=1.5,other="text" 1700000000000
type lineElement uint8

const (
	inMeasurement lineElement = iota
	inTags
	inFieldKey
	inFieldValue
	inTimestamp
)

func advanceInLine(at position, text []byte) position {
	for _, c := range text {
		switch {
		case at.backslash:
			at.backslash = false
		case c == '\\':
			at.backslash = true
		case c == '"' && at.element == inFieldValue:
			at.inString = !at.inString
		case at.inString:
		case c == '\n':
			at = position{}
			continue
		case !at.started && (c == ' ' || c == '\t'):
			continue
		default:
			at.element = at.element.after(c)
		}
		at.started = true
	}
	return at
}

// after returns the element that goes on after the unescaped byte c.
func (e lineElement) after(c byte) lineElement {
	switch {
	case c == ',' && e == inMeasurement:
		return inTags
	case c == ' ' && e <= inTags, c == ',' && e == inFieldValue:
		return inFieldKey
	case c == '=' && e == inFieldKey:
		return inFieldValue
	case c == ' ' && e == inFieldValue:
		return inTimestamp
	default:
		return e
	}
}

func appendInLine(dst []byte, at position, v value.Value) (filled []byte, needed string) {
	switch {
	case at.inString:
		return appendEscaped(dst, textOf(v), `"\`), ""
	case at.element == inFieldValue:
		return appendFieldValue(dst, v)
	case at.element == inTimestamp:
		timestamp, isWhole := wholeNumber(v)
		if !isWhole {
			return dst, "a whole number, as a timestamp is"
		}
		return timestamp.AppendJSON(dst), ""
	}
	name := textOf(v)
	// Outside a string, servers disagree on whether a backslash can itself be escaped.
	if name == "" || strings.Contains(name, `\`) || (!at.started && name[0] == '#') {
		return dst, `a name for the line protocol, which is not empty, has no \ and starts no comment`
	}
	if at.element == inMeasurement {
		return appendEscaped(dst, name, ", "), ""
	}
	return appendEscaped(dst, name, ",= "), ""
}

// appendFieldValue writes an int without its suffix i, which makes it a float: devices leave out .0
// at will, and a field that changes its type is refused.
func appendFieldValue(dst []byte, v value.Value) (filled []byte, needed string) {
	number, isNumeric := Number(v)
	switch {
	case isNumeric && isFinite(float(number)):
		return number.AppendJSON(dst), ""
	case v.Kind() == value.KindBool:
		return v.AppendJSON(dst), ""
	case v.Kind() == value.KindString:
		dst = appendEscaped(append(dst, '"'), str(v), `"\`)
		return append(dst, '"'), ""
	default:
		return dst, "a finite number, a bool or a string"
	}
}

// appendEscaped puts a backslash before each special byte, and spells out line breaks and tabs.
func appendEscaped(dst []byte, text, special string) []byte {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for i := range len(text) {
		c := text[i]
		switch {
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case strings.IndexByte(special, c) >= 0:
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
