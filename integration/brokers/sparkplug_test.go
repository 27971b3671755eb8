package brokers_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
)

// edgeNode is one connection of Eclipse Tahu's Sparkplug client.
type edgeNode struct {
	t       *testing.T
	process *exec.Cmd
	input   io.Writer
	lines   chan string
}

func (b *broker) edgeNode(name, bdSeq string) *edgeNode {
	b.t.Helper()
	command := script(b.t, "edge_node.js", "tcp://"+b.address, name, bdSeq)
	n := &edgeNode{t: b.t, process: exec.Command(command[0], command[1:]...), lines: make(chan string, 100)}
	n.process.Stderr = b.t.Output()
	n.input = must(n.process.StdinPipe())(b.t)
	output := bufio.NewScanner(must(n.process.StdoutPipe())(b.t))
	must(0, n.process.Start())(b.t)
	b.t.Cleanup(n.die)
	go func() {
		for output.Scan() {
			n.lines <- output.Text()
		}
	}()
	n.want("connected")
	return n
}

func (n *edgeNode) die() {
	_ = n.process.Process.Kill()
	_ = n.process.Wait()
}

func (n *edgeNode) want(line string) {
	n.t.Helper()
	moduletest.Eventually(n.t, "the node to print "+line, func() bool { return len(n.lines) > 0 })
	if got := <-n.lines; got != line {
		n.t.Fatalf("the node printed %q, want %q", got, line)
	}
}

func (n *edgeNode) wantRebirthRequest() {
	n.t.Helper()
	n.want("Node Control/Rebirth Boolean true")
}

// call takes the arguments as JSON.
func (n *edgeNode) call(method string, arguments ...string) {
	n.t.Helper()
	line := "[" + strings.Join(append([]string{`"` + method + `"`}, arguments...), ",") + "]"
	must(fmt.Fprintln(n.input, strings.ReplaceAll(line, "\n", "")))(n.t)
}

func metrics(at time.Time, list string) string {
	return fmt.Sprintf(`{"timestamp":%d,"metrics":[%s]}`, at.UnixMilli(), list)
}

func reading(key, metric, value string) string {
	return fmt.Sprintf(`{"key":%q,"metric":%q,"value":%s}`, key, metric, value)
}

func online(key string, is bool) string { return fmt.Sprintf(`{"key":%q,"online":%v}`, key, is) }

const sparkplugJob = `
plant: {type: sparkplug_in, group: plant, host_id: scada}
cold: {type: filter, from: plant, condition: input.metric == 'Temperature'}
frost: {type: alarm, from: cold/true, key: input.key, raise: input.value < -20}
down: {type: alarm, from: plant/online, key: input.key, raise: "!input.online"}
age: {type: transform, from: cold/true, expression: time()}`

