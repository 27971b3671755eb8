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
func absolute(text, section, name string, m *metric, b bound) target {
	k := key{section, name, ours}
	return target{text, k, func(all results) (finding, bool) {
		figure, known := all.figure(k, m)
		return finding{m.format(figure), b.holds(figure)}, known
	}}
}

// relative is a target for the ratio of sighost's figure to that of the fastest of the rivals.
func relative(text, section, name string, m *metric, b bound, rivals ...string) target {
	k := key{section, name, ours}
	return ratio(text, k, m, b, func(all results) (rival key, label string) {
		var missing []string
		var best figures
		for _, system := range rivals {
			r, ran := all.find(key{section, name, system})
			switch {
			case !ran || r.err != nil:
				missing = append(missing, system)
			case best == nil || r.figures[signalRate] > best[signalRate]:
				rival, best = r.key, r.figures
			}
		}
		if len(missing) > 0 {
			return rival, rival.system + " (no figure for " + strings.Join(missing, ", ") + ")"
		}
		return rival, rival.system
	})
}

func ratio(text string, k key, m *metric, b bound, choose func(results) (other key, label string)) target {
	return target{text, k, func(all results) (finding, bool) {
		other, label := choose(all)
		figure, known := all.figure(k, m)
		base, baseKnown := all.figure(other, m)
		return finding{fmt.Sprintf("%s× %s", round(figure/base), label), b.holds(figure / base)}, known && baseKnown
	}}
}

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

var peers = []string{natsName, centrifugeName, nodeREDName}

func targets() []target {
	var shapeTargets []target
	for _, shape := range []string{doubles, records, texts, blobs, lists} {
		shapeTargets = append(shapeTargets, relative(shape+": 2× the fastest peer", feedSection, shape, deliveryRate, atLeast(2), peers...).
			or(relative("0.7× the bare socket", feedSection, shape, deliveryRate, atLeast(0.7), socketName)))
	}
	return slices.Concat([]target{
		relative("8 clients: 3× NATS", feedSection, headline, deliveryRate, atLeast(3), natsName),
		relative("8 clients: 4× the fastest peer", feedSection, headline, deliveryRate, atLeast(4), peers...),
		relative("8 clients: a quarter of its CPU per delivery", feedSection, headline, cpuPerDelivery, atMost(0.25), peers...),
		relative("1 client: 3× the fastest peer", feedSection, oneClient, deliveryRate, atLeast(3), peers...),
		relative("1,000 clients: 4× the fastest peer", feedSection, thousandClients, deliveryRate, atLeast(4), peers...),
		relative("1,000 clients: no more memory than NATS", feedSection, thousandClients, memory, atMost(1), natsName),
	}, shapeTargets, []target{
		absolute("No drop at 200 k signals/s to each of 8 clients", otherSection, noDrop, signalRate, atLeast(200e3)),
		absolute("At 1,000 signals/s: p99 under 1 ms", latencySection, trickle, p99, atMost(1e-3)),
		relative("At 1,000 signals/s: p99 at most 1.5× NATS's", latencySection, trickle, p99, atMost(1.5), natsName),
		relative("The chain: 20× Node-RED", otherSection, chain, signalRate, atLeast(20), nodeREDName),
		absolute("The Go client: 3 M signals/s", otherSection, goClient, signalRate, atLeast(3e6)),
		absolute("10,000 idle connections: under 300 MiB", otherSection, idleClients, memory, atMost(300<<20)),
		absolute("Start to first signal: under 200 ms", otherSection, firstSignal, p50, atMost(0.2)),
		absolute("An idle host: under 60 MiB", otherSection, idleHost, memory, atMost(60<<20)),
		absolute("An idle host: under 0.5% of a core", otherSection, idleHost, cpuShare, atMost(0.005)),
		absolute("1,000 services load and start in under 1 s", otherSection, largeStart, p50, atMost(1)),
		ratio("An edit to them takes no longer than to one, give or take 10%", key{otherSection, largeEdit, ours}, p50, atMost(1.1),
			func(results) (key, string) { return key{otherSection, smallEdit, ours}, "one service's" }),
		relative("Buffered long polls: 0.3× bare net/http", otherSection, bufferedPolls, requestRate, atLeast(0.3), bareHTTPName),
		absolute("The feed serves within 100 ms of kill -9", otherSection, feedKilled, p50, atMost(0.1)),
		absolute("The HTTP server serves within 100 ms of kill -9", otherSection, serverKilled, p50, atMost(0.1)),
		absolute("An out-of-process relay: 2 M signals/s", otherSection, relayRate, signalRate, atLeast(2e6)),
		absolute("Core to edge to viewer: 1 M signals/s", otherSection, coreToEdge, signalRate, atLeast(1e6)),
		relative("MQTT to the feed: 0.8× mosquitto_sub", otherSection, mqttIn, signalRate, atLeast(0.8), mosquittoSubName),
	}, historyTargets())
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
		return f.text, "yes", ran
	default:
		return f.text, "**no**", ran
	}
}
