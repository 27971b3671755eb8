package main

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// Conditions run on the goroutine that serves all viewers, so their work is limited. A unit of work is
// about a nanosecond.
const (
	// Each signal brings a connection enough for a few ordinary conditions, at any rate.
	workPerSignal = 250
	workPerByte   = 2
	maxPaidBytes  = 256 << 10
	// For more, the connections that filter share a fifth of a processor, and may save up a burst.
	sharedWorkDivisor = 5
	maxSavedWork      = 25_000_000
)

// filterBudget is the work that one connection's conditions may do beyond what the signals bring.
type filterBudget struct {
	filters     atomic.Int64  // this connection's subscriptions with a condition
	connections *atomic.Int64 // all connections that have any

	// Owned by the goroutine that takes signals from the host.
	saved      expr.Budget
	refilledAt time.Time
}

// count notes that the connection has one filter more, or with -1 one less.
func (b *filterBudget) count(change int64) {
	filters := b.filters.Add(change)
	if filters == 0 || filters == change {
		b.connections.Add(change)
	}
}

func (b *filterBudget) refill(now time.Time) {
	sharers := expr.Budget(max(b.connections.Load(), 1))
	earned := expr.Budget(min(now.Sub(b.refilledAt), time.Second) / sharedWorkDivisor)
	b.saved = min(b.saved+earned/sharers, maxSavedWork/sharers)
	b.refilledAt = now
}

// verdict is what a filter says of a value.
type verdict uint8

const (
	passes verdict = iota
	fails
	overBudget
)

// filter applies a condition within a budget. One without a condition lets everything pass.
type filter struct {
	condition *expr.Expr
	env       expr.Env
	payer     *filterBudget
	left      expr.Budget
	time      int64 // of the signal that is being judged
}

// begin takes the budget for so many signals of so many bytes in all. payer has just been refilled.
func (f *filter) begin(payer *filterBudget, signals, bytes int) {
	brought := expr.Budget(workPerSignal*signals + workPerByte*min(bytes, maxPaidBytes))
	f.payer = payer
	f.left = payer.saved + brought/expr.Budget(max(payer.filters.Load(), 1))
	f.env.Budget = &f.left
	f.env.Time = func() time.Time { return time.Unix(0, f.time) }
}

// end gives back what is left of the savings.
func (f *filter) end() {
	f.payer.saved = min(f.payer.saved, f.left)
	f.payer.refilledAt = time.Now() // On a slow machine, the time of the work would pay for as much again.
	f.payer = nil
	f.env = expr.Env{} // It points into the batch.
}

// judge takes a value, when it was seen, and its own time or 0.
func (f *filter) judge(v value.Value, seen, at int64) verdict {
	if f.condition == nil {
		return passes
	}
	f.env.Input, f.time = v, cmp.Or(at, seen)
	holds, err := f.condition.Holds(&f.env)
	switch {
	case holds:
		return passes
	case err != nil && errors.Is(err, expr.ErrOverBudget):
		return overBudget
	default:
		return fails
	}
}

// through returns a gap as the filter's viewers must see it: nobody knows how many of its signals would have passed.
func (f *filter) through(g value.Gap) value.Gap {
	g.Inexact = g.Inexact || f.condition != nil
	return g
}

// undecidedAt stands for a signal that there was no budget to judge.
func undecidedAt(index int64) gap {
	return gap{Gap: value.Gap{Count: 1, Inexact: true}, index: index, cause: tooCostly}
}
