package expr

import (
	"errors"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Budget is an amount of work. One unit takes roughly a nanosecond.
type Budget int64

// MaxCost is the most that one evaluation may spend. It also bounds the memory that one can build.
const MaxCost Budget = 100_000_000

// What the steps of an evaluation cost.
const (
	nodeCost  = 10 // an operator, a name or a literal
	entryCost = 10 // passing an entry of a map or list
	callCost  = 50 // a function, beyond the size of its arguments
	byteCost  = 3  // reading or building a byte of a value
)

// ErrOverBudget reports an evaluation that was cut short. Neither ?? nor || hides it.
var ErrOverBudget = errors.New("the expression takes too much work for this input")

// Env is what an evaluation reads, and its working memory. Keep one and set Input for each signal:
// then only new strings, maps, lists and errors are allocated. One goroutine at a time may use it.
type Env struct {
	Input value.Value
	State value.Value
	// Item and Index are an item of a list and its place, for a capsule that goes through one.
	Item  value.Value
	Index int
	// Memo, unless nil, lasts while only Item and Index change, and one expression is evaluated.
	Memo *Memo
	// RefuseNaN makes arithmetic and comparisons with NaN undecidable. A list has NaN in place of null,
	// and "not above the limit" would be a wrong answer for a broken sensor.
	RefuseNaN bool
	// Now is the clock of now(); nil means [time.Now].
	Now func() time.Time
	// Time gives time(), the time of the signal; nil means Now.
	Time func() time.Time
	// Budget, unless nil, is shared by evaluations: each takes its cost from it, and none overdraws it.
	Budget *Budget

	left   Budget // for the evaluation in progress; below 0 once it is over budget
	reason reason // of the latest undecidable node

	values  []value.Value // the stack of the calls and literals in progress
	memo    []memoSlot    // of Memo, or else of ownMemo
	ownMemo Memo
	memory  sampleMemory

	// The fields of Input that the expression names, read before it is evaluated.
	fields []value.Value
	found  uint64
}

// spend records work, and reports whether the budget covers it.
func (env *Env) spend(cost int) bool {
	env.left -= Budget(cost)
	return env.left >= 0
}

const tooLarge = "gives a value of more than 3 MiB"

// fits reports whether a value of that size may be built for n, and spends its cost if so.
func (env *Env) fits(n *node, size int) bool {
	if size > value.MaxWireSize {
		env.fail(n, tooLarge)
		return false
	}
	return env.spend(size * byteCost)
}

func (env *Env) now() time.Time {
	if env.Now == nil {
		return time.Now()
	}
	return env.Now()
}

// failure returns the error of the evaluation that just ended undecided.
func (env *Env) failure() error {
	if env.left < 0 {
		return ErrOverBudget
	}
	kept := env.reason
	return &kept
}
