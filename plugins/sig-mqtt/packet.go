package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/value"
)

// Paho reads and writes the rare packets. Messages and their acknowledgements are done here: Paho
// allocates for each, and keeps only the last of a message's subscription identifiers.

const (
	readBuffer = 64 << 10
	// headSize holds the longest topic and as many bytes of properties.
	headSize = 128 << 10
	// maxWholePacket is the largest that may hold a value. Of a larger one only the head is kept.
	maxWholePacket = value.MaxWireSize + headSize
)

// The flags of a PUBLISH.
const (
	flagRetain    = 1 << 0
	qosShift      = 1
	flagDuplicate = 1 << 3
)

// firstFailure is the lowest reason code that is a refusal.
const firstFailure = 0x80

var errMalformed = errors.New("the broker sent a malformed packet")

// packet is good until the next is read.
type packet struct {
	kind, flags byte
	body        []byte
	cut         int // the bytes after body that were skipped
}

type packetReader struct {
	from *bufio.Reader
	used int // the buffered bytes of the last packet
}

func newPacketReader(from io.Reader) *packetReader {
	return &packetReader{from: bufio.NewReaderSize(from, readBuffer)}
}

// drained reports whether the next packet must be waited for.
func (r *packetReader) drained() bool { return r.from.Buffered() == r.used }

func (r *packetReader) next() (packet, error) {
	_, _ = r.from.Discard(r.used) // They are buffered.
	r.used = 0
	first, err := r.from.ReadByte()
	if err != nil {
		return packet{}, err
	}
	length, err := r.readLength()
	if err != nil {
		return packet{}, err
	}
	p := packet{kind: first >> 4, flags: first & 0x0f}
	if length <= readBuffer {
		p.body, err = r.from.Peek(length)
		r.used = len(p.body)
		return p, err
	}
	if length > maxWholePacket {
		p.cut = length - headSize
	}
	p.body = make([]byte, length-p.cut)
	_, err = io.ReadFull(r.from, p.body)
	if err == nil {
		_, err = r.from.Discard(p.cut)
	}
	return p, err
}

func (r *packetReader) readLength() (length int, err error) {
	for shift := 0; shift < 28; shift += 7 {
		b, err := r.from.ReadByte()
		if err != nil {
			return 0, err
		}
		length |= int(b&0x7f) << shift
		if b < 0x80 {
			return length, nil
		}
	}
	return 0, errMalformed
}

func pack(p packets.Packet) []byte {
	var packed bytes.Buffer
	_, _ = p.WriteTo(&packed) // It fails only past 256 MiB.
	return packed.Bytes()
}

func pack311(p packets311.ControlPacket) []byte {
	var packed bytes.Buffer
	_ = p.Write(&packed) // As above.
	return packed.Bytes()
}

// cursor reads the fields of a packet. Past the end it gives zeros, and is marked as short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint16() uint16 {
	b := c.take(2)
	if b == nil {
		return 0
	}
	return binary.BigEndian.Uint16(b)
}

func (c *cursor) text() []byte { return c.take(int(c.uint16())) }

func (c *cursor) varint() int {
	number, n := binary.Uvarint(c.rest)
	if n < 1 || n > 4 {
		c.rest, c.short = nil, true
		return 0
	}
	c.rest = c.rest[n:]
	return int(number)
}

// incoming is a PUBLISH from the broker.
type incoming struct {
	broker.Message
	qos       byte
	duplicate bool
	packetID  uint16
	// subscriptions are the identifiers of those that this copy of the message is for.
	subscriptions []int
	// earlier are those that copies of it have come for before.
	earlier []int
}

// clone returns a copy that has memory of its own.
func (m *incoming) clone() incoming {
	own, both := *m, slices.Concat(m.Topic, m.Payload)
	own.Topic, own.Payload = both[:len(m.Topic)], both[len(m.Topic):]
	own.subscriptions, own.earlier = slices.Clone(m.subscriptions), slices.Clone(m.earlier)
	return own
}

// parse points m into p, and reuses the memory of m.subscriptions.
func (m *incoming) parse(p packet, v version) error {
	c := cursor{rest: p.body}
	m.qos, m.duplicate, m.Retained = p.flags>>qosShift&3, p.flags&flagDuplicate != 0, p.flags&flagRetain != 0
	m.Topic = c.text()
	m.packetID = 0
	if m.qos > 0 {
		m.packetID = c.uint16()
	}
	var properties cursor
	if v == mqtt5 {
		properties.rest = c.take(c.varint())
	}
	m.Payload, m.Cut = c.rest, p.cut

	m.subscriptions = m.subscriptions[:0]
	for len(properties.rest) > 0 {
		switch properties.take(1)[0] {
		case packets.PropSubscriptionIdentifier:
			m.subscriptions = append(m.subscriptions, properties.varint())
		case packets.PropPayloadFormat:
			properties.take(1)
		case packets.PropMessageExpiry:
			properties.take(4)
		case packets.PropContentType, packets.PropResponseTopic, packets.PropCorrelationData:
			properties.text()
		case packets.PropUser:
			properties.text()
			properties.text()
		default: // Also a topic alias, which we do not allow.
			return errMalformed
		}
	}
	if c.short || properties.short || m.qos > 2 {
		return errMalformed
	}
	return nil
}

// parseAck reads a PUBACK, PUBREC, PUBREL or PUBCOMP, or the SUBACK or UNSUBACK for one filter.
func parseAck(p packet) (packetID uint16, code byte, err error) {
	c := cursor{rest: p.body}
	packetID = c.uint16()
	if c.short {
		return 0, 0, errMalformed
	}
	switch {
	case len(c.rest) == 0:
	case p.kind == packets.SUBACK || p.kind == packets.UNSUBACK:
		code = c.rest[len(c.rest)-1] // It follows the properties.
	default:
		code = c.rest[0]
	}
	return packetID, code, nil
}

// appendAck appends a PUBACK, PUBREC, PUBREL or PUBCOMP of success.
func appendAck(dst []byte, kind byte, packetID uint16) []byte {
	first := kind << 4
	if kind == packets.PUBREL {
		first |= 0b0010
	}
	return binary.BigEndian.AppendUint16(append(dst, first, 2), packetID)
}

// publishOverhead is the most that a PUBLISH without properties takes beyond its topic and payload.
const publishOverhead = 10

func appendPublish(dst []byte, m *outgoing, v version) []byte {
	first := packets.PUBLISH<<4 | m.qos<<qosShift
	if m.retain {
		first |= flagRetain
	}
	if m.resent {
		first |= flagDuplicate
	}
	length := 2 + len(m.Address) + len(m.Body)
	if v == mqtt5 {
		length++
	}
	if m.qos > 0 {
		length += 2
	}
	dst = binary.AppendUvarint(append(dst, first), uint64(length))
	dst = append(binary.BigEndian.AppendUint16(dst, uint16(len(m.Address))), m.Address...)
	if m.qos > 0 {
		dst = binary.BigEndian.AppendUint16(dst, m.packetID)
	}
	if v == mqtt5 {
		dst = append(dst, 0) // It has no properties.
	}
	return append(dst, m.Body...)
}
