package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

type operator struct {
	token string
	join  func(left, right node) node
}

// levels holds the binary operators from loosest to tightest. In a level, "<=" comes before "<".
var levels = [][]operator{
	{{"||", logical(true)}},
	{{"&&", logical(false)}},
	{{"==", strict(equal)}, {"!=", strict(unequal)}},
	{{"<=", ordering(-1, 0)}, {"<", ordering(-1, -1)}, {">=", ordering(0, 1)}, {">", ordering(1, 1)}, {"~", strict(contains)}},
	{{"+", arithmetic(addInts, addDoubles)}, {"-", arithmetic(subtractInts, subtractDoubles)}},
	{{"*", arithmetic(multiplyInts, multiplyDoubles)}, {"/", arithmetic(divideInts, divideDoubles)}, {"%", arithmetic(remainder, nil)}},
}

// parser compiles as it descends.
type parser struct {
	scanner
	depth int
}

func (p *parser) binary(level int) (node, error) {
	if level == len(levels) {
		return p.unary()
	}
	left, err := p.binary(level + 1)
	for err == nil {
		i := slices.IndexFunc(levels[level], func(op operator) bool { return p.take(op.token) })
		if i < 0 {
			return left, nil
		}
		var right node
		right, err = p.binary(level + 1)
		left = levels[level][i].join(left, right)
	}
	return nil, err
}

func (p *parser) unary() (node, error) {
	if p.depth > MaxDepth {
		return nil, p.errorf("nested more than %d levels deep", MaxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()

	// A number takes its sign with it, or the lowest int could not be written.
	if digits := numberPattern.FindString(p.rest()); digits != "" {
		v, err := p.number(digits)
		return constant(v), err
	}
	var apply func(node) node
	switch {
	case p.take("!"):
		apply = not
	case p.take("-"):
		apply = negate
	default:
		return p.path()
	}
	operand, err := p.unary()
	return apply(operand), err
}

// path reads an operand and the look-ups that follow it.
func (p *parser) path() (node, error) {
	n, err := p.operand()
	for err == nil {
		switch {
		case p.take("."):
			key := namePattern.FindString(p.rest())
			if key == "" {
				return nil, p.expected("a key")
			}
			p.at += len(key)
			n = field(n, key)
		case p.take("["):
			var index node
			index, err = p.enclosed("]")
			n = strict(lookUp)(n, index)
		default:
			return n, nil
		}
	}
	return nil, err
}

func (p *parser) operand() (node, error) {
	if p.take("(") {
		return p.enclosed(")")
	}
	if strings.HasPrefix(p.rest(), `"`) || strings.HasPrefix(p.rest(), "'") {
		v, err := p.quoted()
		return constant(v), err
	}
	switch name := namePattern.FindString(p.rest()); name {
	case "input":
		p.at += len(name)
		return func(input value.Value) (value.Value, bool) { return input, true }, nil
	case "true", "false":
		p.at += len(name)
		return constant(value.Bool(name == "true")), nil
	case "":
		return nil, p.expected("a value")
	default:
		return nil, p.errorf("unknown name %.32q; the only variable is input, and strings need quotes", name)
	}
}

func (p *parser) enclosed(closing string) (node, error) {
	n, err := p.binary(0)
	if err == nil && !p.take(closing) {
		err = p.expected(strconv.Quote(closing))
	}
	return n, err
}
