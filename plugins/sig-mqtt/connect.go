package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	connectTimeout = 10 * time.Second
	// keepAlive is long because some brokers count only whole packets as a sign of life, and a large
	// one takes minutes on a slow link. We ping far more often.
	keepAlive = 10 * time.Minute
	// willKeepAlive is for a connection with a will, which the broker publishes after 1.5 times that silence.
	willKeepAlive = 20 * time.Second
	// maxUnacknowledged is how many messages the broker may send ahead. They add to its own queue, but
	// Mosquitto drops packets once 1,000 wait for one socket.
	maxUnacknowledged = 900
	// maxPacket is the largest that the broker may send. It is above what can be a value, so that a
	// payload which is somewhat too large is reported, where the broker would drop it in silence.
	maxPacket = 16 << 20
)

// version is a protocol level, as CONNECT has it.
type version byte

const (
	mqtt311 version = 4
	mqtt5   version = 5
)

var errVersion = errors.New("the broker does not speak this version of MQTT; see mqtt.version")

// greeting is what differs between our CONNECTs.
type greeting struct {
	clientID string
	// keep resumes the session, and has the broker keep it. Otherwise it begins and ends with the connection.
	keep bool
	// will, if it has a topic, is retained at QoS 1 when the connection breaks.
	will    broker.Message
	onStall func(stalled bool)
}

// abilities are what the broker has said of itself.
type abilities struct {
	maxQoS                                  byte
	maxPacket, maxInFlight                  int
	retains, identifiers, wildcards, shares bool
	pingInterval, expiry                    time.Duration
}

func abilitiesOf(p *packets.Properties) abilities {
	a := abilities{
		maxQoS:      valueOr(p.MaximumQOS, 2),
		maxPacket:   int(min(valueOr(p.MaximumPacketSize, math.MaxInt32), math.MaxInt32)),
		maxInFlight: int(max(valueOr(p.ReceiveMaximum, math.MaxUint16), 1)),
		expiry:      time.Duration(valueOr(p.SessionExpiryInterval, math.MaxUint32)) * time.Second,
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

// checkFilter refuses what the broker would answer by closing the connection.
func (a abilities) checkFilter(filter string) error {
	switch {
	case isShared(filter) && !a.shares:
		return errors.New("it has no shared subscriptions")
	case strings.ContainsAny(filter, "+#") && !a.wildcards:
		return errors.New("it has no wildcards")
	default:
		return nil
	}
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func connect(ctx context.Context, settings *broker.Settings, address *url.URL, v version, g greeting) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if g.onStall == nil {
		g.onStall = func(bool) {}
	}
	socket, err := broker.Dial(ctx, address.Host, g.onStall)
	if err != nil {
		return nil, err
	}
	c := &connection{version: v, address: address.String(), began: time.Now(), socket: socket, stream: socket, ready: wake.New()}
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
		return nil, fmt.Errorf("no MQTT greeting within %v", connectTimeout)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) greet(settings *broker.Settings, g greeting) error {
	_, err := c.stream.Write(packConnect(settings, c.version, g))
	if err != nil {
		return err
	}
	p, err := c.reader.next()
	if err != nil {
		return fmt.Errorf("no MQTT greeting: %w", explainEnd(err))
	}
	if p.kind != packets.CONNACK || len(p.body) < 2 {
		return errMalformed
	}
	c.resumed = p.body[0]&1 != 0
	code, isOld := p.body[1], len(p.body) == 2
	switch {
	case code == packets311.ErrRefusedBadProtocolVersion || code == packets.ConnackUnsupportedProtocolVersion:
		return errVersion
	case code >= firstFailure:
		return errors.New("the broker refused: " + (&packets.Connack{ReasonCode: code}).Reason())
	case isOld && c.version == mqtt5:
		return errVersion
	case code != 0:
		return errors.New("the broker refused: " + packets311.ConnackReturnCodes[code])
	case c.version == mqtt311:
		c.abilities = abilitiesOf(&packets.Properties{SubIDAvailable: new(byte(0))})
		return nil
	}
	answer := &packets.Connack{Properties: &packets.Properties{}}
	err = answer.Unpack(bytes.NewBuffer(p.body))
	if err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	c.abilities = abilitiesOf(answer.Properties)
	return nil
}

func packConnect(settings *broker.Settings, v version, g greeting) []byte {
	hello := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: byte(v),
		ClientID: g.clientID, CleanStart: !g.keep, KeepAlive: uint16(keepAlive / time.Second),
		Username: settings.Username, UsernameFlag: settings.Username != "",
		Password: []byte(settings.Password), PasswordFlag: settings.Password != "",
		Properties: &packets.Properties{ReceiveMaximum: new(uint16(maxUnacknowledged)), MaximumPacketSize: new(uint32(maxPacket))},
	}
	if g.keep {
		hello.Properties.SessionExpiryInterval = new(uint32(sessionExpiry / time.Second))
	}
	if len(g.will.Topic) > 0 {
		hello.KeepAlive = uint16(willKeepAlive / time.Second)
		hello.WillFlag, hello.WillRetain, hello.WillQOS, hello.WillProperties = true, true, 1, &packets.Properties{}
		hello.WillTopic, hello.WillMessage = string(g.will.Topic), g.will.Payload
	}
	if v == mqtt5 {
		return pack(hello)
	}
	return pack311(&packets311.ConnectPacket{
		FixedHeader:  packets311.FixedHeader{MessageType: packets311.Connect},
		ProtocolName: hello.ProtocolName, ProtocolVersion: hello.ProtocolVersion,
		ClientIdentifier: hello.ClientID, CleanSession: hello.CleanStart, Keepalive: hello.KeepAlive,
		Username: hello.Username, UsernameFlag: hello.UsernameFlag || hello.PasswordFlag, // It has no password without a name.
		Password: hello.Password, PasswordFlag: hello.PasswordFlag,
		WillFlag: hello.WillFlag, WillRetain: hello.WillRetain, WillQos: hello.WillQOS, WillTopic: hello.WillTopic, WillMessage: hello.WillMessage,
	})
}
