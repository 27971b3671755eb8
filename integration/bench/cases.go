package main

import (
	"regexp"
	"slices"

	"github.com/sighost/sighost/sdk/client"
)

// benchCase is one system's run of a case.
type benchCase struct {
	key
	measure measure
}

// The sections of the report.
const (
	feedSection    = "feed"
	latencySection = "latency"
	otherSection   = "other"
)

// The systems.
const (
	ours             = "sighost"
	natsName         = "NATS"
	centrifugeName   = "Centrifuge"
	nodeREDName      = "Node-RED"
	socketName       = "bare socket"
	bareHTTPName     = "bare net/http"
	mosquittoSubName = "mosquitto_sub"
)

var systems = []struct {
	name    string
	system  system
	measure func(system, workload) measure
}{
	{ours, sighost{}, peak},
	{natsName, natsServer{}, peakOrFlood},
	{centrifugeName, centrifugeNode{}, peakOrFlood},
	{nodeREDName, nodeRED{}, peakOrFlood},
	{socketName, bareSocket{}, flood},
}

// The cases that are named in more than one place.
const (
	oneClient       = "1 client"
	headline        = "8 clients"
	thousandClients = "1,000 clients"
	trickle         = "8 clients at 1,000 a second"
	noDrop          = "8 clients, no drop at 200,000 a second"
	chain           = "chain of 10 capsules"
	goClient        = "Go client"
	smallEdit       = "REST edit, 1 service"
	largeEdit       = "REST edit, 1,000 services"
	largeStart      = "start, 1,000 services"
	firstSignal     = "start to first signal"
	idleHost        = "idle host"
	idleClients     = "10,000 idle connections"
	bufferedPolls   = "buffered long polls"
	feedKilled      = "kill -9 of the feed to a signal again"
	serverKilled    = "kill -9 of the HTTP server to a signal again"
	relayRate       = "out-of-process relay"
	coreToEdge      = "core to edge to viewer"
	mqttIn          = "MQTT to a subscriber"
)

// feedCases each change one thing of the headline case.
var feedCases = []struct {
	name string
	workload
}{
	{oneClient, workload{Clients: 1, Terminals: 1, Shape: ints}},
	{headline, workload{Clients: 8, Terminals: 1, Shape: ints}},
	{thousandClients, workload{Clients: 1000, Terminals: 1, Shape: ints}},
	{"10,000 clients", workload{Clients: 10_000, Terminals: 1, Shape: ints}},
	{doubles, workload{Clients: 8, Terminals: 1, Shape: doubles}},
	{records, workload{Clients: 8, Terminals: 1, Shape: records}},
	{texts, workload{Clients: 8, Terminals: 1, Shape: texts}},
	{blobs, workload{Clients: 8, Terminals: 1, Shape: blobs}},
	{lists, workload{Clients: 8, Terminals: 1, Shape: lists}},
	{"128 terminals", workload{Clients: 8, Terminals: 128, Shape: ints}},
	{"TLS", workload{Clients: 8, Terminals: 1, Shape: ints, TLS: true}},
}

const (
	// steadySteps gives a percentile enough samples.
	steadySteps  = 5
	largeProject = 1000
)

// single is a workload of one client and one terminal.
func single(shape, flow string, watch watcher) workload {
	return workload{Clients: 1, Terminals: 1, Shape: shape, Flow: flow, watch: watch}
}

var otherCases = []struct {
	name, system string
	measure      measure
}{
	// It offers 5% more, because a source skips the ticks that it misses.
	{noDrop, ours, steady(sighost{}, workload{Clients: 8, Terminals: 1, Shape: ints}, 210_000).only(signalRate)},
	{chain, ours, flood(sighost{}, single(ints, chainFlow, nil)).only(signalRate)},
	{chain, nodeREDName, peakOrFlood(nodeRED{}, single(ints, chainFlow, nil)).only(signalRate)},
	{goClient, ours, peak(sighost{}, single(ints, "", watchWithGo(client.SubscribeOptions{}))).only(signalRate)},
	{"JavaScript client", ours, peak(sighost{}, single(ints, "", watchWithJavaScript)).only(signalRate)},
	{"sigctl tail", ours, peak(sighost{}, single(ints, "", watchWithSigctl)).only(signalRate)},
	{"injection, one a request", ours, injectSingly},
	{"injection, streamed", ours, injectStream},
	{"REST read, 1 service", ours, requests(1, 8, readService)},
	{"REST read, 1,000 services", ours, requests(largeProject, 8, readService)},
	{smallEdit, ours, requests(1, 1, editConfiguration)},
	{largeEdit, ours, requests(largeProject, 1, editConfiguration)},
	{largeStart, ours, median(3, timeLargeStart)},
	{firstSignal, ours, median(9, timeFirstSignal)},
	{idleHost, ours, idle(sighost{}, 0)},
	{idleClients, ours, idle(sighost{}, 10_000).only(memory)},
	{idleClients, natsName, idle(natsServer{}, 10_000).only(memory)},
	{idleClients, centrifugeName, idle(centrifugeNode{}, 10_000).only(memory)},
	{bufferedPolls, ours, pollBuffered},
	{bufferedPolls, bareHTTPName, pollBare},
	{"long poll, publish to answer", ours, steady(sighost{}, single(stamps, pollFlow, watchWithGo(client.SubscribeOptions{LongPoll: true})), 200).only(p50, p99)},
	{feedKilled, ours, median(9, timeRecovery("signal_feed"))},
	{serverKilled, ours, median(9, timeRecovery("http_server"))},
	{relayRate, ours, flood(sighost{}, single(ints, relayFlow, nil)).only(signalRate)},
	{"out-of-process relay, round trip", ours, steady(sighost{}, single(stamps, echoFlow, nil), 200).only(p50, p99)},
	{coreToEdge, ours, peak(edge{}, single(ints, "", nil)).only(signalRate, cpuPerDelivery)},
	{mqttIn, ours, peak(mosquitto{}, single(ints, "", watchThroughSighost)).only(signalRate)},
	{mqttIn, mosquittoSubName, peakOrFlood(mosquitto{}, single(ints, "", watchWithMosquittoSub)).only(signalRate)},
}

func selectCases(only *regexp.Regexp) (cases []benchCase) {
	for _, c := range feedCases {
		for _, s := range systems {
			if s.name != socketName || c.Terminals == 1 {
				cases = append(cases, benchCase{key{feedSection, c.name, s.name}, s.measure(s.system, c.workload)})
			}
		}
	}
	for _, s := range systems {
		timed := steady(s.system, workload{Clients: 8, Terminals: 1, Shape: stamps}, 1000)
		cases = append(cases, benchCase{key{latencySection, trickle, s.name}, timed.only(p50, p99)})
	}
	for _, c := range otherCases {
		cases = append(cases, benchCase{key{otherSection, c.name, c.system}, c.measure})
	}
	cases = append(cases, historyCases()...)
	return slices.DeleteFunc(cases, func(c benchCase) bool { return !only.MatchString(c.String()) })
}
