package expr

import (
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/value"
)

// checker gives each node of a tree its type and its evalFunc, and computes the constant parts.
// A mistake that leaves nothing to evaluate is returned. An impossible type is only noted.
type checker struct {
	text      string
	typeError error // the first one
	env       Env   // for the constant parts, with one budget for all of them
	// never is the first constant part that is undecidable. That is a mistake only if the whole
	// depends on it: if(n == 0, 0, 100 / n) is right also for a parameter of 0.
	never *reason
	// inputFields are the nodes input.NAME.
	inputFields []*node
}

func newChecker(text string) *checker {
	// The budget grows with the text and its constants, so a short one is checked quickly whatever it would compute.
	const costPerByte = 1000
	size := Budget(len(text))
	for _, constant := range ConstantsIn(text) {
		size += Budget(constant.Value().Size())
	}
	return &checker{text: text, env: Env{left: min(4*MaxCost, costPerByte*size)}}
}

type typeError struct{ error }

func (typeError) Is(target error) bool { return target == ErrType }

func (c *checker) errorf(n *node, format string, args ...any) error {
	return errorAt(c.text, n.at, format, args...)
}

func (c *checker) noteTypeError(n *node, format string, args ...any) {
	if c.typeError == nil {
		c.typeError = typeError{c.errorf(n, format, args...)}
	}
}

// need notes a type error if n can never be of type t. user is what needs it.
func (c *checker) need(user string, n *node, t *operandType) {
	if n.gives == 0 || t.admits(n.gives) {
		return
	}
	advice := ""
	switch {
	case user == "+" && n.gives.has(kindWords):
		advice = "; concat(a, b) joins strings"
	case user == "%" && n.name == "/":
		advice = "; div(a, b) gives an int"
	case t == aBool && n.gives.has(kindNumber):
		advice = "; compare it with something, as in input > 80"
	}
	c.noteTypeError(n, "%s needs %s, but %s is %s%s", user, t.name, n.label(), n.gives, advice)
}

func (c *checker) checkRoot(root *node, result *operandType) error {
	err := c.check(root, false)
	if err != nil {
		return err
	}
	user := "this expression"
	if result == aBool {
		user = "a condition"
	}
	c.need(user, root, result)
	if root.gives == 0 && c.never != nil {
		c.noteTypeError(c.never.node, "%v", c.never)
	}
	return nil
}

// check handles n and all below it. mayOmit says that n's value becomes a field or an item.
func (c *checker) check(n *node, mayOmit bool) error {
	for i, operand := range n.operands {
		isEntry := n.form == formMap || n.form == formList || (i == 1 && n.isCall("map"))
		err := c.check(operand, isEntry || (mayOmit && n.isAlternative(i)))
		if err != nil {
			return err
		}
	}
	var err error
	switch n.form {
	case formConstant:
		n.eval, n.gives = evalConstant, kindsOfConstant(n.constant)
		return nil
	case formVariable, formLoopVariable:
		return c.checkVariable(n)
	case formField, formIndex:
		c.checkLookUp(n)
	case formList:
		n.eval, n.gives = evalList, kindList
	case formMap:
		n.eval, n.gives, n.packedKeys = evalMap, kindMap, value.NewKeys(n.keys...)
	case formOperator:
		c.checkOperator(n)
	case formCall:
		err = c.checkCall(n, mayOmit)
	}
	if err != nil {
		return err
	}
	c.fold(n)
	return nil
}

// isAlternative reports whether n's outcome, decided or not, may be that of its operand i.
func (n *node) isAlternative(i int) bool {
	return i > 0 && (n.isOperator("??") || n.isCall("if"))
}

func (n *node) isCall(name string) bool { return n.form == formCall && n.name == name }

func (n *node) isOperator(symbols ...string) bool {
	return n.form == formOperator && slices.Contains(symbols, n.name)
}

func (c *checker) checkVariable(n *node) error {
	n.gives = kindAny
	switch n.name {
	case "input":
		n.eval = evalInput
	case "state":
		n.eval = evalState
	case "item":
		n.eval = evalItem
	case "index":
		n.eval, n.gives = evalItemIndex, kindInt
	case secretsVariable:
		return c.errorf(n, "a secret must stand alone in a template, as in ${secrets.token}")
	default:
		return c.errorf(n, "%s has no value here", n.name)
	}
	return nil
}

func (c *checker) checkLookUp(n *node) {
	parent := n.operands[0]
	parent.indexConstant(&c.env)
	n.gives = givesIfAll(n, kindAny)
	if n.form == formField {
		c.need("."+n.name, parent, aMap)
		n.eval = evalField
		if parent.isVariable("input") {
			c.inputFields = append(c.inputFields, n)
		}
	} else {
		c.need("[…]", parent, anIndexable)
		c.need("an index", n.operands[1], aKey)
		n.eval = evalIndex
	}
	if parent.isIndexed() {
		n.eval = evalIndexedLookUp
	}
}

