package main

import (
	"cmp"
	"fmt"

	"github.com/sighost/sighost/sdk/capsule"
)

const (
	serviceName = "main"
	sourceName  = "source"
)

type properties map[string]any

// step is an instance in a row of them. output feeds the next; "" is the default terminal.
type step struct {
	name, kind string
	properties properties
	output     string
}

// serviceFiles returns the files of an auto_start service that is a row of instances.
func serviceFiles(project, service string, steps ...step) map[string]string {
	files := map[string]string{}
	var execution []properties
	for i, s := range steps {
		configuration, instance := properties{"type": s.kind}, properties{"name": s.name}
		if s.properties != nil {
			configuration["attr_value"] = s.properties
		}
		if i+1 < len(steps) {
			instance["receivers"] = properties{cmp.Or(s.output, capsule.Default): []properties{{"name": steps[i+1].name}}}
		}
		files[project+"/configurations/"+s.name+".cfg"], execution = asJSON(configuration), append(execution, instance)
	}
	files[project+"/services/"+service+".cfg"] = asJSON(properties{"auto_start": true, "execution": execution})
	return files
}

// chainPairs is how many pairs of a sum and a condition make the chain. The last condition is the sieve.
const chainPairs = 5

// flowSteps returns the embedded host's service.
func flowSteps(w workload) []step {
	source := step{name: sourceName, kind: "bench_source"}
	relay := step{name: "relay", kind: "bench_relay"}
	filter := func(name, condition string) step {
		return step{name: name, kind: "filter", properties: properties{"condition": condition}, output: "true"}
	}
	last := filter("sieve", fmt.Sprintf("input %% %d == %d", sieve, sieve-1))
	switch w.Flow {
	case relayFlow:
		return []step{source, relay, last}
	case echoFlow:
		return []step{source, relay, {name: "elapsed", kind: "bench_elapsed"}}
	case chainFlow:
		steps := []step{source}
		for i := range chainPairs {
			sum := step{name: fmt.Sprint("sum", i), kind: "transform", properties: properties{"expression": fmt.Sprint("input + ", sieve)}}
			steps = append(steps, sum, filter(fmt.Sprint("check", i), "input >= 0"))
		}
		return append(steps[:len(steps)-1], last)
	default:
		return []step{source}
	}
}
