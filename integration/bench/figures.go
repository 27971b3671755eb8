package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// metric is a kind of figure. Times are in seconds, and sizes in bytes.
type metric struct {
	name   string
	format func(float64) string
}

var (
	deliveryRate   = &metric{"deliveries/s", formatCount}
	signalRate     = &metric{"signals/s", formatCount}
	cpuPerDelivery = &metric{"CPU per delivery", formatTime}
	cpuPerSignal   = &metric{"CPU per signal", formatTime}
	p50            = &metric{"p50", formatTime}
	p99            = &metric{"p99", formatTime}
	lastHour       = &metric{"the last hour", formatTime}
	allInSteps     = &metric{"all as 1,000 steps", formatTime}
	longestHold    = &metric{"longest hold", formatTime}
	memory         = &metric{"memory (PSS)", formatMiB}
	ownMemory      = &metric{"own memory", formatMiB}
	heapPerKey     = &metric{"heap per key", formatBytes}
	heapGrowth     = &metric{"heap growth", formatMiB}
	cpuShare       = &metric{"idle, share of a core", func(share float64) string { return round(share*100) + "%" }}
	startTime      = &metric{"start", formatTime}
	oneChange      = &metric{"sending one change", formatTime}
	perConnection  = &metric{"for each connection", formatKiB}
	addedByEach    = &metric{"added by each", formatKiB}
	diskPerSignal  = &metric{"on disk per signal", formatBytes}

	metrics = []*metric{
		deliveryRate, signalRate, cpuPerDelivery, cpuPerSignal, p50, p99, lastHour, allInSteps, longestHold,
		memory, ownMemory, heapPerKey, heapGrowth, cpuShare, startTime, oneChange, perConnection, addedByEach, diskPerSignal,
	}
)

// beats reports whether a is the better figure: the higher rate, or less of anything else.
func (m *metric) beats(a, b float64) bool {
	if m == deliveryRate || m == signalRate {
		return a > b
	}
	return a < b
}

type figures map[*metric]float64

// round keeps three digits.
func round(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// scaled writes x in the first of units, each 1,000 times the one before, that leaves three digits.
func scaled(x float64, units ...string) string {
	for ; math.Abs(x) >= 999.5 && len(units) > 1; units = units[1:] {
		x /= 1000
	}
	return round(x) + units[0]
}

func formatCount(n float64) string { return scaled(n, "", " k", " M") }

func formatTime(seconds float64) string { return scaled(seconds*1e9, " ns", " µs", " ms", " s") }

func formatBytes(bytes float64) string { return round(bytes) + " B" }

func formatKiB(bytes float64) string { return round(bytes/(1<<10)) + " KiB" }

func formatMiB(bytes float64) string { return round(bytes/(1<<20)) + " MiB" }

// medianOf returns the middle sample, or the mean of the two in the middle.
func medianOf(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// withRange writes the median of the samples, and their range if there are several.
func withRange(samples []float64, format func(float64) string) string {
	text := format(medianOf(samples))
	if len(samples) == 1 {
		return text
	}
	return fmt.Sprintf("%s (%s to %s)", text, format(slices.Min(samples)), format(slices.Max(samples)))
}

// key names one system's run of a case.
type key struct{ section, name, system string }

func (k key) String() string { return k.section + "/" + k.name + "/" + k.system }

type result struct {
	key
	// rounds has the figures of each time that the case was measured.
	rounds []figures
	err    error
}

// samples returns a metric's figure of each round. A case that has failed has none.
func (r result) samples(m *metric) (samples []float64) {
	for _, f := range r.rounds {
		if figure, known := f[m]; known && r.err == nil {
			samples = append(samples, figure)
		}
	}
	return samples
}

func (r result) failed() bool { return r.err != nil && !errors.As(r.err, new(skipped)) }

// outcome is a word for a result without figures.
func (r result) outcome() string {
	if r.failed() {
		return "failed"
	}
	return "skipped"
}

func (r result) summary() string {
	if r.err != nil {
		return r.outcome() + ": " + strings.Join(strings.Fields(r.err.Error()), " ")
	}
	var parts []string
	for _, m := range metrics {
		if samples := r.samples(m); len(samples) > 0 {
			parts = append(parts, m.name+" "+withRange(samples, m.format))
		}
	}
	return strings.Join(parts, ", ")
}

type results []result

func (all results) find(k key) (result, bool) {
	if i := slices.IndexFunc(all, func(r result) bool { return r.key == k }); i >= 0 {
		return all[i], true
	}
	return result{}, false
}

func (all results) samples(k key, m *metric) []float64 {
	r, _ := all.find(k)
	return r.samples(m)
}

// with replaces the result of r's case, or adds it.
func (all results) with(r result) results {
	i := slices.IndexFunc(all, func(other result) bool { return other.key == r.key })
	if i < 0 {
		return append(all, r)
	}
	all[i] = r
	return all
}

// fastest returns the system, among some, with the best figure in the case of k. missing are those without one.
func (all results) fastest(k key, m *metric, systems []string) (winner key, missing []string) {
	var best float64
	for _, system := range systems {
		k.system = system
		samples := all.samples(k, m)
		if len(samples) == 0 {
			missing = append(missing, system)
		} else if figure := medianOf(samples); winner.system == "" || m.beats(figure, best) {
			winner, best = k, figure
		}
	}
	return winner, missing
}

// ratios divides the figures of k by those of base: round by round if both have as many, or else by base's median.
func (all results) ratios(k, base key, m *metric) []float64 {
	ratios, bases := all.samples(k, m), all.samples(base, m)
	if len(bases) == 0 {
		return nil
	}
	for i := range ratios {
		if len(bases) == len(ratios) {
			ratios[i] /= bases[i]
		} else {
			ratios[i] /= medianOf(bases)
		}
	}
	return ratios
}

func (all results) where(keep func(result) bool) results {
	return slices.DeleteFunc(slices.Clone(all), func(r result) bool { return !keep(r) })
}

func (all results) failures() error {
	if failed := all.where(result.failed); len(failed) > 0 {
		return fmt.Errorf("%d of %d runs failed", len(failed), len(all))
	}
	return nil
}
