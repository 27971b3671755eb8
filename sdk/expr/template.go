package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

const secretsVariable = "secrets"

// Template is text with places, written ${EXPRESSION}, that are filled for each signal. $${ is a
// literal ${. Any number of goroutines may use it at once.
type Template struct {
	text  string
	parts []templatePart
}

// templatePart is a place, or else text that is written as it is.
type templatePart struct {
	place *Expr
	text  string
	// secret names the secret that belongs here. Until it is given, text is the place as it was written.
	secret string
}

// piece is a part of a template that has been parsed: an expression, or else text.
type piece struct {
	root       *node
	start, end int // of what is between the expression's braces
	text       string
}

func splitTemplate(text string, variables []string, tolerated ...string) ([]piece, error) {
	p, err := newParser(text, MaxProjectLength, variables)
	if err != nil {
		return nil, err
	}
	p.tolerated = tolerated
	var pieces []piece
	for p.at < len(text) {
		before, _, found := strings.Cut(text[p.at:], "${")
		p.at += len(before) + len("${")
		if found && strings.HasSuffix(before, "$") {
			pieces = append(pieces, piece{text: before + "{"})
			continue
		}
		if before != "" {
			pieces = append(pieces, piece{text: before})
		}
		if !found {
			break
		}
		start := p.at
		root, err := p.binary(0)
		if err == nil {
			err = p.expect("}")
		}
		if err != nil {
			return nil, fmt.Errorf("%w (for a literal ${, write $${)", err)
		}
		pieces = append(pieces, piece{root: root, start: start, end: p.at - 1})
	}
	return pieces, nil
}

// ParseTemplate compiles a template over the variables: "input", and perhaps "state" and "secrets".
// None means input alone. A secret stands alone in its place, as ${secrets.NAME}.
func ParseTemplate(text string, variables []string) (*Template, error) {
	pieces, err := splitTemplate(text, orInput(variables))
	if err != nil {
		return nil, err
	}
	t := &Template{text: text}
	for _, p := range pieces {
		part, err := compilePiece(text, p)
		if err != nil {
			return nil, err
		}
		t.parts = append(t.parts, part)
	}
	return t, nil
}

func compilePiece(text string, p piece) (templatePart, error) {
	if p.root == nil {
		return templatePart{text: p.text}, nil
	}
	if p.root.form == formField && p.root.operands[0].isVariable(secretsVariable) {
		return templatePart{secret: p.root.name, text: "${" + p.root.source + "}"}, nil
	}
	place, err := compileTree(text, p.root, anything)
	if err != nil {
		return templatePart{}, errors.New(err.Error()) // Not ErrType, which promises something that works.
	}
	if place.root.isConstant() {
		return templatePart{text: string(appendText(nil, place.root.constant))}, nil
	}
	return templatePart{place: place}, nil
}

func (n *node) isVariable(name string) bool { return n.form == formVariable && n.name == name }

// String returns the text that t was compiled from. It never holds a secret's value.
func (t *Template) String() string { return t.text }

// Prefix returns the text before the first place that a signal fills, and whether that is all of t.
func (t *Template) Prefix() (prefix string, whole bool) {
	for _, part := range t.parts {
		if part.place != nil {
			return prefix, false
		}
		prefix += part.text
	}
	return prefix, true
}

// Outline returns t with filler in each place that a signal fills, for checking the rest at load.
func (t *Template) Outline(filler string) string {
	var outline strings.Builder
	for _, part := range t.parts {
		if part.place != nil {
			outline.WriteString(filler)
		}
		outline.WriteString(part.text)
	}
	return outline.String()
}

// Secrets returns the names of the secrets that t has not been given.
func (t *Template) Secrets() []string {
	var names []string
	for _, part := range t.parts {
		if part.secret != "" && !slices.Contains(names, part.secret) {
			names = append(names, part.secret)
		}
	}
	return names
}

// WithSecrets returns t with these secrets written in as they are. One that is not among them stays
// as ${secrets.NAME}.
func (t *Template) WithSecrets(secrets map[string]string) *Template {
	parts := slices.Clone(t.parts)
	for i, part := range parts {
		if text, given := secrets[part.secret]; given && part.secret != "" {
			parts[i] = templatePart{text: text}
		}
	}
	return &Template{text: t.text, parts: parts}
}

