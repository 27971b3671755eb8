package main

import (
	"errors"
	"math"
)

const (
	// A search ramps by wideRamp, or by narrowRamp from near a rate that is known.
	wideRamp   = 4
	narrowRamp = 1.2
	// precision is the ratio of a failed to a carried rate at which a search ends.
	precision = 1.1
	maxTrials = 14
)

// search returns the best figures among the rates that try carries. It ramps from the first rate, up
// or down, and then bisects. It ends early once the source falls far short, and asking for more gains nothing.
func search(first, rampFactor float64, try func(rate float64) (figures, error)) (best figures, err error) {
	carried, failed, failures := 0.0, math.Inf(1), 0
	for rate, trial := first, 0; trial < maxTrials && rate >= 1; trial++ {
		var f figures
		f, err = try(rate)
		switch {
		case errors.Is(err, errOverload):
			failed, failures = rate, failures+1
		case err != nil:
			return nil, err
		case f[signalRate] < min(rate/2, best[signalRate]*precision):
			return faster(best, f), nil
		case rate == failed:
			best, carried, failed, failures = faster(best, f), rate, math.Inf(1), 0
		default:
			best, carried = faster(best, f), rate
		}
		switch {
		case failures == 0:
			rate *= rampFactor
		case carried == 0:
			rate /= rampFactor
		case failed/carried > precision:
			rate = math.Sqrt(carried * failed)
		case failures == 1:
			rate = failed // All rates just below it were carried, so it may have been a hiccup.
		default:
			return best, nil
		}
	}
	if best == nil {
		return nil, err
	}
	return best, nil
}

func faster(a, b figures) figures {
	if b[signalRate] > a[signalRate] {
		return b
	}
	return a
}

// measure takes a case's figures on an empty stage.
type measure func(s *stage) (figures, error)

// steps is how long a trial lasts: a thousand clients, and those behind a filter, get few signals in one step.
func (w workload) steps() int {
	if w.Clients >= 1000 || w.Keys > 0 {
		return 2
	}
	return 1
}

// peak measures the highest rate that a system carries without loss or backlog.
func peak(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sys, workload: w}
		if s.rate > 0 {
			return t.try(s.rate, 1)
		}
		return t.peak()
	}
}

func (t *trials) peak() (figures, error) {
	try := func(rate float64) (figures, error) { return t.try(rate, t.workload.steps()) }
	if t.earlier > 0 {
		return search(t.earlier, narrowRamp, try)
	}
	return search(wideRamp*t.gentleRate(), wideRamp, try)
}

// flood measures a system whose source waits for it.
func flood(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		return (&trials{stage: s, system: sys, workload: w}).try(s.rate, w.steps())
	}
}

// peakOrFlood gives a peer the better of the two: after a flood it is offered more, for as long as that gains.
func peakOrFlood(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sys, workload: w}
		best, err := t.try(s.rate, w.steps())
		switch {
		case s.rate > 0:
			return best, err
		case errors.Is(err, errOverload):
			return t.peak()
		}
		for err == nil {
			var paced figures
			paced, err = t.try(best[signalRate]*precision, w.steps())
			if err == nil && paced[signalRate] < best[signalRate]*(1+precision)/2 {
				return faster(best, paced), nil
			}
			best = faster(best, paced)
		}
		if errors.Is(err, errOverload) {
			return best, nil
		}
		return nil, err
	}
}

// steady measures a system at one rate.
func steady(sys system, w workload, rate float64, steps int) measure {
	return func(s *stage) (figures, error) {
		return (&trials{stage: s, system: sys, workload: w}).try(rate, steps)
	}
}

// only keeps the figures that mean something for a case.
func (m measure) only(metrics ...*metric) measure {
	return func(s *stage) (figures, error) {
		all, err := m(s)
		kept := figures{}
		for _, metric := range metrics {
			if figure, known := all[metric]; known {
				kept[metric] = figure
			}
		}
		return kept, err
	}
}

// betterOf measures a peer in each of its ways. Later rounds repeat only the way that won.
func betterOf(ways ...measure) measure {
	return func(s *stage) (figures, error) {
		var best figures
		var winner measure
		for _, way := range ways {
			f, err := way(s)
			if err != nil {
				return nil, err
			}
			if winner == nil || f[signalRate] > best[signalRate] {
				best, winner = f, way
			}
		}
		ways = []measure{winner}
		return best, nil
	}
}
