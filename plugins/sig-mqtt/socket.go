package main

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
)

// Our subscription identifiers all take four bytes, so that severalIDs fits in the place of any.
const (
	firstID    = 1 << 21
	severalIDs = 1<<28 - 1
)

// readBuffer holds the longest topic, and the properties after it.
const readBuffer = 128 << 10

const qosBits = 0b110

// socket is the connection under Paho. It buffers reads, which Paho makes a byte at a time.
//
// Where filters overlap, a broker may send one message with the identifiers of all. Paho keeps only
// the last of them, so socket turns that one into severalIDs.
type socket struct {
	net.Conn
	sync.Mutex // Paho holds it while it writes a packet.
	reader     *bufio.Reader
	left       int          // of the current packet
	flood      broker.Flood // of QoS 0 messages in a row
}

func newSocket(conn net.Conn) *socket {
	return &socket{Conn: conn, reader: bufio.NewReaderSize(conn, readBuffer)}
}

func (s *socket) Read(p []byte) (int, error) {
	if s.left == 0 {
		if s.reader.Buffered() == 0 {
			s.flood.Gather()
		}
		if err := s.beginPacket(); err != nil {
			return 0, err
		}
	}
	n, err := s.reader.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

func (s *socket) beginPacket() error {
	const longestHeader = 5
	for size := 2; ; size++ {
		header, err := s.reader.Peek(size)
		if err != nil {
			return err
		}
		length, n := binary.Uvarint(header[1:])
		if n == 0 && size < longestHeader {
			continue
		}
		s.left = size + int(length)
		packet, err := s.reader.Peek(min(s.left, readBuffer))
		if err == nil {
			s.inspect(packet[0], packet[size:])
		}
		return err
	}
}

func (s *socket) inspect(first byte, body []byte) {
	isPublish := first>>4 == packets.PUBLISH
	if isPublish {
		markSeveralIDs(publishProperties(first, body))
	}
	if s.flood.Count++; !isPublish || first&qosBits != 0 {
		s.flood.Count = 0 // The broker, or a publisher, waits for what follows from this packet.
	}
}

// The functions below leave it to Paho to refuse what is malformed.

func skip(b []byte, n int) []byte { return b[min(n, len(b)):] }

func skipText(b []byte) []byte {
	if len(b) < 2 {
		return nil
	}
	return skip(b, 2+int(binary.BigEndian.Uint16(b)))
}

func publishProperties(first byte, body []byte) []byte {
	const packetIDSize = 2
	if body = skipText(body); first&qosBits != 0 {
		body = skip(body, packetIDSize)
	}
	length, n := binary.Uvarint(body)
	body = skip(body, max(n, 0))
	return body[:min(length, uint64(len(body)))]
}

func markSeveralIDs(properties []byte) {
	for seen := false; len(properties) > 0; {
		switch body := properties[1:]; properties[0] {
		case packets.PropSubscriptionIdentifier:
			_, n := binary.Uvarint(body)
			if seen && n == 4 {
				binary.PutUvarint(body, severalIDs)
			}
			properties, seen = skip(body, max(n, 0)), true
		case packets.PropPayloadFormat:
			properties = skip(body, 1)
		case packets.PropTopicAlias:
			properties = skip(body, 2)
		case packets.PropMessageExpiry:
			properties = skip(body, 4)
		case packets.PropUser:
			properties = skipText(skipText(body))
		default: // The content type, the response topic or the correlation data.
			properties = skipText(body)
		}
	}
}
