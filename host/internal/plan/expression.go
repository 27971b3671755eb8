package plan

import (
	"errors"
	"regexp"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// expression returns the text of an expression, with its parameters bound. A map or a list of
// expressions becomes one literal. The capsule type checks the whole.
func (r *propertyReader) expression(p capsule.Property, n *document.Node) (value.Value, error) {
	var text string
	var err error
	if n.IsScalar() {
		text, err = r.bind(n)
	} else {
		text, err = r.literal(p, n)
	}
	return value.String(text), err
}

// bind returns a scalar as the text of a well-formed expression that needs no parameters.
func (r *propertyReader) bind(n *document.Node) (string, error) {
	v, err := untypedValue(n)
	if n.Kind == document.String {
		v, err = r.settle(n, n.Text)
	}
	if err != nil {
		return "", err
	}
	text, isString := v.AsString()
	if !isString {
		return expr.Literal(v), nil
	}
	bound, err := r.expressions.Bind(text)
	if err != nil {
		return "", expressionProblem(n, err)
	}
	return bound, nil
}

func (r *propertyReader) literal(p capsule.Property, n *document.Node) (string, error) {
	if n.IsScalar() {
		return r.leaf(p, n)
	}
	entries := make([]string, len(n.Children))
	size := 0
	for i, child := range n.Children {
		entry, err := r.literal(p, child)
		if err != nil {
			return "", err
		}
		if n.Kind == document.Object {
			entry = expr.Literal(value.String(child.Key)) + ": " + entry
		}
		entries[i] = entry
		size += len(entry)
		if size > expr.MaxProjectLength {
			return "", n.Problemf("the expression is over the limit of %d bytes", expr.MaxProjectLength)
		}
	}
	if n.Kind == document.Object {
		return "{" + strings.Join(entries, ", ") + "}", nil
	}
	return "[" + strings.Join(entries, ", ") + "]", nil
}

var date = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)

// leaf checks one expression of a map or a list by itself, so that its problem names its own line.
func (r *propertyReader) leaf(p capsule.Property, n *document.Node) (string, error) {
	if n.Kind == document.String && (n.Quoted && document.IsFigures(n.Text) || date.MatchString(n.Text)) {
		return "", n.Problemf(`%.64q would be worked out as a number; for text write "'%.64[1]s'", and for the number (%.64[1]s)`, n.Text)
	}
	text, err := r.bind(n)
	// Only inside the literal does omit() have a meaning. In the execution form an impossible type is
	// a warning, which the whole gives.
	if err != nil || strings.Contains(text, "omit") || !r.oneFile {
		return text, err
	}
	_, err = expr.Compile(text, expr.Options{Variables: p.Variables, MaxLength: expr.MaxProjectLength})
	if err != nil {
		return "", expressionProblem(n, err)
	}
	return text, nil
}

var words = regexp.MustCompile(`^\pL[\pL\pN _-]*$`)

// expressionProblem adds the cure, if one of YAML's traps may be the cause of err.
func expressionProblem(n *document.Node, err error) error {
	switch {
	case n.Kind != document.String || errors.Is(err, expr.ErrType):
	case n.InBrackets() && !n.Quoted && strings.Count(n.Text, "(") != strings.Count(n.Text, ")"):
		return n.Problemf("%v; inside YAML's [ ] and { } a comma ends a value, so put this expression in double quotes", err)
	case words.MatchString(n.Text):
		return n.Problemf(`%v; this is an expression, so text needs inner quotes: "'%.64s'"`, err, n.Text)
	case strings.Count(n.Text, "'")%2 == 1 || strings.Count(n.Text, `"`)%2 == 1:
		return n.Problemf("%v%s", err, commentCure(n))
	}
	return n.Problemf("%v", err)
}
