package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
)

const mqttTopic = "readings"

// mosquitto is the broker, fed at QoS 0. The address that it returns is its own.
type mosquitto struct{ sighost }

func (mosquitto) start(s *stage, w workload) (source, string, error) {
	// With the default queue of 1,000, a pause of a few milliseconds would cost any subscriber messages.
	address, err := startMosquitto(s, "set_tcp_nodelay true\nmax_queued_messages 100000\n")
	if err != nil {
		return nil, "", err
	}
	publisher := s.play("mqtt", w, address)
	address, err = publisher.address()
	return publisher, address, err
}

// startMosquitto runs the broker, with further lines for its configuration.
func startMosquitto(s *stage, lines string) (address string, err error) {
	program, err := findTool("mosquitto")
	if err != nil {
		return "", err
	}
	// It takes port 0 to mean a Unix socket.
	free, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", err
	}
	free.Close()
	config := fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous true\nlog_type error\nlog_type information\nlog_type subscribe\n", free.Addr().(*net.TCPAddr).Port)
	if err := s.write(map[string]string{"mosquitto.conf": config + lines}); err != nil {
		return "", err
	}
	_, err = s.spawn(program, "-c", s.path("mosquitto.conf")).await(`version \S+ running`, patience)
	return free.Addr().String(), err
}

// awaitSubscriber reads the log of the broker, which is the stage's first process.
func awaitSubscriber(s *stage) error {
	_, err := s.counted[0].await(" [01] "+mqttTopic+"$", patience)
	return err
}

func mqttFlags(broker string) []string {
	return []string{"--module", "mqtt", "--set", "mqtt.url=mqtt://" + broker}
}

// startSubscriber runs a host whose flow begins with an mqtt_in.
func startSubscriber(s *stage, w workload, flags ...string) (string, error) {
	if err := s.write(oneFileService(flowSteps(w)...)); err != nil {
		return "", err
	}
	address, err := startSighost(s, "project", append(flags, mqttFlags(w.Upstream)...)...)
	if err != nil {
		return "", err
	}
	return address, awaitSubscriber(s)
}

// subscribeSighost also connects the viewers.
func subscribeSighost(s *stage, w workload, flags ...string) (string, error) {
	address, err := startSubscriber(s, w, flags...)
	if err != nil {
		return "", err
	}
	return address, connectViewers(s, sighost{}, w, address, s.tally)
}

// throughSighost puts a host with the workload's flow between the broker and the viewers.
func throughSighost(w workload, flags ...string) workload {
	w.watch = func(s *stage, broker string, _ *tally) error {
		w.Upstream = broker
		_, err := subscribeSighost(s, w, flags...)
		return err
	}
	return w
}

// playMQTTPublisher writes many packets at a time. A library writes each by itself, and would be the limit.
func playMQTTPublisher(p part) error {
	conn, err := connectAsPublisher(p.Server)
	if err != nil {
		return err
	}
	defer conn.Close()
	announce(p.Server)
	appendJSON := p.Workload.shape().json
	var packets, payload []byte
	return obey(p.Workload.slice(), func(first, count int64) error {
		packets = packets[:0]
		for n := first; n < first+count; n++ {
			payload = appendJSON(payload[:0], n)
			packets = appendPublish(packets, nil, payload)
		}
		_, err := conn.Write(packets)
		return err
	})
}

func connectAsPublisher(address string) (net.Conn, error) {
	// MQTT 3.1.1: a clean session without a name or a keep-alive, and its acceptance.
	const connect, accepted = "\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00", "\x20\x02\x00\x00"
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(conn, connect) // A failure shows in the answer.
	answer := make([]byte, len(accepted))
	_, err = io.ReadFull(conn, answer)
	if err == nil && !bytes.Equal(answer, []byte(accepted)) {
		err = fmt.Errorf("the broker answered % x", answer)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
