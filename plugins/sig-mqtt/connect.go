package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/url"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	connectTimeout = 10 * time.Second
	// keepAlive is long because some brokers count only whole packets as a sign of life, and a large
	// one takes minutes on a slow link. We ping far more often.
	keepAlive = 10 * time.Minute
	// maxUnacknowledged is how many messages the broker may send ahead. They add to its own queue, but
	// Mosquitto drops packets once 1,000 wait for one socket.
	maxUnacknowledged = 900
	// maxPacket is the largest that the broker may send. It is above what can be a value, so that a
	// payload which is somewhat too large is reported, where the broker would drop it in silence.
	maxPacket = 16 << 20
)

// greeting is what differs between our CONNECTs.
type greeting struct {
	clientID   string
	cleanStart bool
	// expiry is how long the broker keeps the session without a connection.
	expiry  time.Duration
	onStall func(stalled bool)
}

// abilities are what the broker has said of itself.
type abilities struct {
	maxQoS                                  byte
	maxPacket, maxInFlight                  int
	retains, identifiers, wildcards, shares bool
	pingInterval                            time.Duration
}

func abilitiesOf(p *packets.Properties) abilities {
	a := abilities{
		maxQoS:      valueOr(p.MaximumQOS, 2),
		maxPacket:   int(min(valueOr(p.MaximumPacketSize, math.MaxInt32), math.MaxInt32)),
		maxInFlight: int(max(valueOr(p.ReceiveMaximum, math.MaxUint16), 1)),
		retains:     valueOr(p.RetainAvailable, 1) == 1,
		identifiers: valueOr(p.SubIDAvailable, 1) == 1,
		wildcards:   valueOr(p.WildcardSubAvailable, 1) == 1,
		shares:      valueOr(p.SharedSubAvailable, 1) == 1,
	}
	a.pingInterval = broker.PingInterval
	if seconds := valueOr(p.ServerKeepAlive, 0); seconds > 0 {
		a.pingInterval = min(a.pingInterval, time.Duration(seconds)*time.Second/2)
	}
	return a
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func connect(ctx context.Context, settings *broker.Settings, address *url.URL, g greeting) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if g.onStall == nil {
		g.onStall = func(bool) {}
	}
	socket, err := broker.Dial(ctx, address.Host, g.onStall)
	if err != nil {
		return nil, err
	}
	c := &connection{address: address.String(), began: time.Now(), socket: socket, stream: socket, ready: wake.New()}
	if settings.TLS != nil {
		config := settings.TLS.Clone()
		config.ServerName = address.Hostname()
		c.stream = tls.Client(socket, config)
	}
	c.reader = newPacketReader(c.stream)

	spare := context.AfterFunc(ctx, c.close)
	err = c.greet(settings, g)
	inTime := spare()
	if !inTime {
		return nil, fmt.Errorf("no MQTT 5 greeting within %v", connectTimeout)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) greet(settings *broker.Settings, g greeting) error {
	_, err := c.stream.Write(pack(&packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5,
		ClientID: g.clientID, CleanStart: g.cleanStart, KeepAlive: uint16(keepAlive / time.Second),
		Username: settings.Username, UsernameFlag: settings.Username != "",
		Password: []byte(settings.Password), PasswordFlag: settings.Password != "",
		Properties: &packets.Properties{
			SessionExpiryInterval: new(uint32(g.expiry / time.Second)),
			ReceiveMaximum:        new(uint16(maxUnacknowledged)),
			MaximumPacketSize:     new(uint32(maxPacket)),
		},
	}))
	if err != nil {
		return err
	}
	answer, err := c.readConnack()
	if err != nil {
		return fmt.Errorf("no MQTT 5 greeting: %w", err)
	}
	if answer.ReasonCode != packets.ConnackSuccess {
		return errors.New("the broker refused: " + answer.Reason())
	}
	c.resumed, c.abilities = answer.SessionPresent, abilitiesOf(answer.Properties)
	return nil
}

func (c *connection) readConnack() (*packets.Connack, error) {
	p, err := c.reader.next()
	if err != nil {
		return nil, err
	}
	const oldConnackSize = 2
	if p.kind == packets.CONNACK && len(p.body) == oldConnackSize {
		return nil, errors.New("the broker speaks only an older version")
	}
	return unpack[*packets.Connack](p)
}
