package expr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/value"
)

// scanner reads the tokens of an expression.
type scanner struct {
	text string
	at   int // just after the latest token
}

// rest returns the text from the next token on.
func (s *scanner) rest() string { return s.text[s.next():] }

// next returns where the next token starts.
func (s *scanner) next() int {
	at := s.at
	for at < len(s.text) && isSpace(s.text[at]) {
		at++
	}
	return at
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func (s *scanner) sees(token string) bool { return strings.HasPrefix(s.rest(), token) }

// skip consumes the next token, which has that length.
func (s *scanner) skip(length int) { s.at = s.next() + length }

func (s *scanner) expect(token string) error {
	if !s.sees(token) {
		return s.expected(strconv.Quote(token))
	}
	s.skip(len(token))
	return nil
}

func errorAt(text string, at int, format string, args ...any) error {
	return fmt.Errorf("at character %d: %s", utf8.RuneCountInString(text[:at])+1, fmt.Sprintf(format, args...))
}

// errorf reports a mistake at the next token.
func (s *scanner) errorf(format string, args ...any) error {
	return errorAt(s.text, s.next(), format, args...)
}

// foreignTokens are how other languages write what this one writes differently.
var foreignTokens = []struct{ token, advice string }{
	{"=", "write == to compare"},
	{"and ", "write &&"}, {"AND ", "write &&"}, {"&", "write &&, or bit(x, n) to test a bit"},
	{"or ", "write ||"}, {"OR ", "write ||"}, {"|", "write ||"},
	{"?", "write if(condition, a, b)"},
	{"in ", "write list ~ item"},
	{"^", "write pow(x, y)"},
}

func (s *scanner) expected(what string) error {
	if s.rest() == "" {
		return s.errorf("expected %s, but the expression ends", what)
	}
	for _, foreign := range foreignTokens {
		if s.sees(foreign.token) {
			return s.errorf("expected %s, found %.12q; %s", what, s.rest(), foreign.advice)
		}
	}
	return s.errorf("expected %s, found %.12q", what, s.rest())
}

// nameLength measures the name that text starts with, if any.
func nameLength(text string) int {
	for i, r := range text {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsNumber(r)) {
			return i
		}
	}
	return len(text)
}

// word consumes and returns the name that comes next, if any.
func (s *scanner) word() string {
	rest := s.rest()
	name := rest[:nameLength(rest)]
	s.skip(len(name))
	return name
}

// numberLength measures the number that text starts with, if any. A number takes its sign with it,
// or the lowest int could not be written.
func numberLength(text string) int {
	length := digitsAfter(text, "", "-")
	if length == 0 {
		return 0
	}
	length += digitsAfter(text[length:], ".")
	return length + digitsAfter(text[length:], "e", "E", "e+", "E+", "e-", "E-")
}

// digitsAfter measures one of the prefixes and the digits after it. It is 0 without digits.
func digitsAfter(text string, prefixes ...string) int {
	for _, prefix := range prefixes {
		digits, found := strings.CutPrefix(text, prefix)
		rest := strings.TrimLeft(digits, "0123456789")
		if found && len(rest) < len(digits) {
			return len(text) - len(rest)
		}
	}
	return 0
}

// number reads the number that comes next.
func (s *scanner) number() (value.Value, error) {
	rest := s.rest()
	digits := rest[:numberLength(rest)]
	v, ok := value.ParseNumber(digits)
	if !strings.ContainsAny(digits, ".eE") && (!ok || v.Kind() != value.KindInt) {
		return v, s.errorf("%.32s does not fit a 64-bit int; add .0 to make it a double", digits)
	}
	if !ok {
		return v, s.errorf("%.32s does not fit a double", digits)
	}
	s.skip(len(digits))
	return v, nil
}

func (s *scanner) seesQuote() bool { return s.sees(`"`) || s.sees("'") }

// quoted reads the string that comes next.
func (s *scanner) quoted() (string, error) {
	rest := s.rest()
	quote := rest[0]
	var text []byte
	for rest = rest[1:]; rest != ""; {
		switch {
		case rest[0] == quote:
			s.at = len(s.text) - len(rest) + 1
			return string(text), nil
		case strings.HasPrefix(rest, `\"`) || strings.HasPrefix(rest, `\'`):
			text, rest = append(text, rest[1]), rest[2:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		switch {
		case err != nil:
			return "", errorAt(s.text, len(s.text)-len(rest), `unknown escape; write \\ for a backslash`)
		case multibyte:
			text = utf8.AppendRune(text, r)
		default:
			text = append(text, byte(r))
		}
		rest = tail
	}
	return "", s.errorf("the string has no closing quote")
}
