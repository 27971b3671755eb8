package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/terminal"
)

const maxNameLength = 64

// ParseGrant reads a role and its patterns, as a token or a module is given them: "operator", "plant/*/*".
// Its errors quote none of the words, since a token may have strayed among them.
func ParseGrant(words []string) (Caller, error) {
	if len(words) == 0 || !slices.Contains([]Role{Read, Operator, Admin}, Role(words[0])) {
		return Caller{}, errors.New("the role must be operator, admin or read")
	}
	role := Role(words[0])
	if role == Admin && len(words) > 1 {
		return Caller{}, errors.New("admin may do anything, so it takes no patterns; use the role read or operator")
	}
	patterns, err := terminal.ParsePatterns(words[1:])
	if err != nil {
		return Caller{}, errors.New("a pattern is not SERVICE/INSTANCE/TERMINAL, each a name or *")
	}
	return Caller{Role: role, Patterns: patterns}, nil
}

// CheckName says why a text cannot be a [Caller.Name].
func CheckName(name string) error {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) || r == '"' }
	if !utf8.ValidString(name) {
		return errors.New("the name is not UTF-8 text")
	}
	if strings.TrimSpace(name) == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("a name has 1 to %d printable characters, and no double quote", maxNameLength)
	}
	return nil
}
