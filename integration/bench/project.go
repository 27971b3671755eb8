package main

import (
	"cmp"
	"maps"
	"path"

	"github.com/sighost/sighost/sdk/capsule"
)

const (
	serviceName = "main"
	sourceName  = "source"
	convertName = "convert"
	alarmName   = "alarm"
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

// oneFileService returns the file of a service that is a row of instances.
func oneFileService(steps ...step) map[string]string {
	capsules := properties{}
	for i, s := range steps {
		instance := properties{"type": s.kind}
		maps.Copy(instance, s.properties)
		if i > 0 {
			instance["from"] = path.Join(steps[i-1].name, steps[i-1].output)
		}
		capsules[s.name] = instance
	}
	return map[string]string{"project/services/" + serviceName + ".cfg": asJSON(properties{"capsules": capsules})}
}

func transform(expression string) step {
	return step{name: convertName, kind: "transform", properties: properties{"expression": expression}}
}

func filter(name, condition string) step {
	return step{name: name, kind: "filter", properties: properties{"condition": condition}, output: "true"}
}

func mqttSource(qos int) step {
	return step{name: sourceName, kind: "mqtt_in", properties: properties{"topic": mqttTopic, "qos": qos}}
}

// flowSteps returns the service that carries a workload.
func flowSteps(w workload) []step {
	source := step{name: sourceName, kind: "bench_source"}
	if w.Upstream != "" {
		source = mqttSource(0)
	}
	post := step{name: "post", kind: "http_out", properties: properties{"url": "http://" + w.Downstream + "/"}}
	switch w.Flow {
	case alarmFlow:
		alarm := step{name: alarmName, kind: "alarm", properties: properties{"key": "input.key", "raise": "input.fahrenheit > 5", "clear": "input.fahrenheit < 2"}}
		return []step{source, transform("{key: input.device, fahrenheit: input.temp_c * 1.8 + 32}"), alarm, filter("raised", "input.state")}
	case notifyFlow:
		alarm := step{name: alarmName, kind: "alarm", properties: properties{"key": "input.device", "raise": "input.temp_c > -15"}}
		return []step{mqttSource(1), alarm, transform("input.value.stamp"), post}
	case totalFlow:
		return []step{mqttSource(1), {name: "total", kind: "accumulate", properties: properties{"initial": "0", "update": "input"}}, transform("input.value")}
	case postFlow:
		post.properties["batch"] = 1000
		return []step{source, post}
	default:
		return []step{source}
	}
}
