package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

const (
	secretsVariable = "secrets"
	// levelsFunction marks a place whose value may fill several levels of a topic.
	levelsFunction = "levels"
)

// Template is text with places, written ${EXPRESSION}, that are filled for each signal. $${ is a
// literal ${. Any number of goroutines may use it at once.
type Template struct {
	text  string
	parts []templatePart
}

// templatePart is a place, or else text that is written as it is.
type templatePart struct {
	place *Expr
	// levels says that the place was written ${levels(…)}.
	levels bool
	text   string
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
	root := p.root
	levels := root.isCall(levelsFunction) && len(root.operands) == 1
	if levels {
		root = root.operands[0]
	}
	place, err := compileTree(text, root, anything)
	if err != nil {
		return templatePart{}, errors.New(err.Error()) // Not ErrType, which promises something that works.
	}
	if place.root.isConstant() {
		return templatePart{text: string(appendText(nil, place.root.constant))}, nil
	}
	return templatePart{place: place, levels: levels}, nil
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
			if part.levels && escape == EscapeMQTT {
				filled, needed = appendLevels(filled, at, textOf(v))
			} else {
				filled, needed = escape.appendValue(filled, at, v)
			}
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

// QuoteTemplate returns the template that gives text.
func QuoteTemplate(text string) string { return strings.ReplaceAll(text, "${", "$${") }
