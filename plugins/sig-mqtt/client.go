package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/sighost/sighost/plugins/internal/broker"
)

const (
	connectTimeout   = 10 * time.Second
	keepAliveSeconds = 15
	// sessionSeconds is how long the broker keeps QoS 1 and 2 messages for a connection that broke.
	sessionSeconds = 3600
	// steadyTime is how long a connection must last for the backoff to begin anew.
	steadyTime = 5 * time.Second
)

// client keeps one session with the broker, over one connection after another.
type client struct {
	id            string
	settings      *broker.Settings
	link          *broker.Link
	session       *state.State
	subscriptions *subscriptions
	current       atomic.Pointer[connection] // nil while the broker is away
	resume        bool                       // the broker's session of this id is ours
}

// connection is one accepted connection.
type connection struct {
	*paho.Client
	socket    *socket
	resumed   bool
	abilities paho.ConnackProperties
	ended     chan error
}

func newClient(settings *broker.Settings, link *broker.Link) *client {
	return &client{settings: settings, link: link, session: state.NewInMemory(), subscriptions: newSubscriptions()}
}

// run connects again and again until ctx ends.
func (c *client) run(ctx context.Context) {
	if c.id == "" {
		// Every broker must accept 23 letters and digits. A new id needs no clean start, after which
		// Mosquitto 2.0.11 would not keep the session across its own restart.
		c.id, c.resume = "sighost"+rand.Text()[:16], true
	}
	for attempt, failures := 0, 0; ; attempt, failures = attempt+1, failures+1 {
		address := c.settings.URLs[attempt%len(c.settings.URLs)]
		conn, err := c.connect(ctx, address)
		if err == nil {
			began := time.Now()
			if err = c.serve(ctx, conn, address); time.Since(began) > steadyTime {
				failures = 0
			}
		}
		if ctx.Err() != nil {
			return
		}
		c.link.Down(fmt.Errorf("%s: %w", address, err))
		select {
		case <-time.After(broker.Backoff(failures)):
		case <-ctx.Done():
		}
	}
}

func (c *client) dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	if c.settings.TLS != nil {
		return (&tls.Dialer{Config: c.settings.TLS}).DialContext(ctx, "tcp", address.Host)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address.Host)
}

func (c *client) connect(ctx context.Context, address *url.URL) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := c.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := &connection{socket: newSocket(raw), ended: make(chan error, 1)}
	conn.Client = paho.NewClient(paho.ClientConfig{
		Conn:              conn.socket,
		Session:           c.session,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){c.subscriptions.route},
		OnClientError:     conn.end,
		OnServerDisconnect: func(d *paho.Disconnect) {
			conn.end(errors.New("the broker disconnected: " + d.Packet().Reason()))
		},
	})
	answer, err := conn.Connect(ctx, &paho.Connect{
		ClientID: c.id, CleanStart: !c.resume, KeepAlive: keepAliveSeconds,
		Username: c.settings.Username, UsernameFlag: c.settings.Username != "",
		Password: []byte(c.settings.Password), PasswordFlag: c.settings.Password != "",
		Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(sessionSeconds)), RequestProblemInfo: true},
	})
	switch {
	case err == nil:
		c.resume, conn.resumed, conn.abilities = true, answer.SessionPresent, *answer.Properties
		return conn, nil
	case answer != nil && answer.ReasonCode != packets.ConnackSuccess:
		return nil, errors.New("the broker refused: " + (&packets.Connack{ReasonCode: answer.ReasonCode}).Reason())
	default:
		return nil, fmt.Errorf("no MQTT 5 greeting: %w", err)
	}
}

func (conn *connection) end(cause error) {
	select {
	case conn.ended <- cause:
	default:
	}
}

// serve keeps the broker's subscriptions up to date, and returns once the connection is over.
func (c *client) serve(ctx context.Context, conn *connection, address *url.URL) (err error) {
	defer context.AfterFunc(ctx, conn.leave)()
	if !conn.resumed {
		c.subscriptions.forgetSession()
	}
	err = c.subscriptions.update(ctx, conn)
	if err == nil {
		c.current.Store(conn)
		c.link.Up(address.String())
	}
	for err == nil {
		select {
		case <-c.subscriptions.changed:
			err = c.subscriptions.update(ctx, conn)
		case err = <-conn.ended:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	c.current.Store(nil)
	if ctx.Err() == nil {
		_ = conn.socket.Close()
	}
	<-conn.Done()
	return err
}

// leave ends the session too, so that the broker keeps no messages for nobody.
func (conn *connection) leave() {
	_ = conn.socket.SetDeadline(time.Now().Add(time.Second))
	_ = conn.Disconnect(&paho.Disconnect{Properties: &paho.DisconnectProperties{SessionExpiryInterval: new(uint32(0))}})
}
