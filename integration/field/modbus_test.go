package field_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// link is the way to a Modbus server: url is sighost's end of it, and far the server's.
type link struct {
	url, far string
	// ports are the files that sighost opens.
	ports []string
}

func overTCP(t *testing.T) link {
	address := rig.FreeAddress(t)
	return link{url: "tcp://" + address + "?timeout=300ms", far: address}
}

func overRTU(t *testing.T) link {
	ends := slices.Collect(startScript(t, "cable.py").answer().Items())
	near, _ := ends[0].AsString()
	far, _ := ends[1].AsString()
	return link{url: "rtu://" + near + "?baud=38400&timeout=300ms", far: far, ports: []string{near}}
}

func overBoth(t *testing.T, test func(*testing.T, link)) {
	t.Parallel()
	rig.Together(t, map[string]func(*testing.T){
		"TCP": func(t *testing.T) { test(t, overTCP(t)) },
		"RTU": func(t *testing.T) { test(t, overRTU(t)) },
	})
}

// run starts a host whose main service has the capsules, and whose device plc is at the link's end.
func (l link) run(t *testing.T, capsules string) *moduletest.Host {
	return moduletest.Start(t, moduletest.Options{
		Files: map[string]string{"services/main.yaml": "capsules:" + capsules}, Modules: []string{"modbus"},
		Args: []string{"--set", "modbus.devices=plc=" + l.url, "--set", "modbus.writable=plc"},
	})
}

// startPumps serves two of the example's three pumps. No two points have the same value.
func startPumps(t *testing.T, l link) *script {
	plc := startScript(t, "modbus_server.py", l.far)
	for unit := 1; unit <= 2; unit++ {
		plc.do("set", unit, "h", 0, "float32", "CDAB", float64(unit)+0.1)
		plc.do("set", unit, "h", 2, "float32", "ABCD", float64(unit)+10.25)
		plc.do("set", unit, "h", 4, "uint32", "DCBA", 3_000_000_000+unit)
		plc.do("set", unit, "h", 20, "uint16", "ABCD", 900+unit)
		plc.do("set", unit, "i", 10, "int16", "ABCD", 120+unit)
		plc.do("set", unit, "c", 3, "bit", "", true)
	}
	plc.do("serve")
	return plc
}

func TestThePumpStation(t *testing.T) {
	overBoth(t, func(t *testing.T, l link) {
		const expire = 2 * time.Second
		plc := startPumps(t, l)
		host := moduletest.Start(t, moduletest.Options{
			Project: rig.Path("examples", "pump-station"),
			Files:   map[string]string{"params.yaml": fmt.Sprintf("{interval: 100ms, dry_for: 300ms, silent_after: 3s, expire: %v}", expire)},
			Args:    sandboxed(t, "modbus", map[string]string{"devices": "plc=" + l.url, "writable": "plc"}, l.ports...),
		})
		all, pumps := host.Watch("station/pumps"), host.Watch("station/pumps")
		failures, connected := host.Watch("station/pumps/error"), host.Watch("station/pumps/connected")
		dry, silent := host.Watch("station/dry"), host.Watch("station/silent")
		written, unwritten := host.Watch("station/setpoint/written"), host.Watch("station/setpoint/error")

		awaitText(t, pumps, `{"flow":12.1,"key":1,"level":1.1,"pressure":11.25,"pumped":3000000001,"running":true,"speed":901}`)
		awaitText(t, pumps, `{"flow":12.2,"key":2,"level":2.1,"pressure":12.25,"pumped":3000000002,"running":true,"speed":902}`)
		awaitText(t, failures, `"key":3`, "no answer within 300ms")

		plc.do("set", 2, "i", 10, "int16", "ABCD", -12)
		awaitText(t, dry, `"key":2`, `"state":true`, `"flow":-1.2`)
		awaitText(t, silent, `"key":3`, `"state":true`)

		host.Inject("station/wanted", parse(t, `{"speed": 70000}`), parse(t, `{"speed": 1450}`))
		awaitText(t, unwritten, "70000 does not fit uint16")
		written.Expect(parse(t, `{"key": 1, "value": 1450}`))
		awaitText(t, pumps, `"speed":1450`)

		plc.kill()
		awaitText(t, connected, "false")
		host.Inject("station/wanted", parse(t, `{"speed": 666}`))
		awaitText(t, unwritten, "666", "expired", "the last try gave")
		plc = startPumps(t, l)
		awaitText(t, connected, "true")
		awaitGap(t, pumps)
		host.Inject("station/wanted", parse(t, `{"speed": 1200}`))
		written.Expect(parse(t, `{"key": 1, "value": 1200}`))
		if got := plc.do("writes", 1).String(); strings.ReplaceAll(got, ",[20,1200]", "") != "[[20,1200]]" {
			t.Errorf("the restarted device was written %s", got)
		}

		possible := []string{
			"1 level 1.1", "1 pressure 11.25", "1 pumped 3000000001", "1 flow 12.1", "1 running true", "1 speed 901", "1 speed 1450", "1 speed 1200", "1 key 1",
			"2 level 2.1", "2 pressure 12.25", "2 pumped 3000000002", "2 flow 12.2", "2 running true", "2 speed 902", "2 flow -1.2", "2 key 2",
		}
		await(t, all, "the last speed", func(e client.Event) bool {
			for name, v := range e.Value.Fields() {
				if seen := fmt.Sprint(fieldOf(e.Value, "key"), " ", name, " ", v); !slices.Contains(possible, seen) {
					t.Errorf("the device never had: %s", seen)
				}
			}
			return fieldOf(e.Value, "speed") == "1200"
		})
	})
}

