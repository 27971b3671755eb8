package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/client"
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
	ours             = "sighost"
	bunCorkedName    = "Bun, corked"
	bunPublishName   = "Bun, publish"
	natsName         = "NATS"
	centrifugeName   = "Centrifuge"
	nodeREDName      = "Node-RED"
	socketName       = "bare socket"
	bareHTTPName     = "bare net/http"
	mosquittoSubName = "mosquitto_sub"
)

// isPeer is false of sighost, and of the yardsticks that do none of the work.
func isPeer(system string) bool { return !strings.HasPrefix(system, ours) && !strings.HasPrefix(system, "bare ") }

// The cases that are named in more than one place.
const (
	oneClient       = "1 client"
	headline        = "8 clients"
	thousandClients = "1,000 clients"
	packedPrefix    = "packed "
	keyedAlarm      = "alarm of 10,000 keys"
	keptKeys        = "alarm of 100,000 keys"
	wholeJob        = "the whole job"
	serviceApply    = "apply of one service among 1,000"
	projectApply    = "apply of the project, with that one change"
	posting         = "http_out with batch"
	trickle         = "delay to 8 clients at 1,000 a second"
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

// headlines are measured in several rounds.
var headlines = []string{oneClient, headline, thousandClients}

// feedCase changes one thing of the headline case.
type feedCase struct {
	name string
	workload
	// others are the systems that run it beside sighost.
	others []string
	// peersIn names the case that has its peers, if they would do just the same here.
	peersIn string
}

func feedCases() []feedCase {
	fanOut := func(clients int, shape string) workload {
		return workload{Clients: clients, Terminals: 1, Shape: shape}
	}
	usual := []string{bunCorkedName, bunPublishName, natsName, socketName}
	all := []string{bunCorkedName, bunPublishName, natsName, centrifugeName, socketName}
	cases := []feedCase{
		{headline, fanOut(8, ints), all, ""},
		{oneClient, fanOut(1, ints), usual, ""},
		{thousandClients, fanOut(1000, ints), []string{bunCorkedName, bunPublishName, socketName}, ""},
		{"one signal at a time", workload{Clients: 8, Terminals: 1, Shape: ints, Singly: true}, nil, headline},
		{"128 terminals", workload{Clients: 8, Terminals: 128, Shape: ints}, []string{bunPublishName, natsName}, ""},
		{"TLS", workload{Clients: 8, Terminals: 1, Shape: ints, TLS: true}, []string{bunCorkedName, natsName}, ""},
		{doubles, fanOut(8, doubles), usual, ""},
		{records, fanOut(8, records), all, ""},
		{lists, fanOut(8, lists), all, ""},
		{texts, fanOut(8, texts), usual, ""},
		{blobs, fanOut(8, blobs), usual, ""},
	}
	for _, shape := range []string{ints, doubles, records, lists, texts, blobs} {
		c := feedCase{name: packedPrefix + shape, workload: fanOut(8, shape), peersIn: shape}
		c.Packed = true
		switch shape {
		case ints:
			c.peersIn = headline
		case texts, blobs:
			c.others, c.peersIn = []string{socketName}, ""
		}
		cases = append(cases, c)
	}
	return cases
}

func measureFeed(system string, w workload) measure {
	switch system {
	case bunCorkedName:
		return corkedBun(w)
	case bunPublishName:
		return peakOrFlood(bun{}, w)
	case natsName:
		return peakOrFlood(natsServer{}, w)
	case centrifugeName:
		return peakOrFlood(centrifugeNode{}, w)
	case socketName:
		return flood(bareSocket{}, w)
	default:
		return peak(sighost{}, w)
	}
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

var (
	timed = workload{Clients: 8, Terminals: 1, Shape: stamps}
)

type otherCase struct {
	name, system string
	measure      measure
}

// flowCases come first in a run, before the feed's.
var flowCases = []otherCase{
	{wholeJob, ours, peak(mosquitto{}, job(jobInSighost)).only(signalRate)},
	{wholeJob, nodeREDName, inBursts(mosquitto{}, job(jobInNodeRED)).only(signalRate)},
	{keyedAlarm, ours, floodKeys(keyed(10_000)).only(signalRate, cpuPerSignal)},
	{keyedAlarm, nodeREDName, inBursts(nodeRED{}, keyed(10_000)).only(signalRate, cpuPerSignal)},
	{keptKeys, ours, keepKeys(keyed(100_000)).only(signalRate, heapPerKey, longestHold, cpuShare, addedStart)},
	{serviceApply, ours, timeApplies(applyService)},
	{projectApply, ours, timeApplies(applyProject)},
	{posting, ours, flood(webhook{}, single(records, postFlow, nil)).only(signalRate)},
	{mqttIn, ours, peak(mosquitto{}, throughSighost(single(ints, "", nil))).only(signalRate)},
	{mqttIn, mosquittoSubName, peak(mosquitto{}, single(ints, "", watchWithMosquittoSub)).only(signalRate)},
}

var interfaceCases = []otherCase{
	{trickle, ours, steady(sighost{}, timed, 1000).only(p50, p99)},
	{trickle, bunPublishName, steady(bun{}, timed, 1000).only(p50, p99)},
	{trickle, natsName, steady(natsServer{}, timed, 1000).only(p50, p99)},
	{trickle, centrifugeName, steady(centrifugeNode{}, timed, 1000).only(p50, p99)},
	// It offers 5% more, because a source skips the ticks that it misses.
	{noDrop, ours, steady(sighost{}, workload{Clients: 8, Terminals: 1, Shape: ints}, 210_000).only(signalRate)},
	{chain, ours, flood(sighost{}, single(ints, chainFlow, nil)).only(signalRate)},
	{chain, nodeREDName, inBursts(nodeRED{}, single(ints, chainFlow, nil)).only(signalRate)},
	{goClient, ours, peak(sighost{}, single(ints, "", watchWithGo(client.SubscribeOptions{}))).only(signalRate)},
	{"JavaScript client", ours, peak(sighost{}, single(ints, "", watchWithJavaScript)).only(signalRate)},
	{"sigctl tail", ours, peak(sighost{}, single(ints, "", watchWithSigctl)).only(signalRate)},
	{"injection, one a request", ours, injectSingly},
	{"injection, streamed", ours, injectStream},
	{"REST read, 1,000 services", ours, requests(largeProject, 8, readService)},
	{smallEdit, ours, requests(1, 1, editConfiguration)},
	{largeEdit, ours, requests(largeProject, 1, editConfiguration)},
	{largeStart, ours, median(3, timeLargeStart)},
	{firstSignal, ours, median(9, timeFirstSignal)},
	{idleHost, ours, idleHostCost},
	{idleClients, ours, idleMemory(sighost{}, 10_000)},
	{idleClients, bunPublishName, idleMemory(bun{}, 10_000)},
	{bufferedPolls, ours, pollBuffered},
	{bufferedPolls, bareHTTPName, pollBare},
	{"long poll, publish to answer", ours, steady(sighost{}, single(stamps, pollFlow, watchWithGo(client.SubscribeOptions{LongPoll: true})), 200).only(p50, p99)},
	{feedKilled, ours, median(9, timeRecovery("signal_feed"))},
	{serverKilled, ours, median(9, timeRecovery("http_server"))},
	{relayRate, ours, flood(sighost{}, single(ints, relayFlow, nil)).only(signalRate)},
	{"out-of-process relay, round trip", ours, steady(sighost{}, single(stamps, echoFlow, nil), 200).only(p50, p99)},
	{coreToEdge, ours, peak(edge{}, single(ints, "", nil)).only(signalRate, cpuPerDelivery)},
}

// peersOf returns the peers that a full run measures in the case of k.
func peersOf(k key) (peers []string) {
	for _, c := range selectCases(regexp.MustCompile("")) {
		if c.section == k.section && c.name == k.name && isPeer(c.system) {
			peers = append(peers, c.system)
		}
	}
	return peers
}

// selectCases returns the matching cases in the order of a run. The systems of one case follow each other.
func selectCases(only *regexp.Regexp) (cases []benchCase) {
	cases = fileCases()
	for _, c := range flowCases {
		cases = append(cases, benchCase{key{otherSection, c.name, c.system}, c.measure})
	}
	for _, c := range feedCases() {
		for _, system := range append([]string{ours}, c.others...) {
			cases = append(cases, benchCase{key{feedSection, c.name, system}, measureFeed(system, c.workload)})
		}
	}
	for _, c := range interfaceCases {
		cases = append(cases, benchCase{key{otherSection, c.name, c.system}, c.measure})
	}
	cases = slices.Concat(cases, mqttCases(), consoleCases(), historyCases(), streamCases(), fieldCases(), alarmCases())
	return slices.DeleteFunc(cases, func(c benchCase) bool { return !only.MatchString(c.String()) })
}

// The ways in which sighost gets the file, beside the plain one.
const (
	throughMQTT    = ours + ", mqtt_in"
	shuffledFields = ours + ", shuffled"
	nestedFields   = ours + ", nested"
)

func fileCases() (cases []benchCase) {
	for _, w := range works {
		add := func(system string, m measure) { cases = append(cases, benchCase{key{fileSection, w.name, system}, m}) }
		add(ours, sendFile(w, flat))
		add(throughMQTT, publishFile(w))
		add(shuffledFields, sendFile(w, shuffled))
		add(nestedFields, sendFile(w, nested))
	}
	return cases
}
