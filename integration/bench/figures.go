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
	requestRate    = &metric{"requests/s", formatCount}
	cpuPerDelivery = &metric{"CPU per delivery", formatTime}
	p50            = &metric{"p50", formatTime}
	p99            = &metric{"p99", formatTime}
	memory         = &metric{"memory (PSS)", func(bytes float64) string { return round(bytes/(1<<20)) + " MiB" }}
	cpuShare       = &metric{"share of a core", func(share float64) string { return round(share*100) + "%" }}
	startTime      = &metric{"start", formatTime}
	diskPerSignal  = &metric{"on disk per signal", func(bytes float64) string { return round(bytes) + " B" }}

	metrics = []*metric{deliveryRate, signalRate, requestRate, cpuPerDelivery, p50, p99, memory, cpuShare, startTime, diskPerSignal}
)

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

// key names one system's run of a case.
type key struct{ section, name, system string }

func (k key) String() string { return k.section + "/" + k.name + "/" + k.system }

type result struct {
	key
	figures figures
	err     error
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
		if figure, known := r.figures[m]; known {
			parts = append(parts, m.name+" "+m.format(figure))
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

func (all results) figure(k key, m *metric) (float64, bool) {
	r, _ := all.find(k)
	figure, known := r.figures[m]
	return figure, known && r.err == nil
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
