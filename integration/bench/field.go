package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
)

// The cases of field devices.
const (
	modbusPolls  = "Modbus, 100 units of 100 points each second"
	opcuaChanges = "OPC UA, 100 nodes at 105 Hz, encrypted"

	modbusUnits, modbusPoints = 100, 100
	opcuaNodes, opcuaHertz    = 100, 105
	// fieldSteps is the length of a measurement, and for polls also of the warm-up.
	fieldSteps = 10
)

func fieldCases() []benchCase {
	return []benchCase{
		{key{otherSection, modbusPolls, ours}, costOfPolls(pollWithSighost)},
		{key{otherSection, modbusPolls, nodeREDName}, costOfPolls(pollWithNodeRED)},
		{key{otherSection, opcuaChanges, ours}, followChanges},
	}
}

func fieldTargets() []target {
	return []target{
		relative("Modbus: half of Node-RED's CPU a poll", otherSection, modbusPolls, cpuPerSignal, atMost(0.5)),
		absolute("OPC UA: 10 k changes/s, none lost", opcuaChanges, signalRate, atLeast(10e3)),
	}
}

// fieldServer is one of the servers of the tests in integration/field. Its cost is not counted.
type fieldServer struct {
	*process
	address string
}

func startFieldServer(s *stage, script string, args ...string) (fieldServer, error) {
	python, err := exec.LookPath(s.tool("tools/devices/bin/python"))
	if err != nil {
		return fieldServer{}, skipped("pymodbus with asyncua")
	}
	free, err := net.Listen("tcp", anyPort)
	if err != nil {
		return fieldServer{}, err
	}
	free.Close()
	args = append([]string{filepath.Join(s.root, "integration", "field", "testdata", script), free.Addr().String()}, args...)
	return fieldServer{s.launch(exec.Command(python, args...)), free.Addr().String()}, nil
}

// do runs the commands, one after the other.
func (f fieldServer) do(commands ...[]any) error {
	for _, command := range commands {
		if err := json.NewEncoder(f.input).Encode(command); err != nil {
			return err
		}
		if _, err := f.await("^null$", patience); err != nil {
			return err
		}
	}
	return nil
}

// pollReport is what each system logs each second: how many units it has read.
const pollReport = `(\d+): instance=polled`

func costOfPolls(start func(s *stage, server string) (*process, error)) measure {
	return func(s *stage) (figures, error) {
		server, err := serveUnits(s)
		if err != nil {
			return nil, err
		}
		system, err := start(s, server)
		if err != nil {
			return nil, err
		}
		seconds := max(int(fieldSteps*s.step/time.Second), 2)
		if _, err := countPolls(system, seconds); err != nil {
			return nil, err
		}
		pids, began := s.pids(), time.Now()
		before, _ := cpuTime(pids) // A process that has gone is reported at the end.
		polls, err := countPolls(system, seconds)
		if err != nil {
			return nil, err
		}
		if due := float64(seconds * modbusUnits); polls < 0.9*due {
			return nil, fmt.Errorf("%w: it made %v of %v polls", errOverload, polls, due)
		}
		after, err := cpuTime(pids)
		return figures{signalRate: polls / time.Since(began).Seconds(), cpuPerSignal: (after - before).Seconds() / polls}, err
	}
}

func countPolls(system *process, seconds int) (polls float64, err error) {
	for range seconds {
		count, err := system.await(pollReport, patience)
		if err != nil {
			return 0, err
		}
		n, _ := strconv.Atoi(count)
		polls += float64(n)
	}
	return polls, nil
}

func serveUnits(s *stage) (address string, err error) {
	server, err := startFieldServer(s, "modbus_server.py")
	if err != nil {
		return "", err
	}
	var commands [][]any
	for unit := 1; unit <= modbusUnits; unit++ {
		registers := make([]int, modbusPoints)
		for i := range registers {
			registers[i] = unit*modbusPoints + i
		}
		commands = append(commands, []any{"set", unit, "h", 0, "uint16", "ABCD", registers})
	}
	return server.address, server.do(append(commands, []any{"serve"})...)
}

func pollWithSighost(s *stage, server string) (*process, error) {
	units, points := make([]int, modbusUnits), properties{}
	for i := range units {
		units[i] = i + 1
	}
	for i := range modbusPoints {
		points[fmt.Sprint("point", i)] = properties{"holding": i}
	}
	service := properties{"keep_state": false, "capsules": properties{
		"units":  properties{"type": "modbus_in", "device": "plc", "unit": units, "points": points},
		"count":  properties{"type": "counter", "from": "units"},
		"polled": properties{"type": "logger", "from": "count"},
	}}
	if err := s.write(map[string]string{"project/services/main.yaml": asJSON(service)}); err != nil {
		return nil, err
	}
	_, err := startSighost(s, "project", "--module", "modbus", "--set", "modbus.devices=plc=tcp://"+server)
	return s.counted[0], err
}