func TestSparkplugNodesAreBornDieLoseAMessageAndAreBornAgain(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(services("main", sparkplugJob)).connected()
	b.wantRetained("spBv1.0/STATE/scada", `{"online":true,"timestamp":`)
	values, alive, times, frost := h.Watch("main/plant"), h.Watch("main/plant/online"), h.Watch("main/age"), h.Watch("main/frost")
	now := time.Now()
	earlier := now.Add(-time.Minute)

	n := b.edgeNode("press", "1")
	n.call("publishNodeBirth", metrics(now, `{"name":"Node Control/Rebirth","type":"Boolean","value":false},
		{"name":"Offset","alias":1,"type":"Int8","value":-5},
		{"name":"Balance","alias":2,"type":"Int64","value":-9007199254740991},
		{"name":"Strokes","alias":3,"type":"UInt32","value":4000000000},
		{"name":"Unset","alias":4,"type":"Double","value":null}`))
	ovenBirth := metrics(earlier, `{"name":"Temperature","alias":10,"type":"Int16","value":-12},{"name":"Load","alias":11,"type":"Float","value":21.3}`)
	n.call("publishDeviceBirth", `"oven"`, ovenBirth, `{"compress":true,"algorithm":"GZIP"}`)
	n.call("publishDeviceData", `"oven"`, metrics(now, fmt.Sprintf(`{"alias":10,"type":"Int16","value":-25,"timestamp":%d}`, earlier.UnixMilli()+1)), `{"compress":true}`)
	wantNext(t, alive, online("press", true), online("press/oven", true))
	wantNext(t, values, reading("press", "Offset", "-5"), reading("press", "Balance", "-9007199254740991"), reading("press", "Strokes", "4000000000"),
		reading("press/oven", "Temperature", "-12"), reading("press/oven", "Load", "21.3"), reading("press/oven", "Temperature", "-25"))
	wantNext(t, times, fmt.Sprint(earlier.UnixMilli()), fmt.Sprint(earlier.UnixMilli()+1))
	wantReason(t, frost, `"key":"press/oven"`, `"state":false`)
	wantReason(t, frost, `"key":"press/oven"`, `"state":true`)

	n.call("incrementSeqNum") // A message is lost.
	n.call("publishNodeData", metrics(now, `{"alias":1,"type":"Int8","value":-128}`))
	wantInexactGap(t, values)
	wantNext(t, values, reading("press", "Offset", "-128"))
	n.wantRebirthRequest()

	// It is born on a new connection, with the aliases swapped, before the broker sees the old one break.
	reborn := b.edgeNode("press", "2")
	reborn.call("publishNodeBirth", metrics(now, `{"name":"Offset","alias":10,"type":"Int32","value":-70000}`))
	reborn.call("publishDeviceBirth", `"oven"`, metrics(now, `{"name":"Temperature","alias":1,"type":"Int16","value":-1}`))
	wantNext(t, alive, online("press", true), online("press/oven", true))
	wantNext(t, values, reading("press", "Offset", "-70000"), reading("press/oven", "Temperature", "-1"))
	deaths := b.device("watcher").subscribe("spBv1.0/plant/NDEATH/+")
	n.die()
	deaths.await(1)
	reborn.call("publishDeviceData", `"oven"`, metrics(now, `{"alias":1,"type":"Int16","value":-32768}`))
	wantNext(t, values, reading("press/oven", "Temperature", "-32768"))

	refused := h.Watch("main/plant/error")
	b.publish("spBv1.0/plant/NDATA/press", "\x12\x05ab")
	wantReason(t, refused, "not Sparkplug B", "spBv1.0/plant/NDATA/press")
	reborn.call("publishDeviceDeath", `"oven"`, metrics(now, ""))
	wantNext(t, alive, online("press/oven", false))

	// A host that comes back asks for the births, which it has missed.
	h.Stop()
	b.wantRetained("spBv1.0/STATE/scada", `{"online":false,"timestamp":`)
	h = h.again()
	alive = h.Watch("main/plant/online")
	reborn.wantRebirthRequest()
	reborn.call("publishNodeBirth", metrics(now, ""))
	wantNext(t, alive, online("press", true))
	down := h.Watch("main/down")
	reborn.die()
	wantNext(t, alive, online("press", false))
	wantReason(t, down, `"key":"press"`, `"state":true`)
}

func TestSparkplugDataWithoutABirthIsAGapAndTheHostsDeathIsItsWill(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	n := b.edgeNode("press", "7")
	birth := metrics(time.Now(), `{"name":"Level","alias":1,"type":"Int32","value":-3}`)
	states := b.device("watcher").subscribe("spBv1.0/STATE/scada")
	h := b.host(services("main", sparkplugJob), "version=3.1.1").connected()
	values := h.Watch("main/plant")
	n.call("publishNodeData", metrics(time.Now(), `{"alias":1,"type":"Int32","value":-4}`))
	wantInexactGap(t, values)
	n.wantRebirthRequest()
	n.call("publishNodeBirth", birth)
	wantNext(t, values, reading("press", "Level", "-3"))

	h.Kill("mqtt")
	var said [2]struct {
		Online    bool
		Timestamp int64
	}
	for i, message := range states.await(2)[:2] {
		must(0, json.Unmarshal([]byte(strings.TrimPrefix(message, "spBv1.0/STATE/scada ")), &said[i]))(t)
	}
	if !said[0].Online || said[1].Online || said[0].Timestamp != said[1].Timestamp || said[0].Timestamp == 0 {
		t.Errorf("the STATE was %+v", said)
	}
}
