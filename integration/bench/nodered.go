package main

import (
	"os"
	"time"
)

// nodeRED is Node-RED without its editor, whose websocket nodes serve the clients.
type nodeRED struct{ bareValues }

func (nodeRED) start(s *stage, w workload) (source, string, error) {
	return startNodeRED(s, nodeREDJob(w.Upstream))
}

func (nodeRED) greet(workload) greeting { return greeting{path: "/" + topic} }

// startNodeRED runs a flow, and returns its address.
func startNodeRED(s *stage, flow []properties) (*process, string, error) {
	node, err := findTool("node")
	if err != nil {
		return nil, "", err
	}
	program := s.source("nodered/node_modules/node-red/red.js")
	if _, err := os.Stat(program); err != nil {
		return nil, "", skipped("Node-RED")
	}
	// Delivery within the sender's turn is a documented setting, and the faster one.
	const settings = `module.exports = {uiHost: "127.0.0.1", uiPort: 0, httpAdminRoot: false, flowFile: "flows.json",
		credentialSecret: false, runtimeSyncDelivery: true, telemetry: {enabled: false}};`
	if err := s.write(map[string]string{"settings.js": settings, "flows.json": asJSON(flow)}); err != nil {
		return nil, "", err
	}
	p := s.spawn(node, program, "--userDir", s.dir, "--settings", s.path("settings.js"))
	address, err := p.await(`Server now running at \w+://([\d.:]+)`, patience)
	if err == nil {
		_, err = p.await(`Started flows`, patience)
	}
	return p, address, err
}

// inBursts measures Node-RED, which queues without bound, and starts and warms up too slowly for a search.
// It gets a burst as soon as it has worked off the one before. The first half of the time is its warm-up.
func inBursts(sys system, w workload) measure {
	const halfSteps = 5
	burst := orderFor(200_000, 50*time.Millisecond)
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sys, workload: w}
		if err := t.start(); err != nil {
			return nil, err
		}
		var signals, seconds float64
		for range 2 {
			signals, seconds = 0, 0
			for seconds < halfSteps*s.step.Seconds() {
				before := t.total
				f, err := t.offer(burst, patience)
				if err != nil {
					return nil, err
				}
				if count := float64(t.total - before); count > 0 {
					signals += count
					seconds += count / f[signalRate]
				}
			}
		}
		return figures{signalRate: signals / seconds}, nil
	}
}

func nodeREDJob(broker string) []properties {
	flow := []properties{
		{"id": "tab", "type": "tab"},
		{"id": "listener", "type": "websocket-listener", "path": "/" + topic, "wholemsg": "false"},
		{"id": "broker", "type": "mqtt-broker", "broker": "mqtt://" + broker, "protocolVersion": "4"},
	}
	for _, node := range []properties{
		{"id": "in", "type": "mqtt in", "wires": [][]string{{"convert"}}, "broker": "broker", "topic": mqttTopic, "qos": "0", "datatype": "json"},
		{"id": "convert", "type": "function", "wires": [][]string{{"alarm"}}, "outputs": 1, "func": nodeREDConvert},
		{"id": "alarm", "type": "function", "wires": [][]string{{"out"}}, "outputs": 1, "func": nodeREDAlarm, "initialize": `context.set("alarms", new Map());`},
		{"id": "out", "type": "websocket out", "wires": [][]string{}, "server": "listener"},
	} {
		node["z"], node["x"], node["y"] = "tab", 0, 0 // A node without a place is taken for a configuration.
		flow = append(flow, node)
	}
	return flow
}

// The function nodes. The alarm's also does the work of the filter behind sighost's alarm.
const (
	nodeREDConvert = `msg.payload = {key: msg.payload.device, fahrenheit: msg.payload.temp_c * 1.8 + 32}; return msg;`
	nodeREDAlarm   = `const alarms = context.get("alarms"), value = msg.payload;
		let alarm = alarms.get(value.key);
		if (!alarm) alarms.set(value.key, alarm = {key: value.key, state: false, since: new Date(), value});
		alarm.value = value;
		if (!(alarm.state ? value.fahrenheit < 2 : value.fahrenheit > 5)) return null;
		alarm.state = !alarm.state;
		alarm.since = new Date();
		msg.payload = {...alarm};
		return alarm.state ? msg : null;`
)
