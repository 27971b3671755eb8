package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/value"
)

// levels holds the binary operators from loosest to tightest. In a level, "<=" comes before "<".
var levels = [][]string{{"??"}, {"||"}, {"&&"}, {"==", "!="}, {"<=", "<", ">=", ">", "~"}, {"+", "-"}, {"*", "/", "%"}}

const (
	// maxProjectDepth leaves room for an expression around a parameter that is itself nested to the limit.
	maxProjectDepth = 4 * MaxDepth
	// maxHeight bounds the recursion over a tree, which a long chain such as a+b+c+… deepens too.
	maxHeight = 1024
)

// parser builds the tree. It knows names, and nothing of types.
type parser struct {
	scanner
	variables []string
	tolerated []string // variables that only some expressions have, which advice leaves out
	depth     int
	maxDepth  int
	loops     int  // the calls of map and filter whose item is in reach
	inProject bool // it may refer to constants
}

func newParser(text string, maxLength int, variables []string) (*parser, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the expression is %d bytes long; the limit is %d", len(text), maxLength)
	}
	p := &parser{scanner: scanner{text: text}, variables: variables, maxDepth: MaxDepth}
	if maxLength > MaxLength {
		p.maxDepth, p.inProject = maxProjectDepth, true
	}
	return p, nil
}

func (p *parser) whole() (*node, error) {
	root, err := p.binary(0)
	if err == nil && p.rest() != "" {
		return nil, p.expected("an operator or the end")
	}
	return root, err
}

// finish completes n, whose last token has just been read.
func (p *parser) finish(n *node) (*node, error) {
	n.source = p.text[n.at:p.at]
	for _, operand := range n.operands {
		n.height = max(n.height, operand.height+1)
	}
	if n.height > maxHeight {
		return nil, p.errorf("more than %d operators in a row", maxHeight)
	}
	return n, nil
}

func (p *parser) binary(level int) (*node, error) {
	if level == len(levels) {
		return p.unary()
	}
	start := p.next()
	left, err := p.binary(level + 1)
	for err == nil {
		i := slices.IndexFunc(levels[level], p.sees)
		if i < 0 {
			return left, nil
		}
		symbol := levels[level][i]
		p.skip(len(symbol))
		var right *node
		right, err = p.binary(level + 1)
		if err == nil {
			left, err = p.join(symbol, left, right, start)
		}
	}
	return nil, err
}

func (p *parser) join(symbol string, left, right *node, start int) (*node, error) {
	// Languages differ on how tightly ?? binds, and the wrong guess would go unnoticed.
	if symbol == "??" && right.isTest() && !right.grouped && !left.isTest() {
		return nil, errorAt(p.text, start, "?? before %s needs parentheses: write (a ?? b) %[1]s c, or a ?? (b %[1]s c)", right.name)
	}
	return p.finish(&node{form: formOperator, name: symbol, operands: []*node{left, right}, at: start})
}

func (n *node) isTest() bool { return n.isOperator("||", "&&", "==", "!=", "<", "<=", ">", ">=", "~") }

