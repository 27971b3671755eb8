package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/value"
)

const (
	paramsVariable = "params"
	tablesVariable = "tables"
)

// maxLiteralSize is the size up to which a map or list is bound in as a literal.
const maxLiteralSize = 4096

// Scope holds the parameters and tables that a service's expressions may read, and binds them into
// their text. What it has bound can be compiled while it lives. Any number of goroutines may use it.
type Scope struct {
	params map[string]value.Value
	tables map[string]*Constant

	mu        sync.Mutex
	constants map[string]*Constant // of large values, by their path as it was written
	read      map[string]bool      // by the parameter's name
}

// NewScope keeps both maps, which must not change. Either may be nil.
func NewScope(params map[string]value.Value, tables map[string]*Constant) *Scope {
	return &Scope{params: params, tables: tables, constants: map[string]*Constant{}, read: map[string]bool{}}
}

// HasRead reports whether something that s has bound reads that parameter.
func (s *Scope) HasRead(param string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.read[param]
}

func (s *Scope) noteRead(params ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, param := range params {
		s.read[param] = true
	}
}

// Bind returns text with a literal or a [Constant] in place of each path into params or tables. The
// result needs no scope, and differs exactly when something that it reads does. An unknown parameter
// or table is an error, unless ?? gives a default for an entry inside a known one.
func (s *Scope) Bind(text string) (string, error) {
	p, err := newParser(text, MaxProjectLength, []string{"input", paramsVariable})
	if err != nil {
		return "", err
	}
	p.tolerated = []string{"state", "item", "index", tablesVariable}
	root, err := p.whole()
	if err != nil {
		return "", err
	}
	return s.bindTree(text, root, 0, len(text))
}

// bindTree returns text[start:end], which holds root, with s bound.
func (s *Scope) bindTree(text string, root *node, start, end int) (string, error) {
	b := binder{Scope: s, text: text}
	err := b.visit(root, false)
	if err != nil {
		return "", err
	}
	slices.SortFunc(b.bindings, func(x, y binding) int { return x.node.at - y.node.at })
	var bound []byte
	for _, found := range b.bindings {
		bound = s.appendBinding(append(bound, text[start:found.node.at]...), found)
		start = found.node.end()
		if len(bound) > MaxProjectLength {
			return "", fmt.Errorf("with its parameters, the expression is over the limit of %d bytes", MaxProjectLength)
		}
	}
	return string(bound) + text[start:end], nil
}

