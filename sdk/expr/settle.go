package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// SettleTemplate fills the places of a property's text that read only params and tables.
//
// With no variables the property is no template: any other place is an error, $${ becomes ${, and
// text that is one place alone gives that place's value with its type. Otherwise the result is a
// string for [ParseTemplate] with those variables, and s is bound in the places that remain.
func (s *Scope) SettleTemplate(text string, variables []string) (value.Value, error) {
	if !strings.Contains(text, "${") {
		return value.String(text), nil
	}
	pieces, err := splitTemplate(text, append([]string{paramsVariable, tablesVariable}, variables...), "input", secretsVariable, "state")
	if err != nil {
		return value.Value{}, err
	}
	var settled, literal []byte // literal is the text since the last place that remains
	for _, p := range pieces {
		if p.root == nil {
			literal = append(literal, p.text...)
			continue
		}
		v, remaining, err := s.settlePlace(text, p, variables)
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
func (s *Scope) settlePlace(text string, p piece, variables []string) (v value.Value, remaining string, err error) {
	refused := p.root.find(func(n *node) bool {
		if n.form == formCall {
			return n.readsClock() && len(variables) == 0
		}
		return n.form == formVariable && !n.isProjectVariable() && !slices.Contains(variables, n.name)
	})
	if refused != nil && len(variables) == 0 {
		return v, "", errorAt(text, refused.at, "this property is settled at load, so it can read params but not %s", refused.label())
	}
	if refused != nil {
		return v, "", errorAt(text, refused.at, "this template cannot read %s", refused.label())
	}
	bound, err := s.bindTree(text, p.root, p.start, p.end)
	if err != nil {
		return v, "", err
	}
	if p.root.find((*node).readsSignal) != nil || (p.root.isCall(levelsFunction) && len(variables) > 0) {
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

// quoteBeforePlace is QuoteTemplate for text that a place follows, which a final $ would turn into text.
func quoteBeforePlace(text string) string {
	head := strings.TrimRight(text, "$")
	if head == text {
		return QuoteTemplate(text)
	}
	return QuoteTemplate(head) + "${'" + text[len(head):] + "'}"
}
