package brokers_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

const farmBlueprint = `
capsules:
  uplink: {type: mqtt_in, topic: "v3/${params.farm}/devices/+/up"}
  soil:
    type: transform
    from: uplink
    expression:
      key: input.end_device_ids.device_id
      celsius: unpack(from_base64(input.uplink_message.frm_payload), 0, 'i16be') / 10.0
      moisture: unpack(from_base64(input.uplink_message.frm_payload), 2, 'u16be') / 10.0
  dry: {type: alarm, from: soil, key: input.key, raise: "input.celsius < 0 && input.moisture < tables.probes[input.key].dry_below"}
  frames: {type: accumulate, from: soil, initial: 0, update: state + 1}
`

const farmOffice = `
alarms: {type: import, terminal: "*/dry/*"}
rises: {type: accumulate, from: alarms, initial: 0, update: "state + if(input.state, 1, 0)"}`

// only311 has a Mosquitto refuse MQTT 5, as a network server's broker does.
func only311() *shim {
	return &shim{toBroker: func(p *pipe, f *frame) bool {
		refused := f.kind() == packets.CONNECT && f.bytes[connectVersionAt] == 5
		if refused {
			_, _ = p.client.Write([]byte{packets.CONNACK << 4, 2, 0, packets311.ErrRefusedBadProtocolVersion})
		}
		return !refused
	}}
}

// networkServer returns what publishes uplinks at QoS 1, in MQTT 3.1.1. It does not wait for the broker.
func networkServer(b *broker) func(farm, probe string, frame []byte) {
	conn := must(net.Dial("tcp", b.address))(b.t)
	b.t.Cleanup(func() { _ = conn.Close() })
	hello := packets311.NewControlPacket(packets311.Connect).(*packets311.ConnectPacket)
	hello.ProtocolName, hello.ProtocolVersion, hello.ClientIdentifier, hello.CleanSession = "MQTT", 4, "network", true
	must(0, hello.Write(conn))(b.t)
	must(packets311.ReadPacket(conn))(b.t)
	m := packets311.NewControlPacket(packets311.Publish).(*packets311.PublishPacket)
	return func(farm, probe string, frame []byte) {
		m.Qos, m.MessageID, m.TopicName = 1, m.MessageID%1000+1, "v3/"+farm+"/devices/"+probe+"/up"
		m.Payload = fmt.Appendf(nil, `{"end_device_ids":{"device_id":%q},"uplink_message":{"f_port":2,"frm_payload":%q}}`, probe, base64.StdEncoding.EncodeToString(frame))
		must(0, m.Write(conn))(b.t)
	}
}

func watchFarmsThroughKills(t *testing.T, b *broker, rounds int) {
	const farms, probes, framesPerRound = 20, 3, 4
	files := services("office", farmOffice)
	files["blueprints/farm.yaml"] = farmBlueprint
	files["tables/probes.csv"] = "\uFEFFSoil probes 2027;;\r\n;;\r\nProbe;Field;Dry below\r\n" // As a German Excel saves it.
	limits := map[string]int{}                                                                 // in tenths
	for n := range farms * probes {
		files[fmt.Sprintf("services/farm%d.yaml", n/probes)] = fmt.Sprintf("{blueprint: farm, params: {farm: farm%d}}", n/probes)
		probe := fmt.Sprintf("%03d", n)
		limits[probe] = 105 + 3*n
		files["tables/probes.csv"] += fmt.Sprintf("%s;Süd %d;%d,%d\r\n", probe, n, limits[probe]/10, limits[probe]%10)
	}
	h := b.host(files).awaitStatus("; MQTT 3.1.1")
	for farm := range farms {
		moduletest.Eventually(t, "the farm's subscription", func() bool {
			state := must(h.Manage().InstanceState(t.Context(), fmt.Sprint("farm", farm), "uplink", ""))(t).State
			return strings.Contains(string(state), "subscribed")
		})
	}
	count := func(service, instance string) int {
		n, _ := strconv.Atoi(string(must(h.Manage().InstanceState(t.Context(), service, instance, ""))(t).State)) // There is none at first.
		return n
	}

	uplink, random := networkServer(b), rand.New(rand.NewPCG(27, 4))
	dry, rises := map[string]bool{}, 0
	for round := range rounds {
		for i := range farms * probes * framesPerRound {
			n := i % (farms * probes)
			probe := fmt.Sprintf("%03d", n)
			moisture := limits[probe] - random.IntN(2) // Just at its limit, or just below.
			if moisture < limits[probe] && !dry[probe] {
				rises++
			}
			dry[probe] = moisture < limits[probe]
			uplink(fmt.Sprint("farm", n/probes), probe, binary.BigEndian.AppendUint16([]byte{0xff, 0xe7}, uint16(moisture)))
		}
		moduletest.Eventually(t, "a part of the frames", func() bool { return count("farm0", "frames") > round*probes*framesPerRound })
		if round%2 == 0 {
			h = h.crash()
		} else {
			h.Kill("mqtt")
			h.WaitForRecovery("mqtt")
		}
	}

	// A frame that is too short is a failure. As each farm's last, it shows that no repeat is still to come.
	var frames []int
	for farm := range farms {
		uplink(fmt.Sprint("farm", farm), "000", []byte{1, 2, 3})
	}
	for farm := range farms {
		h.awaitFailures(fmt.Sprint("farm", farm, "/soil"), 1, "unpack")
		frames = append(frames, count(fmt.Sprint("farm", farm), "frames"))
	}
	if want := rounds * probes * framesPerRound; !slices.Equal(frames, slices.Repeat([]int{want}, farms)) {
		t.Errorf("the farms have counted %v frames, want %d each", frames, want)
	}
	moduletest.Eventually(t, fmt.Sprint(rises, " rises at the office"), func() bool { return count("office", "rises") >= rises })
	if got := count("office", "rises"); got != rises {
		t.Errorf("the office has had %d rises, want %d", got, rises)
	}
}

func TestSoilProbesOfTwentyFarmsCountOnceThroughKills(t *testing.T) {
	t.Parallel()
	watchFarmsThroughKills(t, mqttThrough(t, only311()), 4)
}

func TestSoakSoilProbesOfTwentyFarmsCountOnceThroughKills(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	watchFarmsThroughKills(t, mqttThrough(t, only311()), 40)
}
