package main

import (
	"errors"
	"math"
)

const (
	rampFactor = 4
	// precision is the ratio of a failed to a carried rate at which a search ends.
	precision = 1.1
	maxTrials = 14
)

// search returns the best figures among the rates that try carries. It ramps from the first rate, up
// or down, and then bisects. It ends early once the source falls far short, and asking for more gains nothing.
func search(first float64, try func(rate float64) (figures, error)) (best figures, err error) {
	carried, failed, failures := 0.0, math.Inf(1), 0
	for rate, trial := first, 0; trial < maxTrials && rate >= 1; trial++ {
		var f figures
		switch f, err = try(rate); {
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

// steps is how long a trial lasts: thousands of clients get few signals in one step.
func (w workload) steps() int { return 1 + w.Clients/5000 }

// peak measures the highest rate that a system carries without loss or backlog.
func peak(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sys, workload: w}
		if s.rate > 0 {
			return t.try(s.rate, 1)
		}
		return search(t.gentleRate(), func(rate float64) (figures, error) { return t.try(rate, w.steps()) })
	}
}

// flood measures a system whose source waits for it.
func flood(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		return (&trials{stage: s, system: sys, workload: w}).try(s.rate, w.steps())
	}
}

// peakOrFlood gives a peer the better of the two.
func peakOrFlood(sys system, w workload) measure {
	return func(s *stage) (figures, error) {
		paced, err := peak(sys, w)(s)
		if err != nil || s.rate > 0 {
			return paced, err
		}
		flooded, err := flood(sys, w)(s)
		if errors.Is(err, errOverload) {
			return paced, nil
		}
		return faster(paced, flooded), err
	}
}

// steady measures a system at one rate.
func steady(sys system, w workload, rate float64) measure {
	return func(s *stage) (figures, error) {
		return (&trials{stage: s, system: sys, workload: w}).try(rate, steadySteps)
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
