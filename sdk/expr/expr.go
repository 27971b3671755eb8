// Package expr is the language of conditions and transforms, such as
//
//	input.celsius > 80 && input.site ~ "north"
//
// An expression has one variable, input. It has no loops and builds no strings, maps or lists, so
// its cost is at most its length times the size of the input. Where it has no answer, as for a
// missing key, a type mismatch, an int overflow or a division by zero, it is undecided.
package expr

import (
	"fmt"

	"github.com/sighost/sighost/sdk/value"
)

const (
	// MaxLength is the longest expression, in bytes.
	MaxLength = 1024
	// MaxDepth is how deep parentheses, brackets and unary operators may nest.
	MaxDepth = 32
)

// Expr is a compiled expression. Any number of goroutines may use it at once.
type Expr struct {
	text string
	root node
}

// node is a compiled part of an expression.
type node func(input value.Value) (result value.Value, decided bool)

// Parse compiles text. Its errors give the place of the mistake, counting characters from 1.
func Parse(text string) (*Expr, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("the expression is %d bytes long; the limit is %d", len(text), MaxLength)
	}
	p := parser{scanner: scanner{text: text}}
	root, err := p.binary(0)
	if err != nil {
		return nil, err
	}
	if p.rest() != "" {
		return nil, p.expected("an operator or the end")
	}
	return &Expr{text: text, root: root}, nil
}

// Eval returns the value of e for that input, and allocates nothing.
// The result may point into input; see [value.Value.Clone].
func (e *Expr) Eval(input value.Value) (result value.Value, decided bool) {
	if result, decided = e.root(input); !decided {
		return undecided()
	}
	return result, true
}

// Test evaluates e as a condition: anything but a bool is undecided. An undecided result is false.
func (e *Expr) Test(input value.Value) (result, decided bool) { return e.root.test(input) }

// String returns the text that e was compiled from.
func (e *Expr) String() string { return e.text }

func (n node) test(input value.Value) (result, decided bool) {
	if v, ok := n(input); ok {
		return v.AsBool()
	}
	return false, false
}
