// Package expr is the language of conditions, transforms and templates, such as
//
//	input.celsius > 80 && input.site ~ "north"
//
// An expression loops only over lists, and each evaluation has a budget. Where it has no answer, as for a
// missing key, a type mismatch, an int overflow or a division by zero, it is undecidable, and the
// error says why. docs/expressions.md describes the language.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/sighost/sighost/sdk/value"
)

const (
	// MaxLength is the longest expression in bytes, unless [Options] allow more.
	MaxLength = 1024
	// MaxDepth is how deep parentheses, brackets, calls and unary operators may nest within MaxLength.
	MaxDepth = 32
	// MaxProjectLength is the limit for a project's expressions and templates, with their parameters bound in.
	MaxProjectLength = 4 << 20
)

// ErrType marks an expression that is well formed, but can never give what is needed, such as 'a' * input.
var ErrType = errors.New("impossible type")

// Result is the type that an expression must give.
type Result string

// The results. Any other string is refused.
const (
	ResultAny    Result = ""
	ResultBool   Result = "bool"
	ResultNumber Result = "number" // a string that spells a number is given as that number
	ResultKey    Result = "key"    // a string or an int; a whole double is given as an int
	ResultList   Result = "list"
)

var resultTypes = map[Result]*operandType{
	ResultAny: anything, ResultBool: aBool, ResultNumber: aNumber, ResultKey: aKey, ResultList: aList,
}

// Options say what [Compile] accepts.
type Options struct {
	// Variables are the names that it may read, of "input", "state", "item" and "index". None means input alone.
	Variables []string
	Result    Result
	// MaxLength is in bytes; 0 means [MaxLength].
	MaxLength int
}

// Expr is a compiled expression. Any number of goroutines may use it at once.
type Expr struct {
	text      string
	root      *node
	fields    *value.Keys // of the input; nil if it names none
	result    *operandType
	cost      Budget // of visiting each node once
	memoSlots int    // one for each hoisted node
}

// Compile checks text and compiles it. Its errors give the place of the mistake, counting characters
// from 1. With an error that wraps [ErrType] it also returns the expression, which works: the
// impossible part is undecidable.
func Compile(text string, options Options) (*Expr, error) {
	result, known := resultTypes[options.Result]
	if !known {
		return nil, fmt.Errorf("unknown result %.32q; the choices are bool, number, key and list", options.Result)
	}
	p, err := newParser(text, cmp.Or(options.MaxLength, MaxLength), orInput(options.Variables))
	if err != nil {
		return nil, err
	}
	root, err := p.whole()
	if err != nil {
		return nil, err
	}
	return compileTree(text, root, result)
}

// compileTree compiles root, which is all or a part of text.
func compileTree(text string, root *node, result *operandType) (*Expr, error) {
	c := newChecker(text)
	err := c.checkRoot(root, result)
	if err != nil {
		return nil, err
	}
	e := &Expr{text: root.source, root: root, fields: pickFields(c.inputFields), result: result, cost: nodeCost * Budget(root.count())}
	e.hoist(root, root.readsItem())
	return e, c.typeError
}

func orInput(variables []string) []string {
	if len(variables) == 0 {
		return []string{"input"}
	}
	return variables
}

// Parse is [Compile] with the zero [Options], except that it accepts impossible types.
func Parse(text string) (*Expr, error) {
	e, err := Compile(text, Options{})
	if errors.Is(err, ErrType) {
		return e, nil
	}
	return e, err
}

// Value evaluates e. The error is [ErrOverBudget], or says why e is undecidable. Its text is made
// only when asked for, so it may point into env's values, as may the result; see [value.Value.Clone].
func (e *Expr) Value(env *Env) (value.Value, error) {
	v, decided := e.evaluate(env, e.result)
	if !decided {
		return value.Value{}, env.failure()
	}
	return v, nil
}

// Holds is [Expr.Value] for a condition: anything but a bool is undecidable.
func (e *Expr) Holds(env *Env) (bool, error) {
	v, decided := e.evaluate(env, aBool)
	if !decided {
		return false, env.failure()
	}
	holds, _ := v.AsBool()
	return holds, nil
}

func (e *Expr) evaluate(env *Env, result *operandType) (value.Value, bool) {
	granted := MaxCost
	if env.Budget != nil {
		granted = min(granted, *env.Budget)
	}
	env.left = granted - e.cost
	if env.left < 0 {
		return value.Value{}, false
	}
	if e.fields != nil {
		env.pick(e.fields)
	}
	if e.memoSlots > 0 {
		env.useMemo(e.memoSlots)
	}
	v, decided := e.root.evalAs(env, result)
	if env.Budget != nil {
		*env.Budget -= granted - max(env.left, 0)
	}
	return v, decided && env.left >= 0
}

var envs = sync.Pool{New: func() any { return new(Env) }}

// Eval is [Expr.Value] for an input alone, without the reason.
func (e *Expr) Eval(input value.Value) (result value.Value, decided bool) {
	return e.evaluateInput(input, e.result)
}

// Test is [Expr.Holds] for an input alone, without the reason. An undecided result is false.
func (e *Expr) Test(input value.Value) (result, decided bool) {
	v, decided := e.evaluateInput(input, aBool)
	result, _ = v.AsBool()
	return result, decided
}

func (e *Expr) evaluateInput(input value.Value, result *operandType) (value.Value, bool) {
	env := envs.Get().(*Env)
	env.Input = input
	v, decided := e.evaluate(env, result)
	envs.Put(env)
	if !decided {
		return value.Value{}, false
	}
	return v, true
}

// Reads reports whether e uses a variable, such as "input".
func (e *Expr) Reads(variable string) bool {
	return e.root.find(func(n *node) bool { return n.isVariable(variable) }) != nil
}

// String returns the text that e was compiled from.
func (e *Expr) String() string { return e.text }

// Number returns v if it is a number, or the number that it spells if it is a string.
func Number(v value.Value) (value.Value, bool) {
	if text, isString := v.AsString(); isString {
		return value.ParseNumber(text)
	}
	return v, isNumber(v)
}

func isNumber(v value.Value) bool { return v.Kind() == value.KindInt || v.Kind() == value.KindDouble }
