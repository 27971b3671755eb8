package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	unacknowledged = "MQTT at QoS 0 to a client"
	acknowledged   = "MQTT at QoS 1 into a total, Mosquitto's default limits"
	roomy          = "MQTT at QoS 1 into a total, 900 in flight"
	over311        = ours + ", 3.1.1"
	// totalFlow keeps the last signal as state, so that each acknowledgement waits for a sync.
	totalFlow = "total"
	// queuedAhead keeps the publisher within the 1,000 messages that Mosquitto queues by default.
	queuedAhead = 950
)

func mqttCases() []benchCase {
	plain, total := single(ints, "", nil), single(ints, totalFlow, nil)
	older := []string{"--set", "mqtt.version=3.1.1"}
	wide := queueingMosquitto{limits: "max_inflight_messages 900\n"}
	return append(besideRelease(acknowledged, flood(queueingMosquitto{}, throughSighost(total)).only(signalRate)),
		other(roomy, ours, flood(wide, throughSighost(total)).only(signalRate)),
		other(roomy, over311, flood(wide, throughSighost(total, older...)).only(signalRate)),
		other(unacknowledged, ours, peak(mosquitto{}, throughSighost(plain)).only(signalRate)),
		other(unacknowledged, over311, peak(mosquitto{}, throughSighost(plain, older...)).only(signalRate)))
}

func mqttTargets() []target {
	rate := func(text, name string) target {
		return ratio("MQTT 3.1.1, "+text+": 0.9× the rate", key{otherSection, name, over311}, signalRate, atLeast(0.9), ownCase(name, "that of MQTT 5"))
	}
	return []target{rate("QoS 0", unacknowledged), rate("QoS 1 with 900 in flight", roomy)}
}

// queueingMosquitto is the broker, fed at QoS 1 as fast as its queue lets messages out.
type queueingMosquitto struct {
	sighost
	limits string
}

func (m queueingMosquitto) start(s *stage, w workload) (source, string, error) {
	address, err := startMosquitto(s, m.limits)
	if err != nil {
		return nil, "", err
	}
	conn, err := connectAsPublisher(address)
	if err != nil {
		return nil, "", err
	}
	go func() { // The broker's end, with the stage's, ends it.
		defer conn.Close()
		_, _ = io.Copy(io.Discard, conn)
	}()
	return &pacer{slice: queuedAhead / 10, send: publishAtQoS1(s, w, conn)}, address, nil
}

func publishAtQoS1(s *stage, w workload, conn net.Conn) sender {
	const publish = 0x32
	var packets, body []byte
	return func(first, count int64) error {
		// What has reached the viewer may not be acknowledged yet, but it is in flight and no longer queued.
		for deadline := time.Now().Add(patience); first+count-s.tally.delivered.Load() > queuedAhead; time.Sleep(100 * time.Microsecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("%w: messages were lost", errOverload)
			}
		}
		packets = packets[:0]
		for n := first; n < first+count; n++ {
			body = append(append(body[:0], 0, byte(len(mqttTopic))), mqttTopic...)
			body = w.shape().json(binary.BigEndian.AppendUint16(body, uint16(n%0xffff+1)), n)
			packets = append(binary.AppendUvarint(append(packets, publish), uint64(len(body))), body...)
		}
		_, err := conn.Write(packets)
		return err
	}
}
