package capsules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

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

// splitJob is a list that is being emitted.
type splitJob struct {
	number int64 // rises from job to job
	input  value.Value
	rest   value.Value // the items that are left
	index  int         // of the first of them
	gap    value.Gap   // follows the last
	// The input's time, whether that is its own, and its [value.Signal.Waited].
	time    time.Time
	ownTime bool
	waited  int64

	budget expr.Budget // for all evaluations of each
	memo   expr.Memo
}

func (j *splitJob) size() int { return j.input.Size() + queuedSignalBytes }

type split struct {
	evaluator
	out         capsule.Output
	items, each *expr.Expr // each may be nil

	time         time.Time // of the job in hand
	jobs         int64     // the number of the latest
	credit       int       // bytes that it may still emit in this turn
	backlog      []splitJob
	backlogBytes int
	saved        map[string]value.Value // the parts of the state, as they were last taken
}

func newSplit(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	s := &split{evaluator: newEvaluator(ctx), out: ctx.Output(capsule.Default), credit: splitTurnBytes}
	s.env.Time = func() time.Time { return s.time }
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
	s.jobs++
	job := splitJob{number: s.jobs, input: v, time: s.ctx.Time(), ownTime: s.ctx.HasOwnTime(), waited: s.ctx.Signal(v).Waited}
	decided := s.prepare(&job)
	if !decided {
		return
	}
	done := false
	if len(s.backlog) == 0 {
		done = s.emit(&job)
	}
	if !done {
		s.postpone(job)
	}
}

// prepare gives a job the items from its index on.
func (s *split) prepare(job *splitJob) (decided bool) {
	s.time, s.env.Budget, s.env.Memo = job.time, nil, nil
	job.budget = expr.MaxCost
	job.rest, decided = s.value(s.items, job.input)
	for range job.index {
		_, job.rest, _ = job.rest.CutItem()
	}
	return decided
}

func (s *split) HandleGap(_ string, gap value.Gap) {
	gap.Inexact = true
	if last := len(s.backlog) - 1; last >= 0 {
		s.backlog[last].gap = s.backlog[last].gap.Plus(gap)
	} else {
		s.out.EmitGap(gap)
	}
}

func (s *split) postpone(job splitJob) {
	if len(s.backlog) == 0 {
		s.ctx.SetBusy(true)
		s.ctx.After(0, s.resume)
	}
	s.backlog = append(s.backlog, job)
	s.backlogBytes += job.size()
}

// emit goes on with a job while there is credit.
func (s *split) emit(job *splitJob) (done bool) {
	s.time, s.env.Budget, s.env.Memo = job.time, &job.budget, &job.memo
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
			job.budget += allowancePerItem
			s.env.Item, s.env.Index = item, job.index
			item, decided = s.value(s.each, job.input)
		}
		job.rest = rest
		job.index++
		s.credit -= item.Size() + queuedSignalBytes
		if decided {
			s.emitItem(job, detach(item, job.input))
		}
	}
}

// emitItem passes on the times of the job's input, also after its Handle has returned.
func (s *split) emitItem(job *splitJob, item value.Value) {
	switch {
	case job.ownTime:
		s.out.EmitAt(item, job.time)
	case job.waited != 0:
		var batch value.Batch
		batch.AddWaited(item, job.waited)
		s.out.EmitBatch(batch)
	default:
		s.out.Emit(item)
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

// Stop counts the items for which the stop left no time, unless a successor gets them.
func (s *split) Stop() {
	if s.ctx.StateKept() {
		return
	}
	for _, job := range s.backlog {
		s.ctx.Discard(uint64(job.rest.Len()))
	}
}

// The backlog is the state: its inputs may be acknowledged already, so it must outlast a crash.
// A job has two parts, since its input is large and only its progress changes.
const (
	splitInputPrefix    = "input:"
	splitProgressPrefix = "progress:"
)

func (s *split) Parts() []capsule.Part {
	var parts []capsule.Part
	for _, job := range s.backlog {
		name := fmt.Sprintf("%019d", job.number)
		progress := value.MapOf(
			value.Pair("index", value.Int(int64(job.index))), value.Pair("lost", value.Int(int64(job.gap.Count))),
			value.Pair("own_time", value.Bool(job.ownTime)), value.Pair("time", value.Int(job.time.UnixNano())), value.Pair("waited", value.Int(job.waited)),
		)
		parts = append(parts, capsule.Part{Name: splitInputPrefix + name, Value: job.input}, capsule.Part{Name: splitProgressPrefix + name, Value: progress})
	}
	return parts
}

func (s *split) TakeChanges(int) (changed []capsule.Part, more bool) {
	gone := s.saved
	s.saved = map[string]value.Value{}
	for _, part := range s.Parts() {
		if old, known := gone[part.Name]; !known || old != part.Value {
			changed = append(changed, part)
		}
		s.saved[part.Name] = part.Value
		delete(gone, part.Name)
	}
	for name := range gone {
		changed = append(changed, capsule.Part{Name: name, Gone: true})
	}
	return changed, false
}

func (s *split) RestoreParts(parts []capsule.Part) error {
	s.saved = map[string]value.Value{}
	for _, part := range parts { // The inputs come first.
		s.saved[part.Name] = part.Value
		name, isProgress := strings.CutPrefix(part.Name, splitProgressPrefix)
		if !isProgress {
			continue
		}
		number, err := strconv.ParseInt(name, 10, 64)
		if err != nil {
			return fmt.Errorf("%.64q is no part of a split's state", part.Name)
		}
		progress := capsule.Properties(maps.Collect(part.Value.Fields()))
		job := splitJob{
			number: number, input: s.saved[splitInputPrefix+name], index: int(progress.Int("index")),
			time: time.Unix(0, progress.Int("time")), ownTime: progress.Bool("own_time"), waited: progress.Int("waited"),
		}
		if lost := progress.Int("lost"); lost > 0 {
			job.gap = value.Gap{Count: uint64(lost), Inexact: true}
		}
		s.jobs = number
		decided := s.prepare(&job)
		if decided {
			s.postpone(job)
		}
	}
	return nil
}
