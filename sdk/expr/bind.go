package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/value"
)

const paramsVariable = "params"

// Bind returns text with a literal in place of each reference to params, which is a map. The result
// needs no parameters, and differs exactly when a parameter that it reads does. An unknown parameter
// is an error, unless ?? gives a default for an entry inside a known one.
func Bind(text string, params value.Value) (string, error) {
	p, err := newParser(text, MaxProjectLength, []string{"input", paramsVariable})
	if err != nil {
		return "", err
	}
	p.tolerated = []string{"state", "item", "index"}
	root, err := p.whole()
	if err != nil {
		return "", err
	}
	return bindTree(text, root, params, 0, len(text))
}

// bindTree returns text[start:end], which holds root, with params bound.
func bindTree(text string, root *node, params value.Value, start, end int) (string, error) {
	if params.Kind() != value.KindMap {
		params = value.MapOf()
	}
	b := binder{text: text, params: params}
	err := b.visit(root, false)
	if err != nil {
		return "", err
	}
	slices.SortFunc(b.references, func(x, y reference) int { return x.node.at - y.node.at })
	var bound []byte
	for _, r := range b.references {
		bound = appendLiteral(append(bound, text[start:r.node.at]...), r.value)
		start = r.node.end()
		if len(bound) > MaxProjectLength {
			return "", fmt.Errorf("with its parameters, the expression is over the limit of %d bytes", MaxProjectLength)
		}
	}
	return string(bound) + text[start:end], nil
}

// reference is a path such as params.limits.north, and the value that it leads to.
type reference struct {
	node  *node
	value value.Value
}

type binder struct {
	text       string
	params     value.Value
	references []reference
}

// visit finds the references in n. hasDefault says that n stands before ??.
func (b *binder) visit(n *node, hasDefault bool) error {
	if path := paramsPath(n); path != nil {
		return b.resolve(path, hasDefault)
	}
	for i, operand := range n.operands {
		isLookUp := n.form == formField || n.form == formIndex
		err := b.visit(operand, (i == 0 && n.isOperator("??")) || (hasDefault && (isLookUp || n.isOperator("??"))))
		if err != nil {
			return err
		}
	}
	return nil
}

// paramsPath returns params and each look-up from there to n, if n is such a path with literal steps.
func paramsPath(n *node) []*node {
	var path []*node
	for n.form == formField || (n.form == formIndex && n.operands[1].isConstant()) {
		path = append(path, n)
		n = n.operands[0]
	}
	if n.form != formVariable || n.name != paramsVariable {
		return nil
	}
	path = append(path, n)
	slices.Reverse(path)
	return path
}

func (b *binder) resolve(path []*node, hasDefault bool) error {
	found := reference{path[0], b.params}
	for i, step := range path[1:] {
		key := value.String(step.name)
		if step.form == formIndex {
			key = step.operands[1].constant
		}
		entry, exists := literalEntry(found.value, key)
		if exists {
			found = reference{step, entry}
			continue
		}
		if i == 0 || !hasDefault {
			return errorAt(b.text, step.at, "unknown parameter %s; %s", step.label(), whatItHas(found, key))
		}
		break
	}
	b.references = append(b.references, found)
	return nil
}

func literalEntry(parent, key value.Value) (value.Value, bool) {
	if parent.Kind() != value.KindList {
		return parent.Field(string(appendText(nil, key)))
	}
	i, isInt := key.AsInt()
	if !isInt || i < 0 || i > math.MaxInt32 {
		return value.Value{}, false
	}
	return parent.Item(int(i))
}

func whatItHas(parent reference, key value.Value) string {
	if parent.value.Kind() != value.KindMap {
		return parent.node.label() + " is " + describe(parent.value)
	}
	var names []string
	for name := range parent.value.Fields() {
		names = append(names, name)
	}
	return parent.node.label() + " has: " + keyList(parent.value) + hint.Near(str(key), names)
}

// Literal returns the text of an expression that gives v. Bytes have no literal, and become a string.
func Literal(v value.Value) string { return string(appendLiteral(nil, v)) }

func appendLiteral(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString, value.KindBytes:
		return strconv.AppendQuote(dst, string(appendText(nil, v)))
	case value.KindDouble:
		return appendDoubleLiteral(dst, float(v))
	case value.KindList:
		dst = append(dst, '[')
		separator := ""
		for item := range v.Items() {
			dst = appendLiteral(append(dst, separator...), item)
			separator = ", "
		}
		return append(dst, ']')
	case value.KindMap:
		dst = append(dst, '{')
		separator := ""
		for key, field := range v.Fields() {
			dst = strconv.AppendQuote(append(dst, separator...), key)
			dst = appendLiteral(append(dst, ": "...), field)
			separator = ", "
		}
		return append(dst, '}')
	default:
		return v.AppendJSON(dst)
	}
}

func appendDoubleLiteral(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "(1e308 * 10 * 0)"...)
	case math.IsInf(f, 1):
		return append(dst, "(1e308 * 10)"...)
	case math.IsInf(f, -1):
		return append(dst, "(-1e308 * 10)"...)
	default:
		return value.Double(f).AppendJSON(dst)
	}
}
