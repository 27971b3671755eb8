package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/value"
)

var (
	namePattern   = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	numberPattern = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?`)
)

// scanner reads the tokens of an expression.
type scanner struct {
	text string
	at   int
}

// rest skips white space and returns what is left.
func (s *scanner) rest() string {
	rest := strings.TrimLeft(s.text[s.at:], " \t\r\n")
	s.at = len(s.text) - len(rest)
	return rest
}

// take consumes token if it comes next.
func (s *scanner) take(token string) bool {
	found := strings.HasPrefix(s.rest(), token)
	if found {
		s.at += len(token)
	}
	return found
}

func (s *scanner) errorf(format string, args ...any) error {
	return fmt.Errorf("at character %d: %s", utf8.RuneCountInString(s.text[:s.at])+1, fmt.Sprintf(format, args...))
}

func (s *scanner) expected(what string) error {
	if s.rest() == "" {
		return s.errorf("expected %s, but the expression ends", what)
	}
	return s.errorf("expected %s, found %.12q", what, s.rest())
}

// number consumes digits, which numberPattern has matched.
func (s *scanner) number(digits string) (v value.Value, err error) {
	if strings.ContainsAny(digits, ".eE") {
		f, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return v, s.errorf("%.32s does not fit a double", digits)
		}
		v = value.Double(f)
	} else {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return v, s.errorf("%.32s does not fit a 64-bit int; add .0 to make it a double", digits)
		}
		v = value.Int(n)
	}
	s.at += len(digits)
	return v, nil
}

// quoted reads the string whose opening quote comes next.
func (s *scanner) quoted() (value.Value, error) {
	quote := s.text[s.at]
	var text []byte
	for rest := s.text[s.at+1:]; rest != ""; {
		if rest[0] == quote {
			s.at = len(s.text) - len(rest) + 1
			return value.String(string(text)), nil
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		switch {
		case err != nil:
			s.at = len(s.text) - len(rest)
			return value.Value{}, s.errorf(`unknown escape; write \\ for a backslash`)
		case multibyte:
			text = utf8.AppendRune(text, r)
		default:
			text = append(text, byte(r))
		}
		rest = tail
	}
	return value.Value{}, s.errorf("the string has no closing quote")
}
