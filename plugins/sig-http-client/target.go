package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const dayMillis = 24 * 60 * 60 * 1000

// ownHeaders decide where a request goes and where it ends, so the client alone sets them.
var ownHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}

func timeoutProperty() capsule.Property {
	return capsule.Int("timeout_ms", "How long a request may take.").Between(value.Int(1), value.Int(dayMillis)).Or(value.Int(10_000))
}

// target is where an instance's requests go: its url and headers, with the secrets written in.
type target struct {
	secrets *secrets
	written string // the url as the project has it
	origin  string
	url     *expr.Template
	headers []header
	timeout time.Duration
}

type header struct {
	name  string
	value *expr.Template
}

func newTarget(p capsule.Properties, s *secrets) (*target, error) {
	t := &target{secrets: s, written: p.String("url"), timeout: p.Millis("timeout_ms")}
	err := t.setURL(p)
	if err != nil {
		return nil, &capsule.PropertyError{Property: "url", Err: err}
	}
	for name, v := range p["headers"].Fields() {
		err := t.addHeader(name, v)
		if err != nil {
			return nil, &capsule.PropertyError{Property: "headers", Err: fmt.Errorf("%.64q: %w", name, err)}
		}
	}
	return t, nil
}

func (t *target) setURL(p capsule.Properties) error {
	written, err := p.Template("url")
	if err != nil {
		return err
	}
	if t.secrets == nil && len(written.Secrets()) > 0 {
		return nil
	}
	t.url = written
	if t.secrets != nil {
		t.url, err = t.secrets.fill(written)
	}
	if err != nil {
		return err
	}
	prefix, whole := t.url.Prefix()
	_, afterScheme, _ := strings.Cut(prefix, "://")
	if !whole && !strings.ContainsAny(afterScheme, "/?") {
		return errors.New("a signal cannot choose the scheme or the host: write them, and a /, before the first ${…} that reads it")
	}
	t.origin, err = originOf(t.url.Outline("x"))
	if err != nil {
		return err
	}
	_, err = t.withSecrets(written)
	return err
}

// withSecrets writes the secrets into a template, if they may go to the target.
func (t *target) withSecrets(written *expr.Template) (*expr.Template, error) {
	if t.secrets == nil {
		return written, nil
	}
	filled, err := t.secrets.fill(written)
	if err != nil {
		return nil, err
	}
	return filled, t.secrets.allow(written, t.origin)
}

func (t *target) addHeader(name string, v value.Value) error {
	name = http.CanonicalHeaderKey(name)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("that is not the name of a header")
	case slices.Contains(ownHeaders, name):
		return errors.New("the client sets that header itself")
	case v.Kind() == value.KindMap || v.Kind() == value.KindList:
		return errors.New("a header's value is text")
	}
	text, isText := v.AsString()
	if !isText {
		text = v.String()
	}
	template, err := expr.ParseTemplate(text, []string{"input", "secrets"})
	if err == nil {
		template, err = t.withSecrets(template)
	}
	if err != nil {
		return err
	}
	if !httpguts.ValidHeaderFieldValue(template.Outline("x")) {
		return errors.New("a header's value cannot hold a line break or another control character")
	}
	t.headers = append(t.headers, header{name, template})
	return nil
}

// appendAddress appends the URL and each header's value, a line each. Signals with the same address
// can share a request.
func (t *target) appendAddress(dst []byte, env *expr.Env) ([]byte, error) {
	dst, err := t.url.Fill(dst, env, expr.EscapeURL)
	if err != nil {
		return dst, fmt.Errorf("url: %w", err)
	}
	for _, h := range t.headers {
		dst, err = h.value.Fill(append(dst, '\n'), env, expr.EscapeHeader)
		if err != nil {
			return dst, fmt.Errorf("headers.%s: %w", h.name, err)
		}
	}
	return dst, nil
}

// split is the reverse of appendAddress.
func (t *target) split(address []byte) (url string, headers http.Header) {
	lines := strings.Split(string(address), "\n")
	headers = http.Header{}
	for i, h := range t.headers {
		headers.Add(h.name, lines[i+1])
	}
	return lines[0], headers
}
