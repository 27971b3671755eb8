package expr

import "github.com/sighost/sighost/sdk/value"

// form is the syntax of a node.
type form uint8

const (
	formConstant     form = iota
	formVariable          // name
	formLoopVariable      // item or index, of the map or filter around it
	formField             // operands[0].name
	formIndex             // operands[0][operands[1]]
	formOperator          // name, with one or two operands
	formCall              // name(operands...)
	formList              // [operands...]
	formMap               // {keys[i]: operands[i], ...}, by ascending key
)

// node is a part of an expression's tree.
type node struct {
	// The checker sets these.
	eval       evalFunc
	gives      kinds       // none if it is always undecidable
	function   *function   // of a call
	index      *indexed    // of a large constant that is looked into
	packedKeys *value.Keys // of a map
	slot       int         // of input.NAME, in the env's fields
	slotBit    uint64      // for that slot, in the env's found
	prepared   any         // what a function has made of its constant arguments
	turnCost   int         // of a loop, for each item

	// A node that is hoisted out of a loop has these.
	compute  evalFunc // what eval was before
	memoSlot int

	// The parser sets these.
	form     form
	name     string
	operands []*node
	keys     []string
	constant value.Value
	shared   *Constant // if that is where the constant comes from
	source   string    // the node's text
	at       int       // where source starts in the whole text
	height   int       // of the tree below it
	grouped  bool      // it stands in parentheses
}

// evalFunc evaluates n. If n is undecidable, it leaves the reason in env.
type evalFunc func(n *node, env *Env) (v value.Value, decided bool)

// evalAs evaluates n for something that needs the type t.
func (n *node) evalAs(env *Env, t *operandType) (value.Value, bool) {
	v, decided := n.eval(n, env)
	if !decided || t.plain.has(kindOf(v)) {
		return v, decided
	}
	return t.take(env, n, v)
}

func (n *node) isConstant() bool { return n.form == formConstant }

func (n *node) end() int { return n.at + len(n.source) }

func (n *node) count() int {
	count := 1
	for _, operand := range n.operands {
		count += operand.count()
	}
	return count
}

// find returns the first node of the tree that matches, or nil.
func (n *node) find(matches func(*node) bool) *node {
	if matches(n) {
		return n
	}
	for _, operand := range n.operands {
		if found := operand.find(matches); found != nil {
			return found
		}
	}
	return nil
}

func evalConstant(n *node, _ *Env) (value.Value, bool)    { return n.constant, true }
func evalInput(_ *node, env *Env) (value.Value, bool)     { return env.Input, true }
func evalItem(_ *node, env *Env) (value.Value, bool)      { return env.Item, true }
func evalItemIndex(_ *node, env *Env) (value.Value, bool) { return value.Int(int64(env.Index)), true }
func evalState(_ *node, env *Env) (value.Value, bool)     { return env.State, true }
