package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/sighost/sighost/sdk/access"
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
