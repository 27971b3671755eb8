package main

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/centrifugal/centrifuge"
	"github.com/centrifugal/protocol"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// centrifugeNode is the Centrifuge library with its memory broker, in one process with its publisher.
// Clients use its Protobuf protocol, the faster of the two.
type centrifugeNode struct{}

func (centrifugeNode) start(s *stage, w workload) (source, string, error) {
	return s.playServer("centrifuge", w)
}

func playCentrifuge(p part) error {
	node, err := centrifuge.New(centrifuge.Config{})
	if err != nil {
		return err
	}
	// Its docs advise a write delay, and no limit to a frame, for high rates. The delay must outlast
	// a round of writes to gather anything, and would only harm it where latency is measured.
	delay := time.Millisecond + time.Duration(p.Workload.Clients)*20*time.Microsecond
	reply := centrifuge.ConnectReply{MaxMessagesInFrame: -1, WriteDelay: delay, ReplyWithoutQueue: true}
	if p.Workload.Shape == stamps {
		reply.WriteDelay = 0
	}
	node.OnConnecting(func(context.Context, centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		anonymous := reply
		anonymous.Credentials = &centrifuge.Credentials{}
		return anonymous, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnSubscribe(func(_ centrifuge.SubscribeEvent, answer centrifuge.SubscribeCallback) {
			answer(centrifuge.SubscribeReply{}, nil)
		})
	})
	if err := node.Run(); err != nil {
		return err
	}
	if err := serve(centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{UseWriteBufferPool: true})); err != nil {
		return err
	}
	return obeyEach(p.Workload, func(channel string, payload []byte) error {
		_, err := node.Publish(channel, payload)
		return err
	})
}

func (centrifugeNode) greet(workload) greeting {
	commands := []*protocol.Command{{Connect: &protocol.ConnectRequest{}}, {Subscribe: &protocol.SubscribeRequest{Channel: topic}}}
	g := greeting{path: "/", subprotocol: "centrifuge-protobuf", opcode: wsio.OpBinary, confirmations: len(commands)}
	for i, command := range commands {
		command.Id = uint32(i + 1)
		message, _ := protocol.NewProtobufCommandEncoder().Encode(command) // These always fit.
		g.messages = append(g.messages, string(message))
	}
	return g
}

// parse reads replies, each behind its size. An empty one is a ping.
func (centrifugeNode) parse(v *viewer, data []byte, _ bool) (used int) {
	const pushField, errorField = 4<<3 | 2, 2<<3 | 2
	for {
		size, prefix := binary.Uvarint(data[used:])
		end := used + prefix + int(size)
		if prefix <= 0 || end > len(data) {
			return used
		}
		switch reply := data[used+prefix : end]; {
		case size == 0:
			v.send(wsio.OpBinary, "\x00")
		case reply[0] == pushField:
			v.deliver(reply)
		case size > 2 && reply[2] != errorField: // The first two bytes are the command's id.
			v.confirmed++
		default:
			v.refused(reply)
		}
		used = end
	}
}