func (p *parser) unary() (*node, error) {
	if p.depth > p.maxDepth {
		return nil, p.errorf("nested more than %d levels deep", p.maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()

	start := p.next()
	isPrefixed := p.sees("!") || (p.sees("-") && numberLength(p.rest()) == 0)
	if !isPrefixed {
		return p.path()
	}
	p.skip(1)
	operand, err := p.unary()
	if err != nil {
		return nil, err
	}
	return p.finish(&node{form: formOperator, name: p.text[start : start+1], operands: []*node{operand}, at: start})
}

// path reads an operand and the look-ups that follow it.
func (p *parser) path() (*node, error) {
	start := p.next()
	n, err := p.operand()
	for err == nil {
		switch {
		case p.sees("."):
			n, err = p.field(n, start)
		case p.sees("["):
			n, err = p.index(n, start)
		default:
			return n, nil
		}
	}
	return nil, err
}

func (p *parser) field(parent *node, start int) (*node, error) {
	p.skip(1)
	key := p.word()
	if key == "" {
		return nil, p.expected("a key")
	}
	return p.finish(&node{form: formField, name: key, operands: []*node{parent}, at: start})
}

func (p *parser) index(parent *node, start int) (*node, error) {
	index, err := p.enclosed("]")
	if err != nil {
		return nil, err
	}
	return p.finish(&node{form: formIndex, operands: []*node{parent, index}, at: start})
}

// enclosed reads an opening bracket, an expression, and closing.
func (p *parser) enclosed(closing string) (*node, error) {
	p.skip(1)
	n, err := p.binary(0)
	if err != nil {
		return nil, err
	}
	return n, p.expect(closing)
}

func (p *parser) operand() (*node, error) {
	if p.sees("(") {
		return p.group()
	}
	n := &node{at: p.next()}
	var err error
	switch {
	case numberLength(p.rest()) > 0:
		n.constant, err = p.number()
	case p.seesQuote():
		var text string
		text, err = p.quoted()
		n.constant = value.String(text)
	case p.sees("["):
		n.form = formList
		err = p.operands(n, "]")
	case p.seesReference():
		err = p.reference(n)
	case p.sees("{"):
		err = p.mapLiteral(n)
	default:
		err = p.named(n)
	}
	if err != nil {
		return nil, err
	}
	return p.finish(n)
}

func (p *parser) group() (*node, error) {
	n, err := p.enclosed(")")
	if err != nil {
		return nil, err
	}
	n.grouped = true
	return n, nil
}

func (p *parser) seesReference() bool {
	return p.inProject && (p.sees(paramsVariable) || p.sees(tablesVariable)) && leadingReference.MatchString(p.rest())
}

// reference reads the reference to a [Constant] into n.
func (p *parser) reference(n *node) error {
	reference := leadingReference.FindString(p.rest())
	n.shared = findConstant(reference)
	if n.shared == nil {
		return p.errorf("this version of %s is not loaded; leave out the @ and its digits", withoutDigests(reference))
	}
	n.constant, n.index = n.shared.Value(), n.shared.index
	p.skip(len(reference))
	return nil
}

// named reads a bool, a variable or a call into n.
func (p *parser) named(n *node) (err error) {
	n.name = p.word()
	switch {
	case n.name == "" && p.sees("${"):
		return p.errorf("an expression needs no ${…}; write what is inside it")
	case n.name == "":
		return p.expected("a value")
	case n.name == "true" || n.name == "false":
		n.constant = value.Bool(n.name == "true")
	case p.sees("("):
		n.form = formCall
		err = p.operands(n, ")")
	case p.loops > 0 && (n.name == "item" || n.name == "index"):
		n.form = formLoopVariable
	case slices.Contains(p.variables, n.name) || slices.Contains(p.tolerated, n.name):
		n.form = formVariable
	default:
		err = errorAt(p.text, n.at, "unknown name %.32q; %s", n.name, p.nameAdvice(n.name, n.at))
	}
	return err
}

// fieldAndHyphen is how the text before "rate" ends in input.flow-rate.
var fieldAndHyphen = regexp.MustCompile(`\.(\w+)-$`)

func (p *parser) nameAdvice(unknown string, at int) string {
	if field := fieldAndHyphen.FindStringSubmatch(p.text[:at]); field != nil {
		return fmt.Sprintf("a field with a hyphen is written as ['%.32s-%.32s']", field[1], unknown)
	}
	if strings.EqualFold(unknown, "not") {
		return "write !"
	}
	known := "the only variable is " + hint.List(p.variables)
	if len(p.variables) > 1 {
		known = "the variables are " + hint.List(p.variables)
	}
	if unknown == "null" {
		return "there is no null: test a field with input ~ 'name', or give a default with ??"
	}
	near := hint.Near(unknown, append([]string{"true", "false"}, p.variables...))
	if near == "" && slices.Contains(p.variables, "input") {
		near = fmt.Sprintf("; the signal's field would be input.%.32s", unknown)
	}
	return known + ", and strings need quotes" + near
}

// sequence reads an opening bracket, entries with commas between or after them, and closing.
func (p *parser) sequence(closing string, entry func() error) error {
	p.skip(1)
	for !p.sees(closing) {
		err := entry()
		if err != nil {
			return err
		}
		if p.sees(",") {
			p.skip(1)
		} else if !p.sees(closing) {
			return p.expected(`"," or "` + closing + `"`)
		}
	}
	p.skip(1)
	return nil
}

// operands reads the items of a list, or the arguments of a call, into n.
func (p *parser) operands(n *node, closing string) error {
	return p.sequence(closing, func() error {
		if n.isLoop() && len(n.operands) > 0 {
			p.loops++
			defer func() { p.loops-- }()
		}
		operand, err := p.binary(0)
		n.operands = append(n.operands, operand)
		return err
	})
}

func (p *parser) mapLiteral(n *node) error {
	fields := map[string]*node{}
	err := p.sequence("}", func() error {
		start := p.next()
		key, err := p.mapKey()
		if err != nil {
			return err
		}
		if fields[key] != nil {
			return errorAt(p.text, start, "the key %.64q is repeated", key)
		}
		n.keys = append(n.keys, key)
		fields[key], err = p.binary(0)
		return err
	})
	n.form = formMap
	slices.SortFunc(n.keys, strings.Compare)
	for _, key := range n.keys {
		n.operands = append(n.operands, fields[key])
	}
	return err
}

// mapKey reads a key and its colon.
func (p *parser) mapKey() (key string, err error) {
	switch {
	case p.seesQuote():
		key, err = p.quoted()
	case nameLength(p.rest()) > 0:
		key = p.word()
	default:
		err = p.expected("a name or a quoted key")
	}
	if err != nil {
		return "", err
	}
	return key, p.expect(":")
}
