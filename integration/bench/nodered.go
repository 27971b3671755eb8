package main

import (
	"fmt"
	"os"
	"time"
)

// nodeRED is Node-RED without its editor: a function node is the source, and websocket nodes serve.
// It has no subscriptions, so where clients watch different terminals each gets a path of its own.
type nodeRED struct{ bareValues }

func (nodeRED) start(s *stage, w workload) (source, string, error) {
	var https string
	if w.TLS {
		https = fmt.Sprintf(`const pem = require("fs").readFileSync(%q); module.exports.https = {key: pem, cert: pem};`, s.path(certificateFile))
	}
	return startNodeRED(s, nodeREDFlow(w), https)
}

// startNodeRED runs a flow, and returns its address. moreSettings is JavaScript for the end of its settings.
func startNodeRED(s *stage, flow []properties, moreSettings string) (*process, string, error) {
	node, err := findTool("node")
	if err != nil {
		return nil, "", err
	}
	program := s.source("nodered/node_modules/node-red/red.js")
	if _, err := os.Stat(program); err != nil {
		return nil, "", skipped("Node-RED")
	}
	// Delivery within the sender's turn is a documented setting, and the faster one.
	settings := fmt.Sprintf(`module.exports = {uiHost: "127.0.0.1", uiPort: 0, httpAdminRoot: false, flowFile: "flows.json",
		credentialSecret: false, runtimeSyncDelivery: true, telemetry: {enabled: false},
		functionGlobalContext: {source: require(%q)}};`, s.source("source.cjs"))
	if err := s.write(map[string]string{"settings.js": settings + moreSettings, "flows.json": asJSON(flow)}); err != nil {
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
		var signals, seconds, cpu float64
		for range 2 {
			signals, seconds, cpu = 0, 0, 0
			for seconds < halfSteps*s.step.Seconds() {
				before := t.total
				f, err := t.offer(burst, patience)
				if err != nil {
					return nil, err
				}
				if count := float64(t.total - before); count > 0 {
					signals += count
					seconds += count / f[signalRate]
					cpu += count * f[cpuPerSignal]
				}
			}
		}
		return figures{signalRate: signals / seconds, cpuPerSignal: cpu / signals}, nil
	}
}

func nodeREDPaths(w workload) int { return min(w.Terminals, w.Clients) }

func nodeREDFlow(w workload) []properties {
	flow := []properties{{"id": "tab", "type": "tab"}}
	add := func(id, kind string, node properties, wires ...[]string) []string {
		node["id"], node["type"], node["z"], node["wires"] = id, kind, "tab", append([][]string{}, wires...)
		node["x"], node["y"] = 0, 0 // A node without a place is taken for a configuration.
		flow = append(flow, node)
		return []string{id}
	}
	var outputs [][]string
	for i := range nodeREDPaths(w) {
		flow = append(flow, properties{"id": topicName(i), "type": "websocket-listener", "path": "/" + topicName(i), "wholemsg": "false"})
		outputs = append(outputs, add(fmt.Sprint("out", i), "websocket out", properties{"server": topicName(i)}))
	}
	if w.Flow == chainFlow {
		// A switch node cannot take a remainder without JSONata, which is slower than a function.
		next := add("sieve", "function", properties{"outputs": 1, "func": fmt.Sprintf("return msg.payload %% %d === %d ? msg : null;", sieve, sieve-1)}, outputs[0])
		for i := range chainPairs {
			if i > 0 {
				rules := []properties{{"t": "gte", "v": "0", "vt": "num"}}
				next = add(fmt.Sprint("check", i), "switch", properties{"outputs": 1, "property": "payload", "propertyType": "msg", "rules": rules}, next)
			}
			next = add(fmt.Sprint("sum", i), "function", properties{"outputs": 1, "func": fmt.Sprintf("msg.payload += %d; return msg;", sieve)}, next)
		}
		outputs[0] = next
	}
	if w.Flow == alarmFlow {
		outputs[0] = add("convert", "function", properties{"outputs": 1, "func": nodeREDConvert},
			add("alarm", "function", properties{"outputs": 1, "initialize": `context.set("alarms", new Map());`, "func": nodeREDAlarm}, outputs[0]))
	}
	if w.Upstream != "" {
		flow = append(flow, properties{"id": "broker", "type": "mqtt-broker", "broker": "mqtt://" + w.Upstream, "protocolVersion": "4"})
		add(sourceName, "mqtt in", properties{"broker": "broker", "topic": mqttTopic, "qos": "0", "datatype": "json"}, outputs...)
		return flow
	}
	start := fmt.Sprintf(nodeREDSource, w.Shape, w.Keys, len(outputs), w.slice())
	add(sourceName, "function", properties{"outputs": len(outputs), "func": "", "initialize": start}, outputs...)
	return flow
}

// The function nodes. The alarm's also does the work of the filter behind sighost's alarm.
const (
	nodeREDSource = `const {shapes, obey} = global.get("source"), build = shapes[%q], keys = %d, outputs = %d;
		obey(%d, (first, count) => {
			for (let n = first; n < first + count; n++) {
				const messages = new Array(outputs).fill(null);
				messages[n %% outputs] = {payload: build(n, keys)};
				node.send(messages, false);
			}
		});`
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

func (nodeRED) greet(w workload, client int) greeting {
	return greeting{path: "/" + topicName(client%nodeREDPaths(w))}
}
