package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/x/gateway"
)

// keyring is the tokens in force.
type keyring struct {
	mu    sync.RWMutex
	known map[digest]*identity
}

// load is for the start, which any fault in the file refuses.
func (k *keyring) load(path string) error {
	callers, err := readTokens(path)
	if err != nil {
		return err
	}
	if len(callers) == 0 {
		return fmt.Errorf("--token-file %s holds no token; make one with `sigctl token`", path)
	}
	k.replace(callers)
	return nil
}

// reload puts the good lines in force, so that a slip on one line keeps no removed token alive.
// An emptied file revokes all. Only a file that is unreadable, or bad on every line, changes nothing.
func (k *keyring) reload(path string) error {
	callers, err := readTokens(path)
	if err != nil && len(callers) == 0 {
		return fmt.Errorf("%w; the old tokens stay in force", err)
	}
	k.replace(callers)
	if err != nil {
		return fmt.Errorf("%w; only the good lines are in force", err)
	}
	return nil
}

func (k *keyring) replace(callers map[digest]access.Caller) {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := make(map[digest]*identity, len(callers))
	for key, who := range k.known {
		if callers[key].Credential == who.Credential {
			next[key] = who
		} else {
			who.revoke()
		}
	}
	for key, caller := range callers {
		if next[key] == nil {
			who := newIdentity(caller)
			who.valid, who.revoke = context.WithCancel(context.Background())
			next[key] = who
		}
	}
	k.known = next
}

func (k *keyring) find(token string) *identity {
	key := digestOf(token)
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.known[key]
}

func (k *keyring) credentials() []string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	credentials := make([]string, 0, len(k.known))
	for _, who := range k.known {
		credentials = append(credentials, gateway.CredentialOf(who.header))
	}
	return credentials
}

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

// wordForm is a run of characters that are not white space, or a name in quotes, which may hold some.
var wordForm = regexp.MustCompile(`name="[^"]*"|[^\s\v\x{85}\pZ]+`)

// parseTokens returns the callers of the good lines, and the fault of the first bad one. A token that
// is on several lines gets nothing. Errors quote no word of the file: any of them may be a token.
func parseTokens(content string) (callers map[digest]access.Caller, firstFault error) {
	callers = map[digest]access.Caller{}
	lineOf := map[digest]int{}
	for i, line := range strings.Split(text.WithLF(content), "\n") {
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
