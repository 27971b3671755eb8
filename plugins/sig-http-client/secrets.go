package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/expr"
)

// secrets are what templates may read as ${secrets.NAME}. A nil *secrets is that of a process that
// only describes the module, and cannot judge them.
type secrets struct {
	values  map[string]string
	origins map[string]string // the one that each may be sent to
	hider   *strings.Replacer
}

// parseSecrets keeps the values out of its errors.
func parseSecrets(text string) (*secrets, error) {
	s := &secrets{values: map[string]string{}, origins: map[string]string{}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		err := s.add(line)
		if err != nil {
			return nil, fmt.Errorf("http_client.secrets, line %d: %w", number, err)
		}
	}
	s.hider = s.newHider()
	return s, nil
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexAny(text, " \t")
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}

func (s *secrets) add(line string) error {
	name, rest := cutWord(line)
	address, secret := cutWord(rest)
	template, err := expr.ParseTemplate("${secrets."+name+"}", []string{"secrets"})
	if err != nil || !slices.Equal(template.Secrets(), []string{name}) {
		return errors.New("it must begin with a name of letters, digits and _, and a space")
	}
	if s.values[name] != "" {
		return fmt.Errorf("the name %s is there twice", name)
	}
	origin, err := originOf(address)
	if err != nil {
		return errors.New("the name must be followed by an origin, such as https://example.com, and the value; or by a secret URL alone")
	}
	s.values[name], s.origins[name] = cmp.Or(secret, address), origin
	return nil
}

// newHider also knows the forms in which a server may quote a secret back.
func (s *secrets) newHider() *strings.Replacer {
	const minLength = 4 // Hiding less would garble more than it hides.
	var forms []string
	for _, secret := range s.values {
		forms = append(forms, secret, url.QueryEscape(secret))
		address, err := url.Parse(secret)
		if err == nil && address.Host != "" {
			forms = append(forms, address.RequestURI(), address.Path, address.RawQuery)
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		if len(form) >= minLength {
			pairs = append(pairs, form, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

func (s *secrets) hide(text string) string { return s.hider.Replace(text) }

// fill returns the template with its secrets written in.
func (s *secrets) fill(t *expr.Template) (*expr.Template, error) {
	for _, name := range t.Secrets() {
		if s.values[name] == "" {
			names := slices.Sorted(maps.Keys(s.values))
			return nil, fmt.Errorf("the setting http_client.secrets has no %s; it has: %s%s", name, hint.List(names), hint.Near(name, names))
		}
	}
	return t.WithSecrets(s.values), nil
}

// allow refuses a template with a secret that may not go to that origin.
func (s *secrets) allow(t *expr.Template, origin string) error {
	for _, name := range t.Secrets() {
		if s.origins[name] != origin {
			return fmt.Errorf("the secret %s may be sent only to %s", name, s.origins[name])
		}
	}
	return nil
}

var errNoURL = errors.New("must be a URL that begins with http:// or https:// and a host")

// originOf returns the scheme, host and port of a URL, in one spelling.
func originOf(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", errNoURL // The cause would quote the URL.
	}
	defaultPort := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	if defaultPort == "" || parsed.Hostname() == "" {
		return "", errNoURL
	}
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), defaultPort)), nil
}
