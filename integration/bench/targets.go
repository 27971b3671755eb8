package main

import (
	"fmt"
	"slices"
	"strings"
)

// finding is a figure beside its target.
type finding struct {
	text string
	met  bool
}

const verdictMet = "yes"

// check finds nothing if a figure that it needs was not measured.
type check func(results) (f finding, measured bool)

type target struct {
	text string
	// first is the run of sighost that it is about.
	first key
	check check
}

type bound struct {
	limit float64
	upper bool
}

func atLeast(limit float64) bound { return bound{limit, false} }
func atMost(limit float64) bound  { return bound{limit, true} }

func (b bound) holds(figure float64) bool {
	return figure == b.limit || (figure < b.limit) == b.upper
}

// absolute is a target for a figure of sighost's.
func absolute(text, name string, m *metric, b bound) target {
	k := key{otherSection, name, ours}
	return target{text, k, func(all results) (finding, bool) {
		samples := all.samples(k, m)
		if len(samples) == 0 {
			return finding{}, false
		}
		return finding{withRange(samples, m.format), b.holds(medianOf(samples))}, true
	}}
}

// base chooses the run that a figure is divided by, and says what to call it.
type base func(results) (other key, label string)

// fastestOf is the best of some systems in a case, or of all its peers if none is named.
func fastestOf(section, name string, m *metric, systems ...string) base {
	return func(all results) (key, string) {
		k, rivals := key{section, name, ours}, systems
		if len(rivals) == 0 {
			rivals = peersOf(k)
		}
		winner, missing := all.fastest(k, m, rivals)
		if len(missing) > 0 {
			return winner, winner.system + " (no figure for " + strings.Join(missing, "; ") + ")"
		}
		return winner, winner.system
	}
}

// ownCase is sighost's run of another case.
func ownCase(name, label string) base {
	return func(results) (key, string) { return key{otherSection, name, ours}, label }
}

// relative is a target for the ratio of sighost's figure to that of [fastestOf] the rivals.
func relative(text, section, name string, m *metric, b bound, rivals ...string) target {
	return ratio(text, key{section, name, ours}, m, b, fastestOf(section, name, m, rivals...))
}

func ratio(text string, k key, m *metric, b bound, choose base) target {
	return target{text, k, func(all results) (finding, bool) {
		other, label := choose(all)
		ratios := all.ratios(k, other, m)
		if len(ratios) == 0 {
			return finding{}, false
		}
		return finding{withRange(ratios, formatRatio) + " " + label, b.holds(medianOf(ratios))}, true
	}}
}

func formatRatio(ratio float64) string { return round(ratio) + "×" }

// or is met if either is. A miss counts only if both were measured.
func (t target) or(other target) target {
	return target{t.text + ", or " + other.text, t.first, func(all results) (finding, bool) {
		var texts []string
		var met bool
		for _, c := range []check{t.check, other.check} {
			if f, measured := c(all); measured {
				texts, met = append(texts, f.text), met || f.met
			}
		}
		return finding{strings.Join(texts, "; "), met}, met || len(texts) == 2
	}}
}

func fileTargets() (targets []target) {
	for _, w := range works {
		targets = append(targets, relative("Readings, "+w.name+": 3× Flink", fileSection, w.name, signalRate, atLeast(3)))
		for _, way := range []string{throughMQTT, shuffledFields, nestedFields} {
			text := fmt.Sprintf("… %s: 0.8× the plain row", strings.TrimPrefix(way, ours+", "))
			targets = append(targets, ratio(text, key{fileSection, w.name, way}, signalRate, atLeast(0.8), fastestOf(fileSection, w.name, signalRate, ours)))
		}
	}
	byArrival := func(results) (key, string) { return key{fileSection, windowWork, ours}, "that" }
	return append(targets, ratio("A window by own time: 0.8× one by arrival", key{fileSection, ownTimeWork, ours}, signalRate, atLeast(0.8), byArrival))
}

func crashTargets() []target {
	targets := []target{
		absolute("From the broker to a webhook: p99 under 20 ms", alarmDelay, p99, atMost(0.02)).
			or(relative("three syncs", otherSection, alarmDelay, p99, atMost(3), syncName)),
		absolute("A kept key: under 400 B of heap", keptKeys, heapPerKey, atMost(400)),
		relative("Recording: 2× JetStream", otherSection, recording, signalRate, atLeast(2)),
		absolute("A start after a crash with 100,000 keys: under 1 s", smallCrash, startTime, atMost(1)),
		ratio("Ten times the keys: at most ten times that", key{otherSection, largeCrash, ours}, startTime, atMost(10), ownCase(smallCrash, "that")),
		ratio("Ten times the keys: a commit of one takes at most twice as long", key{otherSection, largeCrash, ours}, oneChange, atMost(2), ownCase(smallCrash, "as long")),
	}
	for _, name := range []string{keyedAlarm, wholeJob, recording} {
		t := relative("With the commit, "+name+": 0.8× the release", otherSection, name, signalRate, atLeast(0.8), releaseName)
		t.first.system = releaseName // It is rated only with -release.
		targets = append(targets, t)
	}
	return targets
}

func targets() []target {
	return slices.Concat(fileTargets(), []target{
		relative("Ints to 8 clients: 2.5× Bun", feedSection, headline, deliveryRate, atLeast(2.5), bunCorkedName),
		relative("Ints to 1,000 clients: 2× Bun", feedSection, thousandClients, deliveryRate, atLeast(2), bunCorkedName).
			or(relative("0.8× the bare socket", feedSection, thousandClients, deliveryRate, atLeast(0.8), socketName)),
		absolute("An idle connection: 11 KiB, with its share of the host", idleClients, perConnection, atMost(11<<10)),
		absolute("An idle host: 18 MiB of its own", idleHost, ownMemory, atMost(18<<20)),
		absolute("The feed serves again 24 ms after kill -9", feedKilled, p50, atMost(0.024)),
		absolute("The feed's delay: p99 of 383 µs", trickle, p99, atMost(383e-6)),
	}, crashTargets(), mqttTargets(), streamTargets(), alarmTargets(), fieldTargets(), consoleTargets())
}

// judge returns a target's figure and verdict, unless sighost's part in it was not run.
func (t target) judge(all results) (figure, verdict string, ran bool) {
	own, ran := all.find(t.first)
	switch f, measured := t.check(all); {
	case own.failed():
		return "failed", "**no**", ran
	case !measured:
		return "not measured", "unknown", ran
	case f.met:
		return f.text, verdictMet, ran
	default:
		return f.text, "**no**", ran
	}
}
