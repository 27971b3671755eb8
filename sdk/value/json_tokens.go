package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

func isDigit(c byte) bool { return c-'0' < 10 }

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take consumes token if it comes next.
func (p *parser) take(token string) bool {
	if p.peek() != token[0] || (len(token) > 1 && !strings.HasPrefix(p.text[p.at:], token)) {
		return false
	}
	p.at += len(token)
	return true
}

func (p *parser) expected(what string) error {
	if p.at == len(p.text) {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	return fmt.Errorf("expected %s, found %.12q", what, p.text[p.at:])
}

// skip consumes one byte if it is a or b.
func (p *parser) skip(a, b byte) bool {
	found := p.at < len(p.text) && (p.text[p.at] == a || p.text[p.at] == b)
	if found {
		p.at++
	}
	return found
}

func (p *parser) skipDigits() bool {
	start := p.at
	for p.at < len(p.text) && isDigit(p.text[p.at]) {
		p.at++
	}
	return p.at > start
}

func (p *parser) number() (Value, error) {
	start := p.at
	p.skip('-', '-')
	valid := p.skip('0', '0') || p.skipDigits()
	wholeEnd := p.at
	if valid && p.skip('.', '.') {
		valid = p.skipDigits()
	}
	if valid && p.skip('e', 'E') {
		p.skip('+', '-')
		valid = p.skipDigits()
	}
	if !valid {
		return Value{}, p.expected("a digit")
	}
	digits := p.text[start:p.at]
	if p.at == wholeEnd {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			p.at = start
			return Value{}, fmt.Errorf("%.32s does not fit a 64-bit int; add .0 to make it a double", digits)
		}
		return Int(n), nil
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		p.at = start
		return Value{}, fmt.Errorf("%.32s does not fit a double", digits)
	}
	return Double(f), nil
}

// quoted reads the string that starts here. Unless it has escapes, the result points into the text.
func (p *parser) quoted() (string, error) {
	start, escaped, ascii := p.at, false, true
	for p.at++; ; p.at++ {
		if p.at += plainPrefix(p.text[p.at:]); p.at == len(p.text) {
			return "", p.expected("a closing quote")
		}
		c := p.text[p.at]
		if c == '"' {
			break
		}
		switch {
		case c < ' ':
			return "", errors.New("a control character in a string must be escaped")
		case c != '\\':
			ascii = false
		case p.at+1 < len(p.text):
			escaped = true
			p.at++
		}
	}
	p.at++
	literal := p.text[start:p.at]
	if !ascii && !utf8.ValidString(literal) {
		p.at = start
		return "", errors.New("a string is not valid UTF-8")
	}
	if !escaped {
		return literal[1 : len(literal)-1], nil
	}
	var text string
	err := json.Unmarshal(view(literal), &text)
	return text, err
}
