package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// bareBroker stands in for an MQTT broker, and writes messages in bulk to its one subscriber. A real
// broker is slower than mqtt_in, and would hide what that costs.
type bareBroker struct{ sighost }

func (bareBroker) start(s *stage, w workload) (source, string, error) {
	return s.playServer("broker", w)
}

func playBroker(p part) error {
	listener, err := p.listen()
	if err != nil {
		return err
	}
	subscribers := make(chan net.Conn, 1)
	go func() { // These goroutines end with the process.
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerMQTT(conn, subscribers)
		}
	}()
	announce(listener.Addr())
	conn := <-subscribers
	fmt.Println("subscribed: 0", mqttTopic) // As mosquitto logs it.
	return obeyAsPublisher(p.Workload, conn, []byte{0})
}

// answerMQTT speaks just enough MQTT 5 for a client to subscribe at QoS 0, and to stay connected.
func answerMQTT(conn net.Conn, subscribers chan<- net.Conn) {
	const connect, subscribe, ping = 0x10, 0x82, 0xc0
	const accepted, pong = "\x20\x05\x00\x00\x02\x29\x00", "\xd0\x00" // It offers no subscription identifiers.
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for {
		kind, body, err := readMQTT(reader)
		if err != nil {
			return
		}
		switch kind { // A failed write shows at the next read.
		case connect:
			fmt.Fprint(conn, accepted)
		case subscribe:
			fmt.Fprintf(conn, "\x90\x04%s\x00\x00", body[:2])
			subscribers <- conn
		case ping:
			fmt.Fprint(conn, pong)
		}
	}
}

func readMQTT(reader *bufio.Reader) (kind byte, body []byte, err error) {
	kind, err = reader.ReadByte()
	if err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(reader)
	if err != nil {
		return 0, nil, err
	}
	body, err = io.ReadAll(io.LimitReader(reader, int64(size)))
	return kind, body, err
}