// givesIfAll returns gives, or nothing if one of n's operands is always undecidable.
func givesIfAll(n *node, gives kinds) kinds {
	for _, operand := range n.operands {
		if operand.gives == 0 {
			return 0
		}
	}
	return gives
}

func (c *checker) checkOperator(n *node) {
	if len(n.operands) == 1 {
		c.checkPrefix(n)
		return
	}
	left, right := n.operands[0], n.operands[1]
	both := func(t *operandType) {
		c.need(n.name, left, t)
		c.need(n.name, right, t)
	}
	n.eval, n.gives = binaryOperators[n.name], givesIfAll(n, kindBool)
	switch n.name {
	case "??":
		n.gives = left.gives | right.gives
	case "||", "&&":
		both(aBool)
		n.gives = kindBool
	case "==", "!=":
		c.needComparable(n)
	case "<", "<=", ">", ">=":
		both(anOrdered)
		c.needComparable(n)
	case "~":
		left.indexConstant(&c.env)
		c.need(n.name, left, aCollection)
		if !left.gives.has(kindList | kindMap) {
			c.need(n.name, right, aString)
		}
	case "%":
		both(anInt)
		n.gives = givesIfAll(n, kindInt)
	case "/":
		both(aNumber)
		n.gives = givesIfAll(n, kindDouble)
	default:
		both(aNumber)
		n.gives = givesIfAll(n, kindNumber)
	}
}

func (c *checker) checkPrefix(n *node) {
	if n.name == "!" {
		c.need(n.name, n.operands[0], aBool)
		n.eval, n.gives = evalNot, givesIfAll(n, kindBool)
		return
	}
	c.need(n.name, n.operands[0], aNumber)
	n.eval, n.gives = evalNegate, givesIfAll(n, kindNumber)
}

func (c *checker) needComparable(n *node) {
	a, b := n.operands[0].gives, n.operands[1].gives
	if a == 0 || b == 0 || a.has(b) || (aNumber.admits(a) && aNumber.admits(b)) {
		return
	}
	c.noteTypeError(n, "%s cannot compare %s with %s", n.label(), a, b)
}

// foreignFunctions are other languages' names for functions of this one.
var foreignFunctions = map[string]string{
	"avg": "mean", "average": "mean", "float": "number", "str": "text", "string": "text", "length": "len", "count": "len",
}

func (c *checker) checkCall(n *node, mayOmit bool) error {
	if ours := foreignFunctions[n.name]; ours != "" {
		return c.errorf(n, "unknown function %q; write %s", n.name, ours)
	}
	if n.name == levelsFunction {
		return c.errorf(n, "levels takes one argument, and must stand alone in a topic's template, as in ${levels(input.name)}")
	}
	f := functions[n.name]
	if f == nil {
		names := slices.Sorted(maps.Keys(functions))
		return c.errorf(n, "unknown function %.32q%s", n.name, hint.Near(n.name, names))
	}
	if !f.takesCount(len(n.operands)) {
		return c.errorf(n, "%s cannot take %d arguments; write %s", n.name, len(n.operands), f.usage)
	}
	if n.name == "omit" && !mayOmit {
		return c.errorf(n, "omit() can only stand for a field of a map or an item of a list")
	}
	for i, argument := range n.operands {
		c.need(n.name, argument, f.argumentType(i))
	}
	n.function, n.eval, n.gives = f, evalCall, givesIfAll(n, f.gives)
	if f.prepare == nil {
		return nil
	}
	err := f.prepare(n)
	if err != nil {
		return c.errorf(n, "%s: %v", n.name, err)
	}
	return nil
}

// isFixed reports whether n gives the same for every signal. Its operands have been folded.
func (n *node) isFixed() bool {
	if n.isLoop() {
		return n.operands[0].isConstant() && n.operands[1].find((*node).readsSignal) == nil
	}
	isVariable := func(operand *node) bool { return !operand.isConstant() }
	return !slices.ContainsFunc(n.operands, isVariable) && !n.readsClock() && !n.isCall("omit")
}

// readsSignal reports whether n itself is a variable that a capsule sets, or reads a clock.
func (n *node) readsSignal() bool {
	return n.readsClock() || (n.form == formVariable && !n.isProjectVariable())
}

// fold turns n into a constant if it is fixed.
func (c *checker) fold(n *node) {
	if !n.isFixed() {
		return
	}
	v, decided := n.eval(n, &c.env)
	switch {
	case c.env.left < 0:
		// It is left to each evaluation and its budget.
	case decided:
		*n = node{form: formConstant, eval: evalConstant, gives: kindsOfConstant(v), constant: v, source: n.source, at: n.at}
	default:
		n.gives = 0
		if c.never == nil {
			first := c.env.reason
			c.never = &first
		}
	}
}
