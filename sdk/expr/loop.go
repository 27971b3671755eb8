package expr

import (
	"slices"

	"github.com/sighost/sighost/sdk/value"
)

// This file holds what is evaluated for each item of a list: the second argument of map and filter,
// and a whole expression that is given item or index.

// isLoop reports whether n is a call whose second argument has an item and index of its own.
func (n *node) isLoop() bool { return n.isCall("map") || n.isCall("filter") }

func prepareLoop(n *node) error {
	n.eval, n.turnCost = evalLoop, nodeCost*n.operands[1].count()
	return nil
}

func evalLoop(n *node, env *Env) (value.Value, bool) {
	list, decided := n.operands[0].evalAs(env, aList)
	if !decided {
		return undecided()
	}
	base, outerItem, outerIndex := len(env.values), env.Item, env.Index
	defer func() {
		env.dropValues(base)
		env.Item, env.Index = outerItem, outerIndex
	}()
	size := 0
	env.Index = -1
	for item := range list.Items() {
		env.Item = item
		env.Index++
		result, kept, decided := n.evalTurn(env)
		if !decided {
			return undecided()
		}
		if kept {
			env.values = append(env.values, result)
			size += result.Size()
		}
		if size > value.MaxWireSize {
			break
		}
	}
	fits := env.fits(n, size)
	if !fits {
		return undecided()
	}
	return value.List(env.values[base:]...), true
}

// evalTurn returns what the loop n makes of env's item.
func (n *node) evalTurn(env *Env) (result value.Value, kept, decided bool) {
	body := n.operands[1]
	affordable := env.spend(entryCost + n.turnCost)
	if !affordable {
		return result, false, false
	}
	if n.name == "filter" {
		holds, decided := body.evalAs(env, aBool)
		return env.Item, isTrue(holds), decided
	}
	result, decided = body.eval(body, env)
	if decided && isContainer(result) {
		result, decided = nestable(body, env, result)
	}
	return result, decided, decided || env.reason.cause == causeOmitted
}

// readsItem reports whether n depends on an item or index that is set outside of it.
func (n *node) readsItem() bool {
	switch {
	case n.form == formLoopVariable, n.isVariable("item"), n.isVariable("index"):
		return true
	case n.isLoop():
		return n.operands[0].readsItem()
	default:
		return slices.ContainsFunc(n.operands, (*node).readsItem)
	}
}

// hoist has the parts of n that are the same for each item computed once. Without that,
// map(input, item - mean(input)) would cost the square of the list's length. repeated says that n is
// evaluated for each item.
func (e *Expr) hoist(n *node, repeated bool) {
	once := repeated && !n.isConstant() && !n.readsItem() && n.find((*node).readsClock) == nil
	for i, operand := range n.operands {
		e.hoist(operand, (repeated && !once) || (i == 1 && n.isLoop()))
	}
	if n.isLookUp() && n.operands[0].isIndexed() {
		n.eval = evalIndexedLookUp
	}
	if once {
		n.compute, n.eval, n.memoSlot = n.eval, evalOnce, e.memoSlots
		e.memoSlots++
	}
}

// Memo keeps the parts of one expression that depend on neither item nor index, while a capsule
// goes through the items of one input. The zero Memo is empty.
type Memo struct{ slots []memoSlot }

type memoSlot struct {
	indexed
	known, decided bool
	reason         reason // if it is not decided
}

// recall returns the outcome of a hoisted node, and computes it the first time.
func (n *node) recall(env *Env) *memoSlot {
	slot := &env.memo[n.memoSlot]
	if !slot.known {
		slot.value, slot.decided = n.compute(n, env)
		slot.reason = env.reason
		slot.known = env.left >= 0
	}
	if !slot.decided {
		env.reason = slot.reason
	}
	return slot
}

func evalOnce(n *node, env *Env) (value.Value, bool) {
	slot := n.recall(env)
	return slot.value, slot.decided
}

// recallIndexed is evalOnce for what is looked into, as in input.samples[index - 1].
func (n *node) recallIndexed(env *Env) (indexed, bool) {
	slot := n.recall(env)
	if slot.decided && slot.entries == nil {
		if index := indexOf(env, slot.value); index != nil {
			slot.indexed = *index
		}
	}
	return slot.indexed, slot.decided
}

// useMemo makes room for the hoisted parts of an expression.
func (env *Env) useMemo(slots int) {
	memo := env.Memo
	if memo == nil {
		memo = &env.ownMemo
		clear(memo.slots)
	}
	if len(memo.slots) < slots {
		memo.slots = make([]memoSlot, slots)
	}
	env.memo = memo.slots
}
