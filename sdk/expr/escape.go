package expr

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/value"
)

// Escape says how a value is written into a template, so that it stays text in what the template is for.
type Escape uint8

const (
	// EscapeNone writes a string as it is, and anything else as JSON.
	EscapeNone Escape = iota
	// EscapeMQTT keeps a value within one level of a topic, unless its place is ${levels(…)}. It refuses an empty level.
	EscapeMQTT
	// EscapeNATS keeps a value within one token of a subject. It refuses an empty one.
	EscapeNATS
	// EscapeURL keeps a value within one segment of a path, or one name or value of a query. In a
	// path it refuses "", "." and "..".
	EscapeURL
	// EscapeForm keeps a value within one name or value of a form's body.
	EscapeForm
	// EscapeHeader keeps a value within the value of an HTTP header.
	EscapeHeader
	// EscapeJSON writes a value's escaped text inside the template's quotes, and its JSON outside them.
	EscapeJSON
	// EscapeLineProtocol writes a value as its place in a line of InfluxDB's line protocol needs.
	EscapeLineProtocol
)

// position is what a template's text so far says about its next place.
type position struct {
	started   bool // something has been written; in the line protocol, on this line
	inQuery   bool
	inString  bool
	backslash bool // the last byte escapes the next
	element   lineElement
}

// advance returns the position after text.
func (e Escape) advance(at position, text []byte) position {
	switch e {
	case EscapeLineProtocol:
		return advanceInLine(at, text)
	case EscapeJSON:
		for _, c := range text {
			if c == '"' && !at.backslash {
				at.inString = !at.inString
			}
			at.backslash = c == '\\' && !at.backslash
		}
	case EscapeURL:
		at.inQuery = at.inQuery || bytes.ContainsAny(text, "?#")
	}
	at.started = at.started || len(text) > 0
	return at
}

// appendValue writes v at a position. If v cannot stand there, needed names what could.
func (e Escape) appendValue(dst []byte, at position, v value.Value) (filled []byte, needed string) {
	if at.backslash {
		return dst, "something that can follow the template's backslash"
	}
	switch e {
	case EscapeNone:
		return appendText(dst, v), ""
	case EscapeJSON:
		return appendInJSON(dst, at, v), ""
	case EscapeLineProtocol:
		return appendInLine(dst, at, v)
	default:
		return e.appendPercentEncoded(dst, at, textOf(v))
	}
}

// appendLevels writes text as one or more levels of an MQTT topic.
func appendLevels(dst []byte, at position, text string) (filled []byte, needed string) {
	for i, level := range strings.Split(text, "/") {
		if i > 0 {
			dst, at.started = append(dst, '/'), true
		}
		dst, needed = EscapeMQTT.appendPercentEncoded(dst, at, level)
		if needed != "" {
			return dst, "names with / between them"
		}
	}
	return dst, ""
}

func textOf(v value.Value) string {
	if text, isString := v.AsString(); isString {
		return text
	}
	return string(appendText(nil, v))
}

func appendInJSON(dst []byte, at position, v value.Value) []byte {
	if !at.inString {
		return v.AppendJSON(dst)
	}
	if v.Kind() != value.KindBytes {
		v = value.String(textOf(v))
	}
	start := len(dst)
	dst = v.AppendJSON(dst)
	return append(dst[:start], dst[start+1:len(dst)-1]...) // without its quotes
}

func (e Escape) appendPercentEncoded(dst []byte, at position, text string) (filled []byte, needed string) {
	const hex = "0123456789ABCDEF"
	isBroker := e == EscapeMQTT || e == EscapeNATS
	switch {
	case isBroker && text == "":
		return dst, "a name"
	case e == EscapeURL && !at.inQuery && (text == "" || text == "." || text == ".."):
		return dst, "a segment of a path" // Servers resolve these also when they are encoded.
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		// Brokers keep names that start with $ for themselves.
		isSystemName := isBroker && r == '$' && i == 0 && !at.started
		if e.isPlain(r) && !isSystemName {
			dst = append(dst, text[i:i+size]...)
		} else {
			for j := i; j < i+size; j++ {
				dst = append(dst, '%', hex[text[j]>>4], hex[text[j]&15])
			}
		}
		i += size
	}
	return dst, ""
}

// isPlain reports whether r stands for itself. % never does, so two values never give one text.
func (e Escape) isPlain(r rune) bool {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' {
		return true
	}
	if r == '%' || r == utf8.RuneError || !unicode.IsPrint(r) {
		return false
	}
	switch e {
	case EscapeMQTT:
		return !strings.ContainsRune("/+#", r)
	case EscapeNATS:
		return !strings.ContainsRune(".*> ", r)
	case EscapeHeader:
		return r < utf8.RuneSelf
	default:
		return r == '.' || r == '~'
	}
}
