package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// benchCase is one system's run of a case.
type benchCase struct {
	key
	measure measure
}

// The sections of the report.
const (
	fileSection  = "file"
	feedSection  = "feed"
	otherSection = "other"
)

// The systems.
const (
	ours           = "sighost"
	throughMQTT    = ours + ", mqtt_in"
	shuffledFields = ours + ", shuffled"
	nestedFields   = ours + ", nested"
	// releaseName is the build that -release names.
	releaseName    = ours + ", the release"
	flinkName      = "Flink"
	duckDBName     = "DuckDB"
	bunCorkedName  = "Bun, corked"
	bunPublishName = "Bun, publish"
	natsName       = "NATS"
	centrifugeName = "Centrifuge"
	nodeREDName    = "Node-RED"
	socketName     = "bare socket"
	syncName       = "bare sync of the disk"
)

func isOurs(system string) bool { return strings.HasPrefix(system, ours) }

// isPeer is false of sighost, and of the yardsticks that do not do the same job.
func isPeer(system string) bool {
	return !isOurs(system) && system != duckDBName && !strings.HasPrefix(system, "bare ")
}

// The cases that are named in more than one place.
const (
	headline        = "ints to 8 clients"
	thousandClients = "ints to 1,000 clients"
	alarmDelay      = "a reading at Mosquitto to its alarm at a webhook"
	wholeJob        = "the whole job"
	keyedAlarm      = "JSON readings into an alarm of 10,000 keys"
	keptKeys        = "embedded alarm of 100,000 keys"
	smallCrash      = "start after kill -9, 100,000 keys"
	largeCrash      = "start after kill -9, 1,000,000 keys"
	trickle         = "delay to 8 clients at 1,000 a second"
	idleHost        = "idle host"
	idleClients     = "10,000 idle connections"
	feedKilled      = "kill -9 of the feed to a signal again"
)

// inRounds reports whether a case is measured several times, in turns with what it is compared to.
func inRounds(k key) bool {
	return k.section == fileSection || slices.Contains([]string{headline, thousandClients, keyedAlarm, roomy, listedAlarm}, k.name)
}

func other(name, system string, m measure) benchCase {
	return benchCase{key{otherSection, name, system}, m}
}

// besideRelease measures a case with this build, and with that which -release names.
func besideRelease(name string, m measure) []benchCase {
	return []benchCase{other(name, ours, m), other(name, releaseName, func(s *stage) (figures, error) {
		var err error
		s.bin, err = filepath.Abs(s.release)
		if err != nil {
			return nil, err
		}
		return m(s)
	})}
}

func fileCases() (cases []benchCase) {
	var engine flink
	for _, w := range works {
		add := func(system string, m measure) { cases = append(cases, benchCase{key{fileSection, w.name, system}, m}) }
		add(ours, sendFile(w, flat))
		add(throughMQTT, publishFile(w))
		add(shuffledFields, sendFile(w, shuffled))
		add(nestedFields, sendFile(w, nested))
		add(flinkName, engine.measure(w))
		add(duckDBName, measureDuckDB(w))
	}
	return cases
}

// feedCases measures a workload with sighost, with Bun, and with the others.
func feedCases(name string, w workload, others ...string) (cases []benchCase) {
	measures := map[string]measure{
		ours: peak(sighost{}, w), bunCorkedName: corkedBun(w), socketName: flood(bareSocket{}, w),
		natsName: peakOrFlood(natsServer{}, w), centrifugeName: peakOrFlood(centrifugeNode{}, w),
	}
	for _, system := range append([]string{ours, bunCorkedName}, others...) {
		cases = append(cases, benchCase{key{feedSection, name, system}, measures[system]})
	}
	return cases
}

// single is a workload of one client.
func single(shape, flow string, watch watcher) workload {
	return workload{Clients: 1, Shape: shape, Flow: flow, watch: watch}
}