func (s *Scope) appendBinding(dst []byte, b binding) []byte {
	if b.table != nil {
		return append(dst, b.table.reference...)
	}
	if !isContainer(b.value) || b.value.Size() <= maxLiteralSize {
		return appendLiteral(dst, b.value)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.constants[b.path] == nil {
		s.constants[b.path] = newConstant(b.path, b.value)
	}
	return append(dst, s.constants[b.path].reference...)
}

// binding is a path such as params.limits.north, and the value that it leads to.
type binding struct {
	node  *node
	path  string // spelled in one way
	value value.Value
	table *Constant // if the value is a whole table
}

type binder struct {
	*Scope
	text     string
	bindings []binding
}

// visit finds the bindings in n. hasDefault says that n stands before ??.
func (b *binder) visit(n *node, hasDefault bool) error {
	if path := fixedPath(n); path != nil {
		found, err := b.follow(path, hasDefault)
		b.bindings = append(b.bindings, found)
		return err
	}
	for i, operand := range n.operands {
		err := b.visit(operand, (i == 0 && n.isOperator("??")) || (hasDefault && (n.isLookUp() || n.isOperator("??"))))
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *node) isProjectVariable() bool {
	return n.isVariable(paramsVariable) || n.isVariable(tablesVariable)
}

// fixedPath returns params or tables and each look-up from there to n, if n is such a path with
// literal steps. A parameter may name the table.
func fixedPath(n *node) []*node {
	var path []*node
	for n.isLookUp() {
		isLiteral := n.form == formField || n.operands[1].isConstant()
		if !isLiteral && (!n.operands[0].isVariable(tablesVariable) || fixedPath(n.operands[1]) == nil) {
			return nil
		}
		path = append(path, n)
		n = n.operands[0]
	}
	if !n.isProjectVariable() {
		return nil
	}
	path = append(path, n)
	slices.Reverse(path)
	return path
}

// follow goes along a path. With a default, it stops before an entry that is missing.
func (b *binder) follow(path []*node, hasDefault bool) (binding, error) {
	if len(path) == 1 {
		return b.whole(path[0])
	}
	found, err := b.named(path[0], path[1])
	if err != nil {
		return found, err
	}
	for _, step := range path[2:] {
		key := step.literalKey()
		entry, exists := literalEntry(found.value, key)
		if !exists && hasDefault {
			break
		}
		if !exists {
			return found, b.unknown(path[0], step, whatItHas(found, key))
		}
		found = binding{node: step, path: string(appendCanonicalField([]byte(found.path), textOf(key))), value: entry}
	}
	return found, nil
}

// whole binds a variable that no name follows, as in params[input.key].
func (b *binder) whole(variable *node) (binding, error) {
	if variable.name == tablesVariable {
		return binding{}, errorAt(b.text, variable.at, "a table is named at load, as in tables.NAME or tables[params.NAME]")
	}
	b.noteRead(slices.Collect(maps.Keys(b.params))...)
	return binding{node: variable, path: paramsVariable, value: value.Map(b.params)}, nil
}

// named binds the first step of a path, which names a parameter or a table.
func (b *binder) named(variable, step *node) (binding, error) {
	name := textOf(step.literalKey())
	if step.form == formIndex && !step.operands[1].isConstant() {
		param, err := b.follow(fixedPath(step.operands[1]), false)
		if err != nil {
			return param, err
		}
		name = textOf(param.value)
	}
	found := binding{node: step, path: string(appendCanonicalField([]byte(variable.name), name))}
	if variable.name == tablesVariable {
		found.table = b.tables[name]
		if found.table == nil {
			return found, b.unknown(variable, step, fmt.Sprintf("there is no tables/%.64s.csv; the tables are: %s", name, choices(name, b.tables)))
		}
		found.value = found.table.Value()
		return found, nil
	}
	var known bool
	found.value, known = b.params[name]
	if !known {
		return found, b.unknown(variable, step, "params has: "+choices(name, b.params))
	}
	b.noteRead(name)
	return found, nil
}

func (b *binder) unknown(variable, step *node, advice string) error {
	what := "parameter"
	if variable.name == tablesVariable {
		what = "entry"
	}
	return errorAt(b.text, step.at, "unknown %s %s; %s", what, step.label(), advice)
}

func choices[V any](wrong string, known map[string]V) string {
	names := slices.Sorted(maps.Keys(known))
	return hint.List(names) + hint.Near(wrong, names)
}

// literalKey returns what the look-up n seeks, if that is written out.
func (n *node) literalKey() value.Value {
	if n.form == formIndex {
		return n.operands[1].constant
	}
	return value.String(n.name)
}

func literalEntry(parent, key value.Value) (value.Value, bool) {
	if parent.Kind() != value.KindList {
		return parent.Field(textOf(key))
	}
	i, isInt := key.AsInt()
	if !isInt || i < 0 || i > math.MaxInt32 {
		return value.Value{}, false
	}
	return parent.Item(int(i))
}

func whatItHas(parent binding, key value.Value) string {
	if parent.value.Kind() != value.KindMap {
		return parent.node.label() + " is " + describe(parent.value)
	}
	var names []string
	for name := range parent.value.Fields() {
		names = append(names, name)
	}
	return parent.node.label() + " has: " + keyList(parent.value) + hint.Near(str(key), names)
}
