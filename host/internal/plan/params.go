package plan

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/value"
)

// Params are a project's parameters, by name.
type Params map[string]value.Value

// Value returns them as one map.
func (p Params) Value() value.Value { return value.Map(p) }

// ReadParams reads the project's own file of parameters, which may be empty.
func ReadParams(root *document.Node, r *document.Report) Params {
	params := Params{}
	for _, entry := range paramEntries(root, r) {
		v, err := entry.ValueWith(paramScalar)
		if err != nil {
			r.Add(err)
		}
		params[entry.Key] = v
	}
	return params
}

func paramEntries(root *document.Node, r *document.Report) []*document.Node {
	isEmptyFile := root != nil && root.Kind == document.Null && root.Parent == nil
	if isEmptyFile || !r.Is(root, document.Object) {
		return nil
	}
	return root.Children
}

func paramScalar(n *document.Node) (value.Value, error) {
	if err := cutShort(n); err != nil {
		return value.Value{}, err
	}
	return n.Value()
}

// Overridden returns p with the entries of an object in place of its own.
func (p Params) Overridden(root *document.Node, r *document.Report) Params {
	params := maps.Clone(p)
	for _, entry := range paramEntries(root, r) {
		err := params.override(entry.Key, entry)
		if err != nil {
			r.At(entry, "%v", err)
		}
	}
	return params
}

// Set overrides one entry with KEY=VALUE. The value of a string is taken as it is, and any other as YAML.
func (p Params) Set(assignment string) error {
	name, text, found := strings.Cut(assignment, "=")
	if !found {
		return errors.New("must be KEY=VALUE")
	}
	given := document.NewString(text)
	if p[name].Kind() != value.KindString {
		if parsed, err := document.YAML.Parse([]byte(text)); err == nil && parsed.Kind != document.Null {
			given = parsed
		}
	}
	return p.override(name, given)
}

// override keeps the entry's type. An int may become a double, since 5 is how people write 5.0.
func (p Params) override(name string, n *document.Node) error {
	old, known := p[name]
	if !known {
		return fmt.Errorf("no parameter %.64q in params.yaml; it has: %s", name, document.SortedChoices(name, maps.Keys(p)))
	}
	v, err := n.ValueWith(paramScalar)
	if text, isText := n.AsText(); isText && n.Kind != document.String && old.Kind() == value.KindString {
		v, err = value.String(text), nil
	}
	if err != nil {
		return err
	}
	number, isNumber := v.AsNumber()
	switch {
	case old.Kind() == value.KindDouble && isNumber:
		v = value.Double(number)
	case old.Kind() == value.KindInt && isNumber:
	case old.Kind() != v.Kind():
		return fmt.Errorf("must be of type %s, as in params.yaml, not the %s %.64s", old.Kind(), v.Kind(), v)
	}
	if v.Depth() >= value.MaxDepth {
		return value.ErrTooDeep
	}
	p[name] = v
	return nil
}
