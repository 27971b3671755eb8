package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	maxMatches    = 50
	maxSearchText = 256
	// maxKeys is how many keys that hold the text are searched for the one that is the text.
	maxKeys = 5000
)

type findings struct {
	// Matches are the first of Total, the exact ones before the others.
	Matches []match `json:"matches"`
	Total   int     `json:"total"`
}

// match is something to watch.
type match struct {
	Terminal string `json:"terminal"`
	Key      string `json:"key,omitempty"`
	Type     string `json:"type,omitempty"`
	// Exact says that the text names it, and does not only occur in its name.
	Exact bool `json:"exact,omitempty"`
}

// find looks for a text among the names of terminals and the keys of alarms.
func find(ctx context.Context, host manage.Client, query url.Values) (findings, error) {
	text := strings.TrimSpace(query.Get("text"))
	if text == "" || len(text) > maxSearchText {
		return findings{}, fault.New(fault.BadRequest, "the text to find must have 1 to %d bytes", maxSearchText)
	}
	services, err := host.Services(ctx)
	if err != nil {
		return findings{}, err
	}
	matches := []match{}
	for _, summary := range services {
		service, err := host.Service(ctx, summary.Name)
		if err != nil && !errors.Is(err, fault.NotFound) { // It may just have been deleted.
			return findings{}, err
		}
		matches = append(matches, findTerminals(service, text)...)
	}
	keys, unlisted, err := findKeys(ctx, host, text)
	matches = append(matches, keys...)
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(rankOf(a), rankOf(b)) })
	return findings{Matches: matches[:min(len(matches), maxMatches)], Total: len(matches) + unlisted}, err
}

func rankOf(m match) int {
	if m.Exact {
		return 0
	}
	return 1
}

// findTerminals takes INSTANCE or SERVICE/INSTANCE[/TERMINAL], with wildcards, or words that a name holds.
func findTerminals(service manage.Service, text string) (matches []match) {
	pattern, inputs := strings.CutSuffix(text, inputMark)
	if !strings.Contains(pattern, "/") {
		pattern = "*/" + pattern
	}
	words := strings.Fields(strings.ToLower(strings.TrimSuffix(text, inputMark)))
	for _, node := range service.Instances {
		instance := service.Name + "/" + node.Name
		terminals, mark := node.Outputs, ""
		if inputs {
			terminals, mark = node.Inputs, inputMark
		}
		// An instance stands for its default terminal, or without one for all.
		hasDefault := slices.Contains(terminals, terminal.Default)
		for _, each := range terminals {
			name := strings.TrimSuffix(instance+"/"+each, "/"+terminal.Default)
			exact := fits(pattern, instance+"/"+each) || fits(pattern, name) || (!hasDefault && fits(pattern, instance))
			lacks := func(word string) bool { return !strings.Contains(strings.ToLower(name), word) }
			if exact || !slices.ContainsFunc(words, lacks) {
				matches = append(matches, match{Terminal: name + mark, Type: node.Type, Exact: exact})
			}
		}
	}
	return matches
}

func fits(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // Text that is no pattern names nothing.
	return matched
}

// findKeys also returns how many more there are than it lists.
func findKeys(ctx context.Context, host manage.Client, text string) (matches []match, unlisted int, err error) {
	found, err := host.AlarmKeys(ctx, manage.AlarmKeyQuery{Search: text, Limit: new(maxKeys)})
	for _, each := range found.Keys {
		if each.Key != nil {
			key, _ := capsule.KeyText(*each.Key)
			matches = append(matches, match{Terminal: each.Service + "/" + each.Instance, Key: key, Exact: key == text})
		}
	}
	return matches, found.Total - len(found.Keys), err
}
