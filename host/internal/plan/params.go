package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/value"
)

// Params are a project's or a service's parameters, by name.
type Params map[string]value.Value

// Where a parameter is declared, as a message names it.
const (
	InProject = "params.yaml"
	InService = "the service's parameters"
)

// Value returns them as one map.
func (p Params) Value() value.Value { return value.Map(p) }

// ReadParams reads the project's own file of parameters, which may be empty.
func ReadParams(root *document.Node, r *document.Report) Params {
	params := Params{}
	params.declare(root, r)
	return params
}

// declare adds the entries of an object. One that is there already is replaced.
func (p Params) declare(object *document.Node, r *document.Report) {
	for _, entry := range paramEntries(object, r) {
		var err error
		if _, known := p[entry.Key]; known {
			err = p.replace(entry.Key, entry, "the value that it replaces")
		} else {
			p[entry.Key], err = paramValue(entry)
		}
		if err != nil {
			addAt(r, entry, err)
		}
	}
}

// addAt reports err at n, unless it knows its own place.
func addAt(r *document.Report, n *document.Node, err error) {
	if _, placed := errors.AsType[*document.Problem](err); placed {
		r.Add(err)
	} else {
		r.At(n, "%v", err)
	}
}

func paramEntries(root *document.Node, r *document.Report) []*document.Node {
	isEmptyFile := root != nil && root.Kind == document.Null && root.Parent == nil
	if isEmptyFile || !r.Is(root, document.Object) {
		return nil
	}
	return root.Children
}

func paramValue(n *document.Node) (value.Value, error) {
	v, err := n.ValueWith(func(scalar *document.Node) (value.Value, error) {
		if err := cutShort(scalar); err != nil {
			return value.Value{}, err
		}
		return untypedValue(scalar)
	})
	if !v.CanNest() {
		return value.Value{}, value.ErrTooDeep
	}
	return v, err
}

// Overridden returns p with the entries of an object in place of its own, which are declared in origin.
func (p Params) Overridden(root *document.Node, origin string, r *document.Report) Params {
	params := maps.Clone(p)
	for _, entry := range paramEntries(root, r) {
		err := params.replace(entry.Key, entry, origin)
		if err != nil {
			addAt(r, entry, err)
		}
	}
	return params
}

// Set overrides one entry with KEY=VALUE. The value of a string is taken as it is, and any other as YAML.
func (p Params) Set(assignment, origin string) error {
	name, text, found := strings.Cut(assignment, "=")
	if !found {
		return fmt.Errorf("--param %.80s: must be KEY=VALUE", assignment)
	}
	given := document.NewString(text)
	if p[name].Kind() != value.KindString {
		if parsed, err := document.YAML.Parse([]byte(text)); err == nil && parsed.Kind != document.Null {
			given = parsed
		}
	}
	err := p.replace(name, given, origin)
	if err != nil {
		return fmt.Errorf("--param %.80s: %s", assignment, err.Error())
	}
	return nil
}

// HasKeyOf reports whether p has the KEY of an assignment KEY=VALUE.
func (p Params) HasKeyOf(assignment string) bool {
	name, _, _ := strings.Cut(assignment, "=")
	_, known := p[name]
	return known
}

// replace keeps the entry's type. An int may become a double, since 5 is how people write 5.0.
func (p Params) replace(name string, n *document.Node, origin string) error {
	old, known := p[name]
	if !known {
		return fmt.Errorf("no parameter %.64q in %s; it has: %s", name, origin, document.SortedChoices(name, maps.Keys(p)))
	}
	v, err := paramValue(n)
	if text, isText := n.AsText(); isText && n.Kind != document.String {
		v, err = n.Value() // The old type settles what 007 means.
		if old.Kind() == value.KindString {
			v, err = value.String(text), nil
		}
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
		return fmt.Errorf("must be of type %s, as in %s, not the %s %.64s", old.Kind(), origin, v.Kind(), v)
	}
	p[name] = v
	return nil
}

// readParams returns a service's parameters: the project's, then those of each of its files, then
// those that are given from outside.
func (c *Compiler) readParams(files []File) Params {
	hasOwn := slices.ContainsFunc(files, func(f File) bool { return f.Root.Get("params") != nil })
	if !hasOwn || c.Forced != nil {
		return c.Params
	}
	params := Params{}
	maps.Copy(params, c.Params)
	c.inEach(files, func(root *document.Node) {
		params.declare(root.Get("params"), c.Report)
		for _, entry := range root.Get("params").Entries() {
			c.spelled[entry] = entry.Kind != document.String && params[entry.Key].Kind() == value.KindString
		}
	})
	for _, assignment := range c.Assignments {
		if !params.HasKeyOf(assignment) {
			continue
		}
		err := params.Set(assignment, InService)
		if err != nil && !c.Params.HasKeyOf(assignment) { // The project has reported that of its own.
			c.Add(err)
		}
	}
	return params
}