// crashCases show what it costs that nothing is lost in a crash.
func crashCases() []benchCase {
	return slices.Concat(
		besideRelease(alarmDelay, timeAlarms), []benchCase{other(alarmDelay, syncName, timeSyncs)},
		besideRelease(wholeJob, peak(mosquitto{}, job(jobInSighost)).only(signalRate)),
		[]benchCase{other(wholeJob, nodeREDName, inBursts(mosquitto{}, job(jobInNodeRED)))},
		besideRelease(keyedAlarm, floodSteadily(nil)),
		[]benchCase{
			other("embedded alarm of 10,000 keys", ours, floodKeys(10_000).only(signalRate, cpuPerSignal)),
			other(keptKeys, ours, floodKeys(100_000).only(signalRate, heapPerKey, longestHold)),
		},
		besideRelease(recording, recordInHistory), []benchCase{other(recording, jetStreamName, recordInJetStream)},
		besideRelease(smallCrash, startAfterCrash(100_000)), []benchCase{other(largeCrash, ours, startAfterCrash(1_000_000))},
	)
}

func footprintCases() []benchCase {
	delay := func(sys system) measure {
		return steady(sys, workload{Clients: 8, Shape: stamps}, 1000, 5).only(p50, p99)
	}
	return []benchCase{
		other(trickle, ours, delay(sighost{})),
		other(trickle, bunPublishName, delay(bun{})),
		other(trickle, natsName, delay(natsServer{})),
		other(trickle, centrifugeName, delay(centrifugeNode{})),
		other(idleHost, ours, idleHostCost),
		other(idleClients, ours, idleConnections(sighost{})),
		other(idleClients, bunPublishName, idleConnections(bun{})),
		other(feedKilled, ours, median(9, timeRecovery)),
	}
}

// unratedCases have no target.
func unratedCases() []benchCase {
	return slices.Concat(
		feedCases(texts+" to 8 clients", workload{Clients: 8, Shape: texts}),
		feedCases(blobs+" to 8 clients", workload{Clients: 8, Shape: blobs}),
		feedCases(records+" to 8 clients", workload{Clients: 8, Shape: records}),
		feedCases(headline+" over TLS", workload{Clients: 8, Shape: ints, TLS: true}),
		[]benchCase{
			other("history of a day at 10 Hz", ours, queryDay),
			other("http_out with batch", ours, flood(webhook{}, single(records, postFlow, nil)).only(signalRate)),
			other("injection, one a request", ours, injectSingly),
			other("apply of one service among 1,000", ours, timeApplies),
			other("start to first signal", ours, median(5, timeFirstSignal)),
			other("core to edge to viewer", ours, peak(edge{}, single(ints, "", nil)).only(signalRate)),
			other("Go client", ours, peak(sighost{}, single(ints, "", watchWithGo)).only(signalRate)),
			other("JavaScript client", ours, peak(sighost{}, single(ints, "", watchWithJavaScript)).only(signalRate)),
			other("console, a chart at 100,000 a second", ours, watchFlood),
		})
}

// allCases is in the order of a run, which has those with targets first. The systems of one case follow each other.
func allCases() []benchCase {
	return slices.Concat(
		fileCases(),
		feedCases(headline, workload{Clients: 8, Shape: ints}, natsName, centrifugeName, socketName),
		feedCases(thousandClients, workload{Clients: 1000, Shape: ints}, socketName),
		crashCases(), footprintCases(), mqttCases(), streamCases(), alarmCases(), fieldCases(), consoleCases(), unratedCases(),
	)
}

// selectCases leaves out those that need a flag which was not given.
func selectCases(o options, only *regexp.Regexp) []benchCase {
	return slices.DeleteFunc(allCases(), func(c benchCase) bool {
		return !only.MatchString(c.String()) || c.system == releaseName && o.release == "" || c.name == consoleWall && o.wall == 0
	})
}

// peersOf returns the peers that a full run measures in the case of k.
func peersOf(k key) (peers []string) {
	for _, c := range allCases() {
		if c.section == k.section && c.name == k.name && isPeer(c.system) {
			peers = append(peers, c.system)
		}
	}
	return peers
}
