package main

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sighost/sighost/plugins/internal/sink"
)

// publishWithIDs is a QoS 1 message on a/b, with one property of each form.
func publishWithIDs(payload []byte, ids ...int) []byte {
	properties := []byte("\x01\x01" + "\x02\x0b\x0b\x0b\x0b" + "\x03\x00\x01\x0b" + "\x26\x00\x01k\x00\x01\x0b")
	for _, id := range ids {
		properties = binary.AppendUvarint(append(properties, packets.PropSubscriptionIdentifier), uint64(id))
	}
	body := slices.Concat([]byte("\x00\x03a/b\x00\x01"), []byte{byte(len(properties))}, properties, payload)
	return append(binary.AppendUvarint([]byte{0x32}, uint64(len(body))), body...)
}

func TestMessagesOfAnySizeAreReadWithAllTheirIdentifiers(t *testing.T) {
	sizes := []int{0, 2 * readBuffer, 1, 2 * maxWholePacket, 200}
	var stream []byte
	for i, size := range sizes {
		stream = append(stream, publishWithIDs(make([]byte, size), i+1, 1<<27)...)
	}
	reader := newPacketReader(iotest.HalfReader(bytes.NewReader(stream)))
	var m incoming
	for i, size := range sizes {
		p, err := reader.next()
		if err == nil {
			err = m.parse(p, mqtt5)
		}
		if err != nil || string(m.Topic) != "a/b" || len(m.Payload)+m.Cut != size || !slices.Equal(m.subscriptions, []int{i + 1, 1 << 27}) {
			t.Fatalf("message %d has %d+%d bytes and the identifiers %v: %v", i, len(m.Payload), m.Cut, m.subscriptions, err)
		}
		if len(m.Payload) > maxWholePacket {
			t.Errorf("%d bytes were kept", len(m.Payload))
		}
	}
}

// FuzzPackets holds our reading of a PUBLISH against Paho's, and our writing against both.
func FuzzPackets(f *testing.F) {
	f.Add(append(publishWithIDs([]byte("x"), 1, 2), 0xd0, 0))
	f.Add([]byte("\x30\xff\xff\xff\xff\xff"))
	f.Add([]byte("\x90\x04\x00\x01\x00\x87"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		p, err := newPacketReader(bytes.NewReader(stream)).next()
		if err != nil {
			return
		}
		_, _, _ = parseAck(p)
		var ours incoming
		if p.kind != packets.PUBLISH || ours.parse(p, mqtt5) != nil {
			return
		}
		written := appendPublish(nil, &outgoing{
			Item: sink.Item{Address: string(ours.Topic), Body: ours.Payload},
			qos:  ours.qos, retain: ours.Retained, resent: ours.duplicate, packetID: ours.packetID,
		}, mqtt5)
		for _, packed := range [][]byte{written, stream} {
			read, err := packets.ReadPacket(bytes.NewReader(packed))
			if err != nil && bytes.Equal(packed, written) {
				t.Fatal(err)
			}
			if err != nil {
				continue
			}
			theirs := read.Content.(*packets.Publish)
			if theirs.Topic != string(ours.Topic) || !bytes.Equal(theirs.Payload, ours.Payload) || theirs.QoS != ours.qos ||
				theirs.PacketID != ours.packetID || theirs.Retain != ours.Retained || theirs.Duplicate != ours.duplicate {
				t.Fatalf("we read %+v, and Paho %v", ours, theirs)
			}
		}
	})
}

// FuzzPackets311 has Paho read what we write of a PUBLISH that we have read.
func FuzzPackets311(f *testing.F) {
	f.Add([]byte("\x3b\x08\x00\x03a/b\x00\x01x"))
	f.Add([]byte("\x30\x03\x00\x01t"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		p, err := newPacketReader(bytes.NewReader(stream)).next()
		var ours incoming
		if err != nil || p.kind != packets.PUBLISH || ours.parse(p, mqtt311) != nil || checkTopic(string(ours.Topic)) != nil {
			return
		}
		written := appendPublish(nil, &outgoing{
			Item: sink.Item{Address: string(ours.Topic), Body: ours.Payload},
			qos:  ours.qos, retain: ours.Retained, resent: ours.duplicate, packetID: ours.packetID,
		}, mqtt311)
		read, err := packets311.ReadPacket(bytes.NewReader(written))
		if err != nil {
			t.Fatal(err)
		}
		theirs := read.(*packets311.PublishPacket)
		if theirs.TopicName != string(ours.Topic) || !bytes.Equal(theirs.Payload, ours.Payload) || theirs.Qos != ours.qos ||
			theirs.MessageID != ours.packetID || theirs.Retain != ours.Retained || theirs.Dup != ours.duplicate || !bytes.HasSuffix(written, p.body) {
			t.Fatalf("we read %+v, and Paho %v", ours, theirs)
		}
	})
}
