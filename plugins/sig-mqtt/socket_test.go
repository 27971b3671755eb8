package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/plugins/internal/broker"
)

type readOnly struct {
	net.Conn
	from io.Reader
}

func (r readOnly) Read(p []byte) (int, error) { return r.from.Read(p) }

// publishWithIDs is a QoS 1 message on a/b. Paho cannot write several identifiers either.
func publishWithIDs(payload []byte, ids ...int) []byte {
	properties := []byte("\x01\x01" + "\x02\x0b\x0b\x0b\x0b" + "\x03\x00\x01\x0b" + "\x26\x00\x01k\x00\x01\x0b")
	for _, id := range ids {
		properties = binary.AppendUvarint(append(properties, packets.PropSubscriptionIdentifier), uint64(id))
	}
	body := slices.Concat([]byte("\x00\x03a/b\x00\x01"), []byte{byte(len(properties))}, properties, payload)
	return append(binary.AppendUvarint([]byte{0x32}, uint64(len(body))), body...)
}

func TestOneMessageWithSeveralIdentifiersReachesEachFilter(t *testing.T) {
	s := newSubscriptions()
	got := map[string][]int{}
	var ids []int
	for _, filter := range []string{"a/#", "+/b", "other"} {
		s.add(filter, &listener{put: func(m broker.Message) { got[filter] = append(got[filter], len(m.Payload)) }})
		ids = append(ids, s.groups[filter].seats[0].id)
	}
	stream := slices.Concat(
		publishWithIDs(make([]byte, 2*readBuffer), ids[0], ids[1]),
		publishWithIDs(make([]byte, 1), ids[0]),
		publishWithIDs(make([]byte, 2), ids[1], ids[0]))
	conn := newSocket(readOnly{from: iotest.OneByteReader(bytes.NewReader(stream))})
	for range 3 {
		packet, err := packets.ReadPacket(conn)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = s.route(paho.PublishReceived{Packet: paho.PublishFromPacketPublish(packet.Content.(*packets.Publish))})
	}
	if !slices.Equal(got["a/#"], []int{2 * readBuffer, 1, 2}) || !slices.Equal(got["+/b"], []int{2 * readBuffer, 2}) || len(got) != 2 {
		t.Errorf("the filters got payloads of these sizes: %v", got)
	}
}

func FuzzSocket(f *testing.F) {
	f.Add(append(publishWithIDs([]byte("x"), firstID, firstID+1), 0xd0, 0))
	f.Add([]byte("\x30\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		read, _ := io.ReadAll(newSocket(readOnly{from: bytes.NewReader(stream)}))
		for i, b := range read {
			if b != stream[i] && (b|0x80 != 0xff || bytes.Count(stream[:i], []byte{packets.PropSubscriptionIdentifier}) < 2) {
				t.Fatalf("byte %d changed, and is no second identifier", i)
			}
		}
	})
}
