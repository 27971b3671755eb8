package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
)

// The formats of a body.
const (
	formatJSON = "json"
	formatLine = "line_protocol"
	formatForm = "form"
	formatText = "text"
)

var formats = map[string]struct {
	escape      expr.Escape
	contentType string
}{
	formatJSON: {expr.EscapeJSON, "application/json"},
	formatLine: {expr.EscapeLineProtocol, "text/plain; charset=utf-8"},
	formatForm: {expr.EscapeForm, "application/x-www-form-urlencoded"},
	formatText: {expr.EscapeNone, "text/plain; charset=utf-8"},
}

var errLineBreak = errors.New("body: it has a line break, and in a batch each body of text is one line")

// bodyWriter makes the body of each signal.
type bodyWriter struct {
	template    *expr.Template
	format      string
	escape      expr.Escape
	contentType string
	batched     bool
}

func newBodyWriter(p capsule.Properties, t *target) (*bodyWriter, error) {
	format := p.String("body_format")
	w := &bodyWriter{format: format, escape: formats[format].escape, contentType: formats[format].contentType, batched: p.Int("batch") > 1}
	if w.batched && format == formatForm {
		return nil, &capsule.PropertyError{Property: "batch", Err: errors.New("forms cannot be sent as lines")}
	}
	if w.batched && format == formatJSON {
		w.contentType = "application/x-ndjson"
	}
	err := w.setTemplate(p, t)
	if err != nil {
		return nil, &capsule.PropertyError{Property: "body", Err: err}
	}
	return w, nil
}

func (w *bodyWriter) setTemplate(p capsule.Properties, t *target) error {
	written, err := p.Template("body")
	if err != nil {
		return err
	}
	isDefault := written.String() == wholeSignal
	switch {
	case isDefault && (w.format == formatLine || w.format == formatForm):
		return fmt.Errorf("is needed with the body_format %s", w.format)
	case w.format == formatJSON && !json.Valid([]byte(withPlainSecrets(written).Outline("0"))):
		return errors.New(`is not JSON, such as {"text": "${input.key} is warm"}; for anything else set body_format`)
	}
	w.template, err = t.withSecrets(written)
	return err
}

// withPlainSecrets gives each secret a value that fits anywhere.
func withPlainSecrets(t *expr.Template) *expr.Template {
	plain := map[string]string{}
	for _, name := range t.Secrets() {
		plain[name] = "0"
	}
	return t.WithSecrets(plain)
}

// append adds a signal's body, in a batch as whole lines. After an error dst is as it was.
func (w *bodyWriter) append(dst []byte, env *expr.Env) ([]byte, error) {
	filled, err := w.template.Fill(dst, env, w.escape)
	if err != nil {
		return dst, fmt.Errorf("body: %w", err)
	}
	if !w.batched {
		return filled, nil
	}
	body := bytes.TrimRight(filled[len(dst):], "\r\n")
	if w.format != formatLine && bytes.ContainsAny(body, "\r\n") {
		if w.format == formatText {
			return dst, errLineBreak
		}
		flatten(body)
	}
	return append(filled[:len(dst)+len(body)], '\n'), nil
}

// flatten puts JSON on one line. A line break in it can only be spacing.
func flatten(text []byte) {
	for i, c := range text {
		if c == '\r' || c == '\n' {
			text[i] = ' '
		}
	}
}
