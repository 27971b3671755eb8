package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// startBareBroker stands in for an MQTT broker, and hands over its one subscriber's connection. A real
// broker is slower than mqtt_in, and would hide what that costs.
func startBareBroker(s *stage) (address string, subscriber <-chan net.Conn, err error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", nil, err
	}
	s.onClose(func() { listener.Close() })
	subscribers := make(chan net.Conn, 1)
	go func() { // It ends with the listener, and its own goroutines with the client.
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerMQTT(conn, subscribers)
		}
	}()
	return listener.Addr().String(), subscribers, nil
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

// noProperties follows the topic in MQTT 5. In 3.1.1 nothing does, at QoS 0.
var noProperties = []byte{0}

// appendPublish appends a PUBLISH packet at QoS 0.
func appendPublish(dst, afterTopic, payload []byte) []byte {
	dst = binary.AppendUvarint(append(dst, 0x30), uint64(2+len(mqttTopic)+len(afterTopic)+len(payload)))
	dst = append(append(dst, 0, byte(len(mqttTopic))), mqttTopic...)
	return append(append(dst, afterTopic...), payload...)
}

// mqtt_in holds 16 MiB at QoS 0, and discards what is more. So the broker stays at most blocksAhead blocks ahead of the host.
const (
	blockBytes  = 512 << 10
	blocksAhead = 20
)

// packLines makes a message of each line. Each block ends with one that cannot be read.
func packLines(file []byte) (blocks [][]byte) {
	var block []byte
	for line := range bytes.Lines(file) {
		block = appendPublish(block, noProperties, line[:len(line)-1])
		if len(block) >= blockBytes {
			blocks, block = append(blocks, block), nil
		}
	}
	blocks = append(blocks, block)
	for i := range blocks {
		blocks[i] = appendPublish(blocks[i], noProperties, []byte("{"))
	}
	return blocks
}

// publishBlocks returns once the host has handled them all. awaitFailure returns when it has reached the end of the next.
func publishBlocks(conn net.Conn, blocks [][]byte, awaitFailure func() error) (err error) {
	for i := 0; i < len(blocks)+blocksAhead && err == nil; i++ {
		if i >= blocksAhead {
			err = awaitFailure()
		}
		if i < len(blocks) && err == nil {
			_ = conn.SetWriteDeadline(time.Now().Add(patience))
			_, err = conn.Write(blocks[i])
		}
	}
	return err
}