// The function node that begins a round each second, and asks for the next unit when one has answered.
const (
	nodeREDRounds = `const round = {polls: 0, unit: 0, next: () => ({payload: {fc: 3, unitid: ++round.unit, address: 0, quantity: %d}})};
		context.set("round", round);
		setInterval(() => {
			node.log(round.polls + ": instance=polled");
			round.polls = round.unit = 0;
			node.send(round.next());
		}, 1000);`
	nodeREDNextUnit = `const round = context.get("round");
		if (msg.payload.length === %d) round.polls++;
		return round.unit < %d ? round.next() : null;`
)

// pollWithNodeRED reads the units in turn: with a modbus-read node for each, it makes a few polls a second.
// Unlike sighost, it leaves the registers without names.
func pollWithNodeRED(s *stage, server string) (*process, error) {
	if _, err := os.Stat(s.source("nodered/node_modules/node-red-contrib-modbus")); err != nil {
		return nil, skipped("node-red-contrib-modbus")
	}
	host, port, _ := strings.Cut(server, ":")
	flow := []properties{
		{"id": "tab", "type": "tab"},
		{
			"id": "plc", "type": "modbus-client", "clienttype": "tcp", "tcpHost": host, "tcpPort": port, "tcpType": "DEFAULT", "unit_id": 1,
			"bufferCommands": true, "parallelUnitIdsAllowed": true, "commandDelay": 1, "clientTimeout": 1000, "reconnectOnTimeout": true, "reconnectTimeout": 2000,
		},
		{"id": "read", "type": "modbus-flex-getter", "z": "tab", "x": 0, "y": 0, "wires": [][]string{{"next"}, {}}, "server": "plc"},
		{
			"id": "next", "type": "function", "z": "tab", "x": 0, "y": 0, "wires": [][]string{{"read"}}, "outputs": 1,
			"initialize": fmt.Sprintf(nodeREDRounds, modbusPoints), "func": fmt.Sprintf(nodeREDNextUnit, modbusPoints, modbusUnits),
		},
	}
	p, _, err := startNodeRED(s, flow)
	return p, err
}

// followChanges fails unless a client of the feed gets every change of every node, in order.
func followChanges(s *stage) (figures, error) {
	server, err := startFieldServer(s, "opcua_server.py", s.dir)
	if err != nil {
		return nil, err
	}
	commands := [][]any{{"namespaces", "urn:bench"}}
	names, nodes := make([]string, opcuaNodes), properties{}
	for i := range names {
		names[i] = fmt.Sprint("node", i)
		nodes[names[i]] = "nsu=urn:bench;s=Filler." + names[i]
		commands = append(commands, []any{"set", names[i], "UInt32", 0, "Good", time.Now().UnixMilli()})
	}
	if err := server.do(append(commands, []any{"serve", "Basic256Sha256_SignAndEncrypt"})...); err != nil {
		return nil, err
	}
	changes, err := subscribeToNodes(s, server.address, nodes)
	if err != nil {
		return nil, err
	}
	last := int64((fieldSteps * s.step).Seconds() * opcuaHertz)
	pids, began := s.pids(), time.Now()
	before, _ := cpuTime(pids) // A process that has gone is reported at the end.
	if err := json.NewEncoder(server.input).Encode([]any{"count", names, last, opcuaHertz}); err != nil {
		return nil, err
	}
	if err := verifyCounts(s, changes, last*opcuaNodes); err != nil {
		return nil, err
	}
	after, err := cpuTime(pids)
	total := float64(last * opcuaNodes)
	return figures{signalRate: total / time.Since(began).Seconds(), cpuPerSignal: (after - before).Seconds() / total}, err
}

func subscribeToNodes(s *stage, server string, nodes properties) (*client.Subscription, error) {
	service := properties{"capsules": properties{"in": properties{"type": "opcua_in", "server": "line", "interval": "100ms", "nodes": nodes}}}
	if err := s.write(map[string]string{"project/services/main.yaml": asJSON(service)}); err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project", "--module", "opcua",
		"--set", "opcua.servers=line=opc.tcp://"+server, "--set", "opcua.trust="+s.path("server.der"))
	if err != nil {
		return nil, err
	}
	c, err := s.connect(address)
	if err != nil {
		return nil, err
	}
	connected := s.eventually(patience, func() bool {
		modules, _ := c.Manage().Modules(s.ctx)
		return strings.Contains(asJSON(modules), "line: connected")
	})
	if !connected {
		return nil, fmt.Errorf("sighost did not connect to %s", server)
	}
	return c.Subscribe(s.ctx, terminal.Ref{Service: "main", Instance: "in", Terminal: capsule.Default}, client.SubscribeOptions{})
}

func verifyCounts(s *stage, changes *client.Subscription, due int64) error {
	latest := map[string]int64{}
	for change, err := range changes.All(s.ctx) {
		if err != nil {
			return err
		}
		key, _ := change.Value.Field("key")
		held, _ := change.Value.Field("value")
		name, _ := key.AsString()
		n, _ := held.AsInt()
		switch {
		case change.Gap == client.NoGap && n == 0: // The value at the start.
			continue
		case n != latest[name]+1:
			return fmt.Errorf("%+v came after %d", change, latest[name])
		}
		latest[name] = n
		due--
		if due == 0 {
			break
		}
	}
	return nil
}
