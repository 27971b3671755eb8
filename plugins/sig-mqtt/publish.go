package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
)

// publishOverhead is the most that a PUBLISH without properties takes beyond its topic and payload.
const publishOverhead = 10

// publisher works with Paho's session, not its Publish, which either waits for each answer in turn
// or never tells it.
func (c *client) publisher(p capsule.Properties) broker.Publish {
	topic, qos, retain := p.String("topic"), byte(p.Int("qos")), p.Bool("retain")
	return func(ctx context.Context, payloads [][]byte) []error {
		conn := c.current.Load()
		if conn == nil {
			return nil
		}
		var round []*packets.Publish
		for _, payload := range payloads {
			packet := &packets.Publish{Topic: topic, QoS: qos, Retain: retain, Payload: payload, Properties: &packets.Properties{}}
			if err := conn.check(packet); err != nil && len(round) == 0 {
				return []error{err}
			} else if err != nil {
				break
			}
			round = append(round, packet)
		}
		if qos == 0 {
			return conn.publishOnce(round)
		}
		return c.publishConfirmed(ctx, conn, round)
	}
}

// check refuses what the broker would answer by closing the connection.
func (conn *connection) check(packet *packets.Publish) error {
	can := &conn.abilities
	switch size := len(packet.Topic) + len(packet.Payload) + publishOverhead; {
	case can.MaximumQoS != nil && packet.QoS > *can.MaximumQoS:
		return fmt.Errorf("the broker's highest QoS is %d", *can.MaximumQoS)
	case packet.Retain && !can.RetainAvailable:
		return errors.New("the broker does not retain messages")
	case can.MaximumPacketSize != nil && size > int(*can.MaximumPacketSize):
		return fmt.Errorf("%d bytes are over the broker's limit of %d", size, *can.MaximumPacketSize)
	}
	return nil
}

// write sends the packets in one write.
func (conn *connection) write(round ...*packets.Publish) error {
	var encoded bytes.Buffer
	for _, packet := range round {
		if _, err := packet.WriteTo(&encoded); err != nil {
			return err
		}
	}
	conn.socket.Lock()
	defer conn.socket.Unlock()
	_, err := conn.socket.Write(encoded.Bytes())
	return err
}

func (conn *connection) publishOnce(round []*packets.Publish) []error {
	outcomes := make([]error, len(round))
	if err := conn.write(round...); err != nil {
		conn.end(err)
		for i := range outcomes {
			outcomes[i] = broker.ErrUnconfirmed
		}
	}
	return outcomes
}

// publishConfirmed waits through a broken connection: the session repeats what is unconfirmed, or
// gives it up if the broker has forgotten the session.
func (c *client) publishConfirmed(ctx context.Context, conn *connection, round []*packets.Publish) (outcomes []error) {
	var answers []<-chan packets.ControlPacket
	for _, packet := range round {
		answer, err := c.session.AddToSession(ctx, packet) // It waits for the broker's quota.
		if err != nil {
			break
		}
		answers = append(answers, answer)
		if err := conn.write(packet); err != nil {
			conn.end(err)
			if next := c.current.Load(); next != nil && next != conn {
				next.end(err) // It may have begun too early to repeat this packet.
			}
			break
		}
	}
	for _, pending := range answers {
		select {
		case answer := <-pending:
			if answer.Type == 0 {
				return outcomes
			}
			outcomes = append(outcomes, refusal(answer))
		case <-ctx.Done():
			return outcomes
		}
	}
	return outcomes
}

func refusal(answer packets.ControlPacket) error {
	const firstFailure = 0x80
	var code byte
	switch content := answer.Content.(type) {
	case *packets.Puback:
		code = content.ReasonCode
	case *packets.Pubrec:
		code = content.ReasonCode
	}
	if code < firstFailure {
		return nil
	}
	return fmt.Errorf("the broker refused the message with code %#x: %s", code, (&packets.Puback{ReasonCode: code}).Reason())
}
