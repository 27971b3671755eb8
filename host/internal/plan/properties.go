package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// These end the name of a property that may also be written without them, as a duration.
const (
	millisSuffix = "_ms"
	monthsSuffix = "_months" // as in 3mo
)

// propertyReader reads the properties of one instance.
type propertyReader struct {
	*Compiler
	// holder is the object that a missing property is reported at.
	holder *document.Node
	// oneFile says that ${…} is filled in. In the execution form strings are literal.
	oneFile        bool
	problemsBefore int
	// By the property's declared name. One that could not be read has a node and no value.
	nodes map[string]*document.Node
	given map[string]value.Value
}

func (c *Compiler) newPropertyReader(holder *document.Node, oneFile bool) *propertyReader {
	return &propertyReader{
		Compiler: c, holder: holder, oneFile: oneFile, problemsBefore: len(c.Problems),
		nodes: map[string]*document.Node{}, given: map[string]value.Value{},
	}
}

func (r *propertyReader) read(instance *Instance, entries []*document.Node) {
	if !instance.known {
		return
	}
	for _, entry := range entries {
		p, declared := propertyFor(instance.Type, entry.Key)
		if !declared {
			r.At(entry, "%s has no such property; it has: %s", instance.Type.Name, propertyHint{r, instance.Type, entry.Key})
			continue
		}
		if inMonths, has := propertyFor(instance.Type, entry.Key+monthsSuffix); has && r.isInMonths(entry) {
			p = inMonths
		}
		if first := r.nodes[p.Name]; first != nil {
			r.At(entry, "is also given as %s, on line %d", first.Key, first.Line)
			continue
		}
		r.nodes[p.Name] = entry
		v, err := r.value(p, entry)
		if err != nil {
			r.Add(err)
			continue
		}
		r.given[p.Name] = v
	}
	r.resolve(instance)
}

// propertyFor returns the property that key names. NAME stands for NAME_ms, unless it is a property itself.
func propertyFor(t capsule.Type, key string) (capsule.Property, bool) {
	i := slices.IndexFunc(t.Properties, func(p capsule.Property) bool { return p.Name == key })
	if i < 0 {
		i = slices.IndexFunc(t.Properties, func(p capsule.Property) bool { return p.Name == key+millisSuffix })
	}
	if i < 0 {
		return capsule.Property{}, false
	}
	return t.Properties[i], true
}

// propertyHint prints as a type's properties, and the key that was probably meant.
type propertyHint struct {
	reader *propertyReader
	t      capsule.Type
	wrong  string
}

func (h propertyHint) String() string {
	var declared, keys []string
	for _, p := range h.t.Properties {
		declared = append(declared, p.Name)
		keys = append(keys, p.Name, strings.TrimSuffix(p.Name, millisSuffix))
	}
	if h.reader.oneFile {
		keys = append(keys, instanceKeys...)
	}
	return hint.List(declared) + hint.Near(h.wrong, keys)
}

// value returns what the capsule is to get for p. Its error is a [*document.Problem].
func (r *propertyReader) value(p capsule.Property, n *document.Node) (value.Value, error) {
	wantsString := p.Type == value.KindString.String()
	switch {
	case n.Key != p.Name:
		return r.duration(p, n)
	case wantsString && p.Syntax == capsule.SyntaxExpression:
		return r.expression(p, n)
	case n.Kind == document.Null:
		return n.Value()
	case wantsString && !n.IsScalar():
		return value.Value{}, n.Problemf("must be a string, not %s; if it is text that starts with { or [, put it in quotes", n.Kind)
	}
	return n.ValueWith(func(scalar *document.Node) (value.Value, error) {
		return r.scalar(p, scalar, wantsString || p.Syntax != "")
	})
}

// scalar reads a property's value, or one inside its list or map.
func (r *propertyReader) scalar(p capsule.Property, n *document.Node, wantsString bool) (value.Value, error) {
	if p.Syntax == capsule.SyntaxExpression {
		return r.expression(p, n)
	}
	text, isText := n.AsText()
	switch {
	case !isText, n.Kind != document.String && !wantsString && r.nodes[p.Name] == n:
		return n.Value()
	case n.Kind != document.String && !wantsString: // It is inside a list or a map.
		return untypedValue(n)
	case n.Kind != document.String:
		r.spelled[n] = true
	}
	if err := cutShort(n); err != nil {
		return value.Value{}, err
	}
	if p.Syntax == capsule.SyntaxTemplate {
		return r.template(p, n, text)
	}
	v, err := r.settle(n, text)
	if wantsString && v.Depth() == 0 && v.Kind() != value.KindString {
		v = value.String(v.String()) // A lone ${…} gave a number or a bool.
	}
	return v, err
}

