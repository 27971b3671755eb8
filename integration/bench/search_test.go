package main

import (
	"errors"
	"math"
	"testing"
	"time"
)

// carries is a system that is overloaded above a limit, and whose source makes at most so many a second.
func carries(limit, most float64) func(float64) (figures, error) {
	return func(rate float64) (figures, error) {
		if rate = min(rate, most); rate > limit {
			return nil, errOverload
		}
		return figures{signalRate: rate}, nil
	}
}

func TestSearchComesCloseFromBelow(t *testing.T) {
	for limit := 20.0; limit < 50e6; limit *= 1.07 {
		best, err := search(50_000, wideRamp, carries(limit, math.Inf(1)))
		if found := best[signalRate]; err != nil || found > limit || found < limit/precision {
			t.Errorf("a limit of %.0f gave %.0f, %v", limit, found, err)
		}
	}
}

func TestSearchReportsWhatASaturatedSourceMade(t *testing.T) {
	tries := 0
	best, err := search(1000, wideRamp, func(rate float64) (figures, error) {
		tries++
		return carries(math.Inf(1), 5000)(rate)
	})
	if best[signalRate] != 5000 || err != nil || tries != 4 {
		t.Errorf("got %v, %v after %d tries", best[signalRate], err, tries)
	}
}

func TestSearchGetsPastAHiccup(t *testing.T) {
	tries := 0
	best, err := search(1000, wideRamp, func(rate float64) (figures, error) {
		if tries++; tries == 2 {
			return nil, errOverload
		}
		return carries(30_000, math.Inf(1))(rate)
	})
	if best[signalRate] < 30_000/precision || err != nil {
		t.Errorf("got %v, %v", best[signalRate], err)
	}
}

func TestSearchFailsWithoutAFigure(t *testing.T) {
	if _, err := search(1000, wideRamp, carries(0, math.Inf(1))); !errors.Is(err, errOverload) {
		t.Errorf("a system that carries nothing gave %v", err)
	}
	crash := errors.New("crashed")
	_, err := search(1000, wideRamp, func(rate float64) (figures, error) {
		if rate > 1000 {
			return nil, crash
		}
		return figures{signalRate: rate}, nil
	})
	if !errors.Is(err, crash) {
		t.Errorf("a system that crashes gave %v", err)
	}
}

func TestOrdersComeCloseToTheirRate(t *testing.T) {
	for rate := 0.5; rate < 1e8; rate *= 1.07 {
		o := orderFor(rate, time.Second)
		if offered := float64(o.count) / o.interval.Seconds(); math.Abs(offered/rate-1) > 0.0201 || o.interval%time.Millisecond != 0 {
			t.Errorf("%v a second became %d each %v", rate, o.count, o.interval)
		}
	}
}

func TestOnlyAnExactCountIsCarried(t *testing.T) {
	for _, c := range []struct {
		delivered, dropped int64
		cutOff             error
		carried, overload  bool
	}{
		{delivered: 10, carried: true},
		{delivered: 9, overload: true},
		{delivered: 10, dropped: 1, overload: true},
		{delivered: 10, cutOff: errors.New("reset"), overload: true},
		{delivered: 11},
	} {
		seen := new(tally)
		if seen.add(c.delivered, c.dropped); c.cutOff != nil {
			seen.fail(c.cutOff)
		}
		if err := seen.verify(10); (err == nil) != c.carried || errors.Is(err, errOverload) != c.overload {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