var errFilledTooLarge = errors.New("the filled template is more than 3 MiB long")

// Fill appends the template to dst, with the values of its places escaped. Its errors are those of
// [Expr.Value], or say why a value cannot stand in its place; dst then comes back as it was.
func (t *Template) Fill(dst []byte, env *Env, escape Escape) ([]byte, error) {
	filled := dst
	var at position
	for _, part := range t.parts {
		start := len(filled)
		if part.place == nil {
			filled = append(filled, part.text...)
		} else {
			v, err := part.place.Value(env)
			if err != nil {
				return dst, err
			}
			var needed string
			filled, needed = escape.appendValue(filled, at, v)
			if needed != "" {
				return dst, &reason{cause: causeUnfit, node: part.place.root, a: v, detail: needed}
			}
		}
		if len(filled)-len(dst) > value.MaxWireSize {
			return dst, errFilledTooLarge
		}
		at = escape.advance(at, filled[start:])
	}
	return filled, nil
}

// SettleTemplate fills the places of a property's text that read only params, which is a map.
//
// With no variables the property is no template: any other place is an error, $${ becomes ${, and
// text that is one place alone gives that place's value with its type. Otherwise the result is a
// string for [ParseTemplate] with those variables, and params are bound in the places that remain.
func SettleTemplate(text string, params value.Value, variables []string) (value.Value, error) {
	if !strings.Contains(text, "${") {
		return value.String(text), nil
	}
	pieces, err := splitTemplate(text, append([]string{paramsVariable}, variables...), "input", secretsVariable, "state")
	if err != nil {
		return value.Value{}, err
	}
	var settled, literal []byte // literal is the text since the last place that remains
	for _, p := range pieces {
		if p.root == nil {
			literal = append(literal, p.text...)
			continue
		}
		v, remaining, err := settlePlace(text, p, params, variables)
		switch {
		case err != nil:
			return value.Value{}, err
		case remaining != "":
			settled = fmt.Appendf(settled, "%s${%s}", quoteBeforePlace(string(literal)), remaining)
			literal = literal[:0]
		case len(pieces) == 1 && len(variables) == 0:
			return v, nil
		default:
			literal = appendText(literal, v)
		}
		if len(settled)+len(literal) > MaxProjectLength {
			return value.Value{}, fmt.Errorf("with its parameters, the text is over the limit of %d bytes", MaxProjectLength)
		}
	}
	if len(variables) == 0 {
		return value.String(string(literal)), nil
	}
	return value.String(string(settled) + QuoteTemplate(string(literal))), nil
}

// settlePlace returns the value of a place, or else the expression that remains for each signal.
func settlePlace(text string, p piece, params value.Value, variables []string) (v value.Value, remaining string, err error) {
	refused := p.root.find(func(n *node) bool {
		if n.form == formCall {
			return n.readsClock() && len(variables) == 0
		}
		return n.form == formVariable && n.name != paramsVariable && !slices.Contains(variables, n.name)
	})
	if refused != nil && len(variables) == 0 {
		return v, "", errorAt(text, refused.at, "this property is settled at load, so it can read params but not %s", refused.label())
	}
	if refused != nil {
		return v, "", errorAt(text, refused.at, "this template cannot read %s", refused.label())
	}
	bound, err := bindTree(text, p.root, params, p.start, p.end)
	if err != nil {
		return v, "", err
	}
	varying := p.root.find(func(n *node) bool {
		return (n.form == formVariable && n.name != paramsVariable) || n.readsClock()
	})
	if varying != nil {
		return v, bound, nil
	}
	e, err := Compile(bound, Options{MaxLength: MaxProjectLength})
	if err == nil {
		v, err = e.Value(new(Env))
	}
	if err != nil {
		return v, "", fmt.Errorf("in ${%s}: %w", p.root.label(), err)
	}
	return v, "", nil
}

// QuoteTemplate returns the template that gives text.
func QuoteTemplate(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// quoteBeforePlace is QuoteTemplate for text that a place follows, which a final $ would turn into text.
func quoteBeforePlace(text string) string {
	head := strings.TrimRight(text, "$")
	if head == text {
		return QuoteTemplate(text)
	}
	return QuoteTemplate(head) + "${'" + text[len(head):] + "'}"
}
