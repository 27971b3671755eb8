package capsules

import (
	"errors"
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// splitTurnBytes is how much a split emits before the receivers get their turn. What a handler
	// emits is only queued, and a few long lists would overflow the service's queue.
	splitTurnBytes = 2 << 20
	// queuedSignalBytes is about what a signal takes in that queue, beyond its size.
	queuedSignalBytes = 56
	// maxSplitBacklogBytes is reached only on a cycle. Otherwise the sources wait.
	maxSplitBacklogBytes = 64 << 20
)

var errSplitBacklog = errors.New("64 MiB of lists are already waiting to be split")

func splitType() capsule.Type {
	return capsule.Type{
		Name:        "split",
		Category:    "routing",
		Description: "Emits each item of a list.",
		Inputs:      []string{capsule.Default},
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.Expression("items", "Gives the list.").Giving("list").Or(value.String("input")),
			capsule.Expression("each", "Gives what to emit for an item, such as merge(item, {key: input.device}).").
				Reading("input", "item", "index").Optional(),
		},
		New: newSplit,
	}
}

// splitJob is a list that is being emitted, or a gap that waits for its place after one.
type splitJob struct {
	input  value.Value
	rest   value.Value // the items that are left
	index  int         // of the first of them
	budget expr.Budget // for all evaluations of each
	memo   expr.Memo
	gap    value.Gap
}

func (j *splitJob) size() int { return j.input.Size() + queuedSignalBytes }

type split struct {
	evaluator
	out         capsule.Output
	items, each *expr.Expr // each may be nil

	budget       expr.Budget // of the job in hand
	credit       int         // bytes that it may still emit in this turn
	backlog      []splitJob
	backlogBytes int
}

func newSplit(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	s := &split{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), credit: splitTurnBytes}
	var err error
	s.items, err = p.Expression("items", expr.ResultList)
	if err == nil && p.Has("each") {
		s.each, err = p.Expression("each", expr.ResultAny)
	}
	return s, err
}

func (s *split) Handle(_ string, v value.Value) {
	if s.backlogBytes > maxSplitBacklogBytes {
		s.ctx.Reject(errSplitBacklog)
		return
	}
	s.env.Budget, s.env.Memo = nil, nil
	list, decided := s.value(s.items, v)
	if decided {
		s.submit(splitJob{input: v, rest: list, budget: expr.MaxCost})
	}
}

func (s *split) HandleGap(_ string, gap value.Gap) {
	gap.Inexact = true
	if last := len(s.backlog) - 1; last >= 0 {
		s.backlog[last].gap = s.backlog[last].gap.Plus(gap)
	} else {
		s.out.EmitGap(gap)
	}
}

func (s *split) submit(job splitJob) {
	if len(s.backlog) == 0 {
		done := s.emit(&job)
		if done {
			return
		}
		s.ctx.SetBusy(true)
		s.ctx.After(0, s.resume)
	}
	s.backlog = append(s.backlog, job)
	s.backlogBytes += job.size()
}

// emit goes on with a job while there is credit.
func (s *split) emit(job *splitJob) (done bool) {
	for {
		item, rest, found := job.rest.CutItem()
		if !found {
			s.out.EmitGap(job.gap)
			return true
		}
		if s.credit <= 0 {
			return false
		}
		decided := true
		if s.each != nil {
			const allowancePerItem = 10_000
			s.budget = job.budget + allowancePerItem
			s.env.Item, s.env.Index, s.env.Budget, s.env.Memo = item, job.index, &s.budget, &job.memo
			item, decided = s.value(s.each, job.input)
			job.budget = s.budget
		}
		job.rest = rest
		job.index++
		s.credit -= item.Size() + queuedSignalBytes
		if decided {
			s.out.Emit(detach(item, job.input))
		}
	}
}

func (s *split) resume() {
	empty := s.Drain()
	if !empty {
		s.ctx.After(0, s.resume)
	}
}

// Drain does one turn's work on the backlog.
func (s *split) Drain() (empty bool) {
	s.credit = splitTurnBytes
	finished := 0
	for finished < len(s.backlog) {
		done := s.emit(&s.backlog[finished])
		if !done {
			break
		}
		s.backlogBytes -= s.backlog[finished].size()
		finished++
	}
	s.backlog = slices.Delete(s.backlog, 0, finished)
	s.ctx.SetBusy(len(s.backlog) > 0)
	return len(s.backlog) == 0
}

// Stop counts the items for which the stop left no time.
func (s *split) Stop() {
	for _, job := range s.backlog {
		s.ctx.Discard(uint64(job.rest.Len()))
	}
}
