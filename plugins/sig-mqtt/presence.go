package main

import (
	"context"
	"errors"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/sink"
)

// presence has the broker keep online or offline at a topic. It has a connection of its own, since the
// broker can tell that we are gone only on one that never carries a large message.
type presence struct {
	client *client
	topic  string
	warned bool // since its last connection
}

func (p *presence) greeting() greeting {
	return greeting{clientID: p.client.ids.ofService(":status"), will: broker.Message{Topic: []byte(p.topic), Payload: []byte("offline")}}
}

func (p *presence) serve(ctx context.Context, conn *connection) (provoked bool, cause error) {
	p.warned = false
	conn.retain(p.topic, []byte("online"))
	return false, conn.run(ctx, p)
}

func (p *presence) handle(_ *connection, answer packet) error {
	_, code, err := parseAck(answer)
	if err == nil && code >= firstFailure {
		p.client.log.Warn("cannot publish to mqtt.status_topic", "error", outcomeOf(answer.kind, code))
	}
	return err
}

func (*presence) idle() {}

// farewell is needed since the broker drops the will of a client that takes its leave.
func (p *presence) farewell(conn *connection) { conn.retain(p.topic, []byte("offline")) }

// down leaves it to the link to tell of a broker that is away.
func (p *presence) down(cause error) {
	if !p.warned && !errors.Is(cause, errClosed) && p.client.link.IsUp() {
		p.warned = true
		p.client.log.Warn("no connection for mqtt.status_topic; retrying", "error", cause)
	}
}

// retain publishes at QoS 1, on a connection that has no session and leaves the answer to its handler.
func (c *connection) retain(topic string, payload []byte) {
	m := &outgoing{Item: sink.Item{Address: topic, Body: payload}, qos: min(1, c.maxQoS), retain: true, packetID: 1}
	c.send(appendPublish(nil, m, c.version))
}
