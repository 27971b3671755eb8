package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/terminal"
)

const minTokenLength = 16

// digest stands for a token. Only digests are kept and compared, so the time that a comparison
// takes says nothing about a token.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

// readTokens is parseTokens for a file.
func readTokens(path string) (map[digest]access.Caller, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	callers, err := parseTokens(string(content))
	if err != nil {
		err = fmt.Errorf("--token-file %s, %w", path, err)
	}
	return callers, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseTokens returns the callers of the good lines, and the fault of the first bad one. A token that
// is on several lines gets nothing. Errors quote no word of the file: any of them may be a token.
func parseTokens(content string) (callers map[digest]access.Caller, firstFault error) {
	callers = map[digest]access.Caller{}
	lineOf := map[digest]int{}
	for i, line := range strings.Split(lineEnds.Replace(content), "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		key := digestOf(words[0])
		caller, err := parseGrant(words)
		if earlier, repeated := lineOf[key]; repeated && err == nil {
			err = fmt.Errorf("the token is also on line %d", earlier)
		}
		lineOf[key] = i + 1
		if err == nil {
			callers[key] = caller
			continue
		}
		delete(callers, key)
		if firstFault == nil {
			firstFault = fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return callers, firstFault
}

func parseGrant(words []string) (access.Caller, error) {
	token := words[0]
	switch {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return access.Caller{}, errors.New("the token has a character that is not printable ASCII")
	case len(token) < minTokenLength:
		return access.Caller{}, fmt.Errorf("a line starts with a token of at least %d characters; make one with `sigctl token`", minTokenLength)
	case len(words) < 2 || (words[1] != string(access.Admin) && words[1] != string(access.Read)):
		return access.Caller{}, errors.New("the token must be followed by its role, admin or read")
	case len(words) > 2 && words[1] == string(access.Admin):
		return access.Caller{}, errors.New("admin may do anything, so it takes no patterns; use the role read")
	}
	patterns, err := terminal.ParsePatterns(slices.Sorted(slices.Values(words[2:])))
	if err != nil {
		return access.Caller{}, errors.New("a pattern is not SERVICE/INSTANCE/TERMINAL, each a name or *")
	}
	caller := access.Caller{Role: access.Role(words[1]), Patterns: patterns}
	// The rights are part of the credential, so a change of them ends the token's connections too.
	credential := digestOf(token + " " + caller.String())
	caller.Credential = hex.EncodeToString(credential[:16])
	return caller, nil
}