// settle fills in the ${…} of a text that is no template.
func (r *propertyReader) settle(n *document.Node, text string) (value.Value, error) {
	if !r.oneFile {
		return value.String(text), nil
	}
	v, err := r.expressions.SettleTemplate(text, nil)
	if err != nil {
		return v, n.Problemf("%v%s", err, commentCure(n))
	}
	return v, nil
}

func (r *propertyReader) template(p capsule.Property, n *document.Node, text string) (value.Value, error) {
	if !r.oneFile {
		return value.String(expr.QuoteTemplate(text)), nil
	}
	variables := p.Variables
	if len(variables) == 0 {
		variables = []string{"input"}
	}
	settled, err := r.expressions.SettleTemplate(text, variables)
	if err == nil && r.nodes[p.Name] != n { // One in a map or a list is checked here, to name its own line.
		text, _ = settled.AsString()
		_, err = expr.ParseTemplate(text, variables)
	}
	if err != nil {
		return settled, n.Problemf("%v%s", err, commentCure(n))
	}
	return settled, nil
}

func (r *propertyReader) isInMonths(n *document.Node) bool {
	v, _ := r.settle(n, n.Text) // Reading it as a duration reports a mistake.
	_, is := months(v)
	return is
}

// duration reads a property that is written without its suffix.
func (r *propertyReader) duration(p capsule.Property, n *document.Node) (value.Value, error) {
	v, err := n.Value()
	if n.Kind == document.String {
		v, err = r.settle(n, n.Text)
	}
	if err != nil {
		return v, err
	}
	if strings.HasSuffix(p.Name, monthsSuffix) {
		count, _ := months(v)
		return value.Int(count), nil
	}
	duration, err := Duration(v)
	if err != nil {
		return v, n.Problemf("%v; a number of milliseconds goes in %s", err, p.Name)
	}
	return value.Int(duration.Milliseconds()), nil
}

// resolve fills in the defaults of an instance whose properties have been read, and checks the whole.
func (r *propertyReader) resolve(instance *Instance) {
	t := instance.Type
	t.Check = nil
	if r.Check != nil && instance.Type.Check != nil && len(r.Problems) == r.problemsBefore {
		t.Check = func(p capsule.Properties) error { return r.Check(instance.Type, p) }
	}
	var errs []error
	instance.given = r.given
	instance.Properties, errs = t.Resolve(r.given)
	for _, p := range t.Properties {
		if p.Syntax != "" {
			instance.Constants = append(instance.Constants, expr.ConstantsIn(r.given[p.Name].String())...)
		}
	}
	for _, err := range errs {
		wrong, ok := errors.AsType[*capsule.PropertyError](err)
		if !ok {
			r.At(r.holder, "%v", err)
			continue
		}
		name, key, inMap := strings.Cut(wrong.Property, ".")
		_, readable := r.given[name]
		switch n := r.nodes[name]; {
		case n == nil:
			r.At(r.holder.Absent(wrong.Property), "%v", wrong.Err)
		case inMap && n.Get(key) != nil:
			r.At(n.Get(key), "%v", wrong.Err)
		case inMap: // The map came from a parameter.
			r.At(n, "%s: %v", key, wrong.Err)
		case readable:
			p, _ := propertyFor(t, name)
			r.refuse(p, n, wrong.Err)
		}
	}
}

// refuse reports what a type has against the property at n, with the cure if YAML may be the cause.
func (r *propertyReader) refuse(p capsule.Property, n *document.Node, err error) {
	switch {
	case !capsule.PreventsRunning(err) && !r.oneFile:
		r.Warn(n.Problemf("%v", err))
	case p.Syntax == capsule.SyntaxExpression:
		r.Add(expressionProblem(n, err))
	default:
		r.At(n, "%v%s", err, typeCure(n, p.Name))
	}
}
