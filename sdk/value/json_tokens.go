package value

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// errAbsent says that a null was read. It never leaves the parser.
var errAbsent = errors.New("absent")

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		c := p.text[p.at]
		if c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c
		}
	}
	return 0
}

func (p *parser) expected(what string) error {
	if p.at == len(p.text) {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	return fmt.Errorf("expected %s, found %.12q", what, p.text[p.at:])
}

// scalar reads a value that lies inside depth containers. A string points into the text or the parser.
func (p *parser) scalar(depth int) (Value, error) {
	c := p.peek()
	switch {
	case c == '"':
		text, err := p.quoted()
		return String(text), err
	case isDigit(c) || c == '-' || c == '+' || c == '.':
		return p.number(depth)
	case p.lenient && depth > 0 && (c == ',' || c == '}'):
		return Value{}, errAbsent
	default:
		return p.keyword()
	}
}

func (p *parser) number(depth int) (Value, error) {
	rest := p.text[p.at:]
	v, length, form := cutNumber(rest)
	if p.lenient && (length == 0 || (length < len(rest) && rest[length] == '#')) {
		return p.keyword()
	}
	if length == 0 || (form&formLoose != 0 && !p.lenient) {
		return Value{}, p.expected("a digit in its place, as in -0.5")
	}
	if form&(formHugeInt|formHugeDouble) != 0 {
		return p.hugeNumber(rest[:length], form, depth)
	}
	p.at += length
	return v, nil
}

func (p *parser) hugeNumber(digits string, form numberForm, depth int) (Value, error) {
	forgiven := p.lenient && depth > 0
	switch {
	case forgiven && form&formHugeInt != 0:
		p.at += len(digits)
		return String(digits), nil
	case forgiven:
		p.at += len(digits)
		return Value{}, errAbsent
	case form&formHugeInt != 0:
		return Value{}, fmt.Errorf("%.32s does not fit a 64-bit int; add .0 to make it a double", digits)
	default:
		return Value{}, fmt.Errorf("%.32s does not fit a double", digits)
	}
}

// keyword reads true, false or null.
func (p *parser) keyword() (Value, error) {
	word := p.text[p.at:]
	for i := range len(word) {
		if c := word[i]; c <= ' ' || c == ',' || c == '}' || c == ']' {
			word = word[:i]
			break
		}
	}
	meaning := word
	if p.lenient {
		meaning = standardWord(word)
	}
	switch {
	case meaning == "true" || meaning == "false":
		p.at += len(word)
		return Bool(meaning == "true"), nil
	case meaning != "null":
		return Value{}, p.expected("a value")
	case p.nulls == RefuseNulls:
		return Value{}, ErrNull
	default:
		p.at += len(word)
		return Value{}, errAbsent
	}
}

// standardWord returns JSON's word for one that C, Arduino, Python or JavaScript prints.
func standardWord(word string) string {
	if word == "true" || word == "false" || word == "null" {
		return word
	}
	word = strings.ToLower(word)
	unsigned := strings.TrimLeft(word, "+-")
	switch unsigned {
	case "nan", "nan(ind)", "nan(snan)", "inf", "infinity", "ovf", "none", "nil", "undefined":
		return "null"
	}
	// Microsoft's C library pads these with zeros: 1.#INF00, -1.#IND00, 1.#QNAN0.
	switch strings.TrimRight(unsigned, "0") {
	case "1.#inf", "1.#ind", "1.#qnan", "1.#snan":
		return "null"
	}
	return word
}

// quoted reads the string that starts here. The result points into the text or the parser.
func (p *parser) quoted() (string, error) {
	rest := p.text[p.at+1:]
	n := plainPrefix(rest)
	if n < len(rest) && rest[n] == '"' {
		p.at += n + 2
		return rest[:n], nil
	}
	return p.quotedWithCare()
}

// quotedWithCare reads a string that has escapes or is not ASCII.
func (p *parser) quotedWithCare() (string, error) {
	start, kept := p.at, len(p.unescaped)
	p.at++
	for {
		n := unescapedPrefix(p.text[p.at:])
		p.unescaped = append(p.unescaped, p.text[p.at:p.at+n]...)
		p.at += n
		if p.at == len(p.text) {
			return "", p.expected("a closing quote")
		}
		c := p.text[p.at]
		switch {
		case c == '"':
			if !p.lenient && !utf8.ValidString(p.text[start:p.at]) {
				p.at = start
				return "", errors.New("a string is not valid UTF-8")
			}
			p.at++
			return borrow(p.unescaped[kept:]), nil
		case c < ' ' && !p.lenient:
			return "", errors.New("a control character in a string must be escaped")
		case c == '\\' && p.at+1 < len(p.text):
			r, length := cutEscape(p.text[p.at:])
			if length == 1 && !p.lenient {
				return "", p.expected("an escape")
			}
			p.unescaped = utf8.AppendRune(p.unescaped, r)
			p.at += length
		default:
			p.unescaped = append(p.unescaped, c)
			p.at++
		}
	}
}

// unescapedPrefix is plainPrefix that passes bytes above ASCII too.
func unescapedPrefix(text string) int {
	n := 0
	for ; n+8 <= len(text); n += 8 {
		w := wordAt(text, n)
		high := w & highBits
		asLetters := w&^high | high>>1 | high>>7 // What is above ASCII becomes odd and at least A, and so is plain.
		if special := specialBytes(asLetters); special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && (isPlain[text[n]] || text[n] >= utf8.RuneSelf) {
		n++
	}
	return n
}

// cutEscape reads the escape that text starts with. Of an unknown one, it reads the backslash alone.
func cutEscape(text string) (r rune, length int) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if i := strings.IndexByte(letters, text[1]); i >= 0 {
		return rune(meanings[i]), 2
	}
	first, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	if !utf16.IsSurrogate(first) {
		return first, 6
	}
	second, _ := codeUnit(text[6:])
	r = utf16.DecodeRune(first, second)
	if r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// codeUnit reads the \uXXXX that text starts with.
func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}
