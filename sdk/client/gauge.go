package client

import (
	"math"
	"slices"
	"time"
)

// The gauge's and the pacer's times are milliseconds. now is the client's monotonic clock and t the
// source's; only differences within one clock are used, so the offset between them does not matter.
const (
	several       = 3     // a judgement rests on this many messages in a row
	drift         = 0.001 // the clocks may part by this share before it counts as lag
	rateSpan      = 1000  // the source's rate is taken over one to two of these
	minRateSpan   = 100
	window        = 500 // consumer and source are compared over at least this long
	slowShare     = 0.8 // a window is slow if the consumer took less than this share of the source's rate
	slowWindows   = 2
	quiet         = 2000 // after this long without a message, the last ones say nothing of the present
	oldLag        = 250
	minWaitTime   = 2
	stateInterval = 1000
	hopelessFill  = 0.8
)

var clockStart = time.Now()

func now() float64 { return milliseconds(time.Since(clockStart)) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Reading says how far a subscription is behind. On the feed it is that of the subscription's
// queue, and only Backlog and Fill are set.
type Reading struct {
	// Backlog counts the signals known to be waiting: a lower bound.
	Backlog int
	// Lag is how much older signals are now than they have been at best.
	Lag time.Duration
	// Behind is how many signals the source publishes in that time.
	Behind int
	// Slow says that the consumer keeps taking fewer than the source publishes.
	Slow bool
	// Fill is the greater of Backlog and Behind as a share of the capacity. At 1, loss begins.
	Fill float64
	// Hopeless says that loss is near and the consumer is still losing ground.
	Hopeless bool
}

// arrival is a polled message, as the gauge needs it.
type arrival struct {
	sample
	last     int64 // the newest index according to its header, which a proxy may have kept
	capacity int
	waited   float64 // how long its request took
}

type sample struct {
	now, t float64
	index  int64
}

// gauge estimates how far one long-poll subscription is behind. A restarted stream needs a new one.
type gauge struct {
	highest  int64
	capacity int
	ages     []float64 // of the last few messages; empty before the first
	bestAge  float64

	latest, older, newer, windowStart sample
	inWindow, slowRun, promptRun      int

	asked   bool
	askedAt float64
}

func (g *gauge) observe(a arrival) {
	g.highest, g.capacity = max(g.highest, a.index, a.last), a.capacity
	age := a.now - a.t
	if len(g.ages) == 0 || a.t < g.latest.t {
		// The first message, or the source's clock was set back: earlier times do not compare.
		g.latest, g.older, g.newer, g.windowStart = a.sample, a.sample, a.sample, a.sample
		g.ages, g.bestAge = append(g.ages[:0], age), age
		g.inWindow, g.slowRun, g.promptRun = 0, 0, 0
		return
	}
	g.bestAge = min(age, g.bestAge+drift*(a.now-g.latest.now))
	g.ages = append(g.ages, age)
	if len(g.ages) > several {
		g.ages = slices.Delete(g.ages, 0, 1)
	}
	g.promptRun = extend(g.promptRun, a.waited < max((a.t-g.latest.t)/2, minWaitTime))
	if a.t-g.newer.t >= rateSpan {
		g.older, g.newer = g.newer, a.sample
	}
	g.latest = a.sample

	g.inWindow++
	if start := g.windowStart; g.inWindow >= several && a.now-start.now >= window {
		// The two rates, cross-multiplied, since a burst has no duration.
		g.slowRun = extend(g.slowRun, float64(g.inWindow)*(a.t-start.t) < slowShare*float64(a.index-start.index)*(a.now-start.now))
		g.inWindow, g.windowStart = 0, a.sample
	}
}

// extend counts how often in a row something has held.
func extend(run int, holds bool) int {
	if holds {
		return run + 1
	}
	return 0
}

// learn takes note of the newest index according to State.
func (g *gauge) learn(last int64) { g.highest = max(g.highest, last) }

func (g *gauge) read(now float64) (r Reading) {
	if len(g.ages) == 0 {
		return r
	}
	r.Backlog = int(g.highest - g.latest.index)
	if now-g.latest.now <= quiet {
		lag := max(0, slices.Min(g.ages)-g.bestAge)
		r.Lag = time.Duration(math.Round(lag * float64(time.Millisecond)))
		r.Behind = int(lag * float64(g.latest.index-g.older.index) / max(g.latest.t-g.older.t, minRateSpan))
		r.Slow = g.slowRun >= slowWindows
	}
	if g.capacity > 0 {
		r.Fill = float64(max(r.Backlog, r.Behind)) / float64(g.capacity)
	}
	r.Hopeless = r.Slow && r.Fill >= hopelessFill
	return r
}

// askState reports whether to ask for State now, and if so counts it as asked: at most once a
// second, and only while messages come without waiting or look old.
func (g *gauge) askState(now float64) bool {
	if (g.asked && now-g.askedAt < stateInterval) || (g.promptRun < several && milliseconds(g.read(now).Lag) < oldLag) {
		return false
	}
	g.asked, g.askedAt = true, now
	return true
}