// The answers for a, b and c have one shape, so that only their order tells them apart.
func TestASpoiltAnswerIsAFailureAndNeverAValue(t *testing.T) {
	overBoth(t, func(t *testing.T, l link) {
		plc := startScript(t, "modbus_server.py", l.far)
		for _, address := range []int{100, 200, 300} {
			plc.do("set", 1, "h", address, "uint16", "ABCD", address)
		}
		plc.do("serve")
		host := l.run(t, `
  in: {type: modbus_in, device: plc, interval: 20ms, points: {a: {holding: 100}, b: {holding: 200}, c: {holding: 300}}}`)
		in, failures := host.Watch("main/in"), host.Watch("main/in/error")
		whole := `{"a":100,"b":200,"c":300,"key":1}`
		awaitText(t, in, whole)

		reasons := map[any]string{0.45: "no answer within 300ms", 0.75: "no answer within 300ms", "short": "short answer", "noise": "malformed answer"}
		if l.ports != nil {
			reasons["flip"] = "its CRC is wrong"
		}
		for fault, reason := range reasons {
			plc.do("spoil", fault)
			failed := awaitText(t, failures, `"key":1`, reason)
			await(t, in, "a whole reading", func(e client.Event) bool {
				for name, v := range e.Value.Fields() {
					if !strings.Contains(whole, fmt.Sprintf("%q:%s", name, v)) {
						t.Fatalf("after the fault %v: %s", fault, e.Value)
					}
				}
				return e.UnixMilli > failed.UnixMilli && e.Value.Len() == 4
			})
		}
	})
}

