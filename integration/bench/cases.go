package main

import (
	"regexp"
	"slices"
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
	ours           = "sighost"
	natsName       = "NATS"
	centrifugeName = "Centrifuge"
	nodeREDName    = "Node-RED"
	socketName     = "bare socket"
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

// The cases that targets name.
const (
	oneClient       = "1 client"
	headline        = "8 clients"
	thousandClients = "1,000 clients"
	trickle         = "8 clients at 1,000 a second"
	noDrop          = "8 clients at 200,000 a second"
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

// latencySteps gives a percentile enough samples.
const latencySteps = 5

var otherCases = []benchCase{
	// It offers 5% more, because a source skips the ticks that it misses.
	{key{otherSection, noDrop, ours}, steady(sighost{}, workload{Clients: 8, Terminals: 1, Shape: ints}, 210_000, 5).only(signalRate)},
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
		timed := steady(s.system, workload{Clients: 8, Terminals: 1, Shape: stamps}, 1000, latencySteps)
		cases = append(cases, benchCase{key{latencySection, trickle, s.name}, timed.only(p50, p99)})
	}
	return slices.DeleteFunc(append(cases, otherCases...), func(c benchCase) bool { return !only.MatchString(c.key.String()) })
}
