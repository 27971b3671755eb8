package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// One system's run of a case may take caseTime, and caseSteps on top of that.
const (
	caseTime  = 40 * time.Second
	caseSteps = 60
)

// runner measures cases one by one, and tells of each result as it comes. It goes on after a failure.
type runner struct {
	options
	ctx     context.Context
	began   time.Time
	page    *page // nil unless the figures go to the docs
	results results
	section stage
}

func (r *runner) run(cases []benchCase) error {
	r.section = stage{options: r.options, ctx: r.ctx}
	defer r.section.close()
	for section := ""; len(cases) > 0; {
		if cases[0].section != section {
			section = cases[0].section
			if err := r.section.open(); err != nil {
				return err
			}
		}
		size := 1
		for size < len(cases) && cases[size].name == cases[0].name {
			size++
		}
		if err := r.runRow(cases[:size]); err != nil {
			return err
		}
		cases = cases[size:]
	}
	return nil
}

// runRow measures the systems of one case. If it has rounds, ours and the fastest peer then take turns.
func (r *runner) runRow(row []benchCase) error {
	first := row[0].key
	for range r.rounds {
		for _, c := range row {
			if err := r.runOnce(c); err != nil {
				return err
			}
		}
		if r.rate > 0 || !inRounds(first) {
			break
		}
		rival, _ := r.results.fastest(first, signalRate, peersOf(first))
		row = slices.DeleteFunc(slices.Clone(row), func(c benchCase) bool { return !isOurs(c.system) && c.key != rival })
	}
	return nil
}

// runOnce adds a round to a case's result, unless an earlier one has failed.
func (r *runner) runOnce(c benchCase) error {
	sofar, _ := r.results.find(c.key)
	if sofar.err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, caseTime+caseSteps*r.step+r.wall)
	defer cancel()
	s := &stage{options: r.options, ctx: ctx, section: &r.section}
	if rates := sofar.samples(signalRate); len(rates) > 0 {
		s.earlier = medianOf(rates)
	}
	began := time.Now()
	f, err := s.perform(c.measure)
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if ctx.Err() != nil { // A wait that was cut short has spoilt the figures.
		f, err = nil, errors.New("it took too long")
	}
	fmt.Fprintf(os.Stderr, "%5v %v: %s (%.1f s)\n", time.Since(r.began).Round(time.Second), c.key,
		result{rounds: []figures{f}, err: err}.summary(), time.Since(began).Seconds())
	latest := result{c.key, append(sofar.rounds, f), err}
	r.results = r.results.with(latest)
	if r.page == nil {
		return nil
	}
	return r.page.update(latest)
}

// perform measures on an empty stage, and clears it. A panic fails the case, and not the run.
func (s *stage) perform(m measure) (f figures, err error) {
	defer s.close()
	defer func() {
		if cause := recover(); cause != nil {
			f, err = nil, fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := s.open(); err != nil {
		return nil, err
	}
	return m(s)
}