func TestEachTypeAndOrderIsReadAndWritten(t *testing.T) {
	t.Parallel()
	l := overTCP(t)
	plc := startScript(t, "modbus_server.py", l.far)
	samples := map[string]string{
		"int16": "-12345", "uint16": "54321", "int32": "-123456789", "uint32": "4023456789", "int64": "-1234567890123456789",
		"uint64": "9023456789012345678", "float32": "-1234.56", "float64": "1.2345678901234567",
	}
	points, values := map[string]string{}, map[string]value.Value{"key": value.Int(1)}
	address := 0
	for _, kind := range slices.Sorted(maps.Keys(samples)) {
		for _, order := range []string{"ABCD", "BADC", "CDAB", "DCBA"} {
			name := kind + "_" + order
			points[name], values[name] = fmt.Sprintf("{holding: %d, type: %s, order: %s}", address, kind, order), parse(t, samples[kind])
			plc.do("set", 1, "h", address, kind, order, values[name])
			plc.do("set", 2, "h", address, kind, order, 0)
			address += map[byte]int{'6': 1, '2': 2, '4': 4}[kind[len(kind)-1]]
		}
	}
	points["text"], values["text"] = fmt.Sprintf("{holding: %d, type: string, registers: 4, order: BADC}", address), value.String("Pump 7")
	plc.do("set", 1, "h", address, "string", "BADC", "Pump 7\x00\x00")
	plc.do("set", 2, "h", address, "string", "BADC", "--------")
	points["on"], values["on"] = "{coil: 9}", value.Bool(true)
	plc.do("set", 1, "c", 9, "bit", "", true)
	plc.do("set", 2, "c", 9, "bit", "", false)
	plc.do("serve")

	capsules, listed := "\n  go: {type: relay}", ""
	for name, point := range points {
		capsules += fmt.Sprintf("\n  %s: {type: modbus_out, from: go, device: plc, unit: 2, point: %s, value: input.%[1]s, expire: 1m}", name, point)
		listed += name + ": " + point + ", "
	}
	host := l.run(t, capsules+"\n  in: {type: modbus_in, device: plc, unit: [1, 2], interval: 50ms, points: {"+listed+"}}")
	in := host.Watch("main/in")
	awaitText(t, in, value.Map(values).String())
	for read := range plc.do("reads", 1).Items() {
		if got := read.String(); got != `["c",9,1]` && got != fmt.Sprintf(`["h",0,%d]`, address+4) {
			t.Fatalf("adjacent points did not share a request: %s", got)
		}
	}

	host.Inject("main/go", value.Map(values))
	values["key"] = value.Int(2)
	awaitText(t, in, value.Map(values).String())
}

func TestABadPointCostsNoOther(t *testing.T) {
	overBoth(t, func(t *testing.T, l link) {
		plc := startScript(t, "modbus_server.py", l.far)
		plc.do("set", 1, "h", 0, "uint16", "ABCD", 7)
		plc.do("set", 1, "h", 2, "uint16", "ABCD", 9)
		plc.do("set", 1, "h", 3, "float32", "ABCD", "nan")
		plc.do("set", 1, "d", 5, "bit", "", true)
		plc.do("serve")
		host := l.run(t, `
  in:
    type: modbus_in
    device: plc
    interval: 50ms
    points:
      before: {holding: 0}
      hole: {holding: 1}
      after: {holding: 2}
      broken: {holding: 3, type: float32}
      manual: {holding: 40001}
      door: {discrete: 5}
  out: {type: modbus_out, device: plc, point: {holding: 1}}`)
		in, failures, unwritten := host.Watch("main/in"), host.Watch("main/in/error"), host.Watch("main/out/error")
		awaitText(t, in, `{"after":9,"before":7,"door":true,"key":1}`)
		awaitText(t, failures, `"point":"hole"`, "holding 1 was refused with exception 2 (illegal data address)")
		awaitText(t, failures, `"point":"broken"`, "NaN is not a finite number")
		awaitText(t, failures, `"point":"manual"`, "a manual's 40001 is holding: 0")
		host.Inject("main/out", value.Int(5))
		awaitText(t, unwritten, "holding 1 was refused with exception 2")
	})
}

func TestASetpointExpiresWhileTheHostIsDown(t *testing.T) {
	t.Parallel()
	l := overTCP(t)
	options := moduletest.Options{Modules: []string{"modbus"}, Args: []string{"--set", "modbus.devices=plc=" + l.url, "--set", "modbus.writable=plc"}}
	options.Files = map[string]string{"services/main.yaml": `capsules:
  wanted: {type: relay}
  brief: {type: modbus_out, from: wanted, device: plc, unit: 1, point: {holding: 20}, expire: 2s}
  lasting: {type: modbus_out, from: wanted, device: plc, unit: 2, point: {holding: 20}, expire: 1h}`}
	first := moduletest.Start(t, options)
	first.Inject("main/wanted", value.Int(666))
	stale := time.After(2 * time.Second)
	first.Signal(os.Kill)
	first.Wait()
	plc := startPumps(t, l)
	<-stale

	options.Args = append(options.Args, "-p", first.Project)
	second := moduletest.Start(t, options)
	second.Inject("main/wanted", value.Int(7))
	moduletest.Eventually(t, "the writes", func() bool {
		return plc.do("writes", 2).String() == "[[20,666],[20,7]]" && plc.do("writes", 1).Len() > 0
	})
	if got := plc.do("writes", 1).String(); got != "[[20,7]]" {
		t.Errorf("the device was written %s", got)
	}
}
