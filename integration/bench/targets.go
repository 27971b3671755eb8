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

func flowTargets() []target {
	return nil
}

func feedTargets() []target {
	overPeers := func(name string, factor float64) target {
		return relative(fmt.Sprintf("%s: %v× the fastest peer", name, factor), feedSection, name, deliveryRate, atLeast(factor))
	}
	nearSocket := func(prefix, name string, factor float64) target {
		return relative(fmt.Sprintf("%s%v× the bare socket", prefix, factor), feedSection, name, deliveryRate, atLeast(factor), socketName)
	}
	targets := []target{
		overPeers(headline, 2.5),
		relative("8 clients: a quarter of the thriftiest peer's CPU", feedSection, headline, cpuPerDelivery, atMost(0.25)),
		overPeers(oneClient, 4),
		overPeers(thousandClients, 2).or(nearSocket("", thousandClients, 0.85)),
	}
	for _, shape := range []string{doubles, records, lists, texts, blobs} {
		targets = append(targets, overPeers(shape, 2).or(nearSocket("", shape, 0.7)))
	}
	for _, c := range feedCases() {
		switch {
		case c.Packed && c.peersIn == "":
			targets = append(targets, nearSocket(c.name+": ", c.name, 0.85))
		case c.Packed:
			peers := fastestOf(feedSection, c.peersIn, deliveryRate)
			targets = append(targets, ratio(c.name+": 2× the fastest peer", key{feedSection, c.name, ours}, deliveryRate, atLeast(2), peers))
		}
	}
	return targets
}

func targets() []target {
	return slices.Concat(flowTargets(), mqttTargets(), feedTargets(), []target{
		absolute("No drop at 200 k signals/s to each of 8 clients", noDrop, signalRate, atLeast(200e3)),
		absolute("At 1,000 signals/s: p99 under 1 ms", trickle, p99, atMost(1e-3)),
		relative("At 1,000 signals/s: p99 at most 1.5× NATS's", otherSection, trickle, p99, atMost(1.5), natsName),
		relative("At 1,000 signals/s: p99 at most 1.5× the fastest peer's", otherSection, trickle, p99, atMost(1.5)),
		relative("The chain: 20× Node-RED", otherSection, chain, signalRate, atLeast(20), nodeREDName),
		absolute("The Go client: 3 M signals/s", goClient, signalRate, atLeast(3e6)),
		absolute("10,000 idle connections: under 300 MiB", idleClients, memory, atMost(300<<20)),
		absolute("Start to first signal: under 200 ms", firstSignal, p50, atMost(0.2)),
		absolute("An idle host: under 20 MiB of its own", idleHost, ownMemory, atMost(20<<20)),
		absolute("An idle host: under 0.5% of a core", idleHost, cpuShare, atMost(0.005)),
		absolute("1,000 services load and start in under 1 s", largeStart, p50, atMost(1)),
		ratio("An edit among 1,000 services takes no longer than among one, give or take 10%", key{otherSection, largeEdit, ours}, p50, atMost(1.1),
			ownCase(smallEdit, "one service's")),
		relative("Buffered long polls: 0.5× bare net/http", otherSection, bufferedPolls, requestRate, atLeast(0.5), bareHTTPName),
		absolute("The feed serves within 100 ms of kill -9", feedKilled, p50, atMost(0.1)),
		absolute("The HTTP server serves within 100 ms of kill -9", serverKilled, p50, atMost(0.1)),
		absolute("An out-of-process relay: 2 M signals/s", relayRate, signalRate, atLeast(2e6)),
		absolute("Core to edge to viewer: 1 M signals/s", coreToEdge, signalRate, atLeast(1e6)),
	}, historyTargets(), streamTargets(), fieldTargets(), alarmTargets(), consoleTargets())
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
