package expr

import (
	"strconv"

	"github.com/sighost/sighost/sdk/value"
)

// Canonical returns one text for all spellings of e: input.k, (input.k) and input['k'] give the same.
// A table stands there by its name, whatever its rows. Stored state is matched by this text, so it
// must not change between versions.
func (e *Expr) Canonical() string { return string(appendCanonical(nil, e.root)) }

func appendCanonical(dst []byte, n *node) []byte {
	switch n.form {
	case formConstant:
		if n.shared != nil && n.shared.isTable() {
			return append(dst, n.shared.name()...)
		}
		return appendLiteral(dst, n.constant)
	case formField:
		return appendCanonicalField(appendCanonical(dst, n.operands[0]), n.name)
	case formIndex:
		dst = appendCanonical(dst, n.operands[0])
		index := n.operands[1]
		if index.isConstant() && index.constant.Kind() == value.KindString {
			return appendCanonicalField(dst, str(index.constant))
		}
		return append(appendCanonical(append(dst, '['), index), ']')
	case formOperator:
		dst = append(dst, '(')
		if len(n.operands) == 2 {
			dst = append(appendCanonical(dst, n.operands[0]), ' ')
		}
		dst = append(append(dst, n.name...), ' ')
		return append(appendCanonical(dst, n.operands[len(n.operands)-1]), ')')
	case formCall:
		return appendCanonicalOperands(append(dst, n.name...), n, '(', ')')
	case formList:
		return appendCanonicalOperands(dst, n, '[', ']')
	case formMap:
		return appendCanonicalOperands(dst, n, '{', '}')
	default:
		return append(dst, n.name...)
	}
}

func appendCanonicalField(dst []byte, name string) []byte {
	if name != "" && nameLength(name) == len(name) {
		return append(append(dst, '.'), name...)
	}
	return append(strconv.AppendQuote(append(dst, '['), name), ']')
}

func appendCanonicalOperands(dst []byte, n *node, opening, closing byte) []byte {
	dst = append(dst, opening)
	for i, operand := range n.operands {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if n.form == formMap {
			dst = append(strconv.AppendQuote(dst, n.keys[i]), ": "...)
		}
		dst = appendCanonical(dst, operand)
	}
	return append(dst, closing)
}
