package field_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestTheExamplesPassTheirOwnTests(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"pump-station", "filling-line"} {
		if output, err := sighost(t, "-p", rig.Path("examples", example), "--test"); err != nil {
			t.Errorf("%s: %v\n%s", example, err, output)
		}
	}
}

// A check opens no link, so nothing needs to be at these addresses.
var checked = []string{
	"--check", "--module", "modbus", "--module", "opcua",
	"--set", "modbus.devices=plc=tcp://127.0.0.1:1,bus=rtu:///no/such/port", "--set", "modbus.writable=bus",
	"--set", "opcua.servers=line=opc.tcp://127.0.0.1:1",
}

func TestAMistakeIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	const (
		points = "type: modbus_in\n    device: plc\n    points:\n      fine: {coil: 0}\n      "
		nodes  = "type: opcua_in\n    server: line\n    nodes:\n      fine: i=2258\n      "
	)
	// Each mistake is on the last line of its instance.
	mistakes := map[string][2]string{
		"address":  {points + "level: {holding: 400001}", "a manual's 400001 is holding: 0"},
		"end":      {points + "level: {input: 65535, type: int32}", "go past the last address"},
		"type":     {points + "level: {holding: 0, type: flaot32}", "did you mean float32?"},
		"order":    {points + "level: {holding: 0, order: ACBD}", "is not one of the orders"},
		"table":    {points + "level: {holdings: 0}", "did you mean holding?"},
		"tables":   {points + "level: {holding: 0, input: 0}", "exactly one of"},
		"coil":     {points + "level: {coil: 0, scale: 2}", "takes nothing but its address"},
		"string":   {points + "level: {holding: 0, type: string}", "a string needs registers"},
		"key":      {points + "key: {holding: 0}", "another name"},
		"device":   {"type: modbus_in\n    points: {a: {coil: 0}}\n    device: tcp://127.0.0.1:2", "modbus.devices: bus, plc"},
		"unit":     {"type: modbus_in\n    points: {a: {coil: 0}}\n    device: bus\n    unit: [1, 0]", "from 1 to 247"},
		"writable": {"type: modbus_out\n    point: {coil: 0}\n    device: plc", "modbus.writable"},
		"readonly": {"type: modbus_out\n    device: bus\n    point: {input: 0}", "cannot be written"},
		"node":     {nodes + "speed: Line.Speed", "is not a node id"},
		"index":    {nodes + "line.speed: ns=70000;i=1", "out of range"},
		"server":   {"type: opcua_in\n    nodes: {a: i=1}\n    server: lime", "did you mean line?"},
	}
	files := map[string]string{}
	for name, mistake := range mistakes {
		files["services/"+name+".yaml"] = "capsules:\n  it:\n    " + mistake[0]
	}
	output, err := sighost(t, append([]string{"-p", moduletest.WriteProject(t, "", files)}, checked...)...)
	if err == nil {
		t.Fatal("the project was accepted")
	}
	for name, mistake := range mistakes {
		path := "services/" + name + ".yaml"
		_, after, _ := strings.Cut(output, path)
		line, _, _ := strings.Cut(after, "\n")
		rig.WantText(t, line, fmt.Sprintf(":%d:", strings.Count(files[path], "\n")+1), mistake[1])
	}
}

func TestAWrongSettingIsRefused(t *testing.T) {
	t.Parallel()
	project := moduletest.WriteProject(t, "", map[string]string{"notes.txt": "no certificate"})
	for setting, want := range map[string]string{
		"modbus.devices=tcp://127.0.0.1:1":                   "must begin with a name and =",
		"modbus.devices=bus=rtu://dev/ttyUSB0":               "rtu:///dev/PORT",
		"modbus.devices=bus=rtu:///no/port?buad=9600":        "did you mean baud?",
		"modbus.devices=bus=rtu:///no/port,b=rtu:///no/port": "has this port already",
		"modbus.writable=pcl":                                "did you mean plc?",
		"opcua.servers=line=opc.tcp://u:hunter2@127.0.0.1":   "put that in opcua.logins",
		"opcua.security=line=off":                            "encrypt, none, sign",
		"opcua.logins=lime reader hunter2":                   "line 1: must be NAME USER PASSWORD",
		"opcua.trust=" + project + "/notes.txt":              "holds no certificate",
	} {
		output, err := sighost(t, slices.Concat([]string{"-p", project}, checked, []string{"--set", setting})...)
		if err == nil || !strings.Contains(output, want) || strings.Contains(output, "hunter2") {
			t.Errorf("%s gave %v: %s", setting, err, output)
		}
	}
}
