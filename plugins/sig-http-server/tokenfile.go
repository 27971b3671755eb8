package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/text"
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

// wordForm is a run of characters that are not white space, or a name in quotes, which may hold some.
var wordForm = regexp.MustCompile(`name="[^"]*"|[^\s\v\x{85}\pZ]+`)

// parseTokens returns the callers of the good lines, and the fault of the first bad one. A token that
// is on several lines gets nothing. Errors quote no word of the file: any of them may be a token.
func parseTokens(content string) (callers map[digest]access.Caller, firstFault error) {
	callers = map[digest]access.Caller{}
	lineOf := map[digest]int{}
	for i, line := range strings.Split(lineEnds.Replace(content), "\n") {
		words := wordForm.FindAllString(line, -1)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		key := digestOf(words[0])
		caller, err := parseLine(words)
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

// parseLine reads TOKEN ROLE [PATTERN...], with name=NAME anywhere after the token.
func parseLine(words []string) (access.Caller, error) {
	token := words[0]
	switch {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return access.Caller{}, errors.New("the token has a character that is not printable ASCII")
	case len(token) < minTokenLength:
		return access.Caller{}, fmt.Errorf("a line starts with a token of at least %d characters; make one with `sigctl token`", minTokenLength)
	}
	name, grant, err := cutName(words[1:])
	if err != nil {
		return access.Caller{}, err
	}
	if len(grant) > 1 {
		slices.Sort(grant[1:]) // The order of patterns makes no difference.
	}
	caller, err := access.ParseGrant(grant)
	if err != nil {
		return access.Caller{}, err
	}
	caller.Name = name
	// The rights and the name are part of the credential, so a change of them ends the token's connections too.
	credential := digestOf(token + " " + caller.String())
	caller.Credential = hex.EncodeToString(credential[:16])
	return caller, nil
}

func cutName(words []string) (name string, others []string, err error) {
	for _, word := range words {
		given, isName := strings.CutPrefix(word, "name=")
		if !isName {
			others = append(others, word)
			continue
		}
		if name != "" {
			return "", nil, errors.New("the token has two names")
		}
		name = given
		if len(given) > 1 && strings.HasPrefix(given, `"`) && strings.HasSuffix(given, `"`) {
			name = given[1 : len(given)-1]
		}
		if err := access.CheckName(name); err != nil {
			return "", nil, err
		}
	}
	return name, others, nil
}
