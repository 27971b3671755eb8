package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
)

const (
	// ioTimeout bounds a dial or a write, during which the library holds a lock that capsules need.
	ioTimeout      = 2 * time.Second
	confirmTimeout = 10 * time.Second
	pingInterval   = 5 * time.Second
)

// client is the module's one connection.
type client struct {
	settings           *broker.Settings
	token, credentials string
	link               *broker.Link
	log                hclog.Logger
	conn               *nats.Conn
	closed             atomic.Bool
}

func declareClient(m *module.Module) *client {
	c := &client{settings: broker.DeclareSettings(m, protocol), link: broker.DeclareLink(m), log: m.Log()}
	module.Setting(m, &c.token, "token", "A token to log in with.", module.Secret)
	module.Setting(m, &c.credentials, "credentials", "The text of a .creds file to log in with.", module.Secret)
	m.OnHealth(func(context.Context) error {
		if c.closed.Load() { // After some of a server's errors the library does not reconnect.
			return fmt.Errorf("the connection has ended for good: %w", cmp.Or(c.conn.LastError(), io.EOF))
		}
		return nil
	})
	return c
}

func (c *client) connect(ctx context.Context) (err error) {
	up := func(conn *nats.Conn) {
		if address := conn.ConnectedUrlRedacted(); address != "" {
			_ = conn.FlushTimeout(broker.Patience) // So that subscriptions are in force by then.
			c.link.Up(address)
		}
	}
	down := func(conn *nats.Conn, cause error) {
		if !conn.IsClosed() {
			c.link.Down(cmp.Or(cause, io.EOF))
		}
	}
	options := []nats.Option{
		nats.Name("sighost"), nats.UserInfo(c.settings.Username, c.settings.Password), nats.Token(c.token),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.CustomReconnectDelay(broker.Backoff), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // What waits for the server is kept, and counted, by us.
		nats.Timeout(ioTimeout), nats.FlusherTimeout(ioTimeout), nats.ReconnectOnFlusherError(), nats.PingInterval(pingInterval),
		nats.ConnectHandler(up), nats.ReconnectHandler(up), nats.DisconnectErrHandler(down), nats.ReconnectErrHandler(down),
		nats.ClosedHandler(func(*nats.Conn) { c.closed.Store(true) }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if conn.IsConnected() {
				c.log.Error("the connection reports an error", "error", err)
			} else {
				down(conn, err)
			}
		}),
	}
	if c.settings.TLS != nil {
		options = append(options, nats.Secure(c.settings.TLS))
	}
	if c.credentials != "" {
		options = append(options, nats.UserCredentialBytes([]byte(c.credentials)))
	}
	var addresses []string
	for _, address := range c.settings.URLs {
		addresses = append(addresses, address.String())
	}
	if c.conn, err = nats.Connect(strings.Join(addresses, ","), options...); err == nil {
		c.link.AwaitAttempt(ctx)
	}
	return err
}

func (c *client) close(context.Context) {
	c.flush(time.Second)
	c.conn.Close()
}

// flush gives the server that long to act on what has been sent.
func (c *client) flush(limit time.Duration) {
	if c.link.IsUp() {
		_ = c.conn.FlushTimeout(limit)
	}
}

func (c *client) subscriber(_ capsule.Context, p capsule.Properties) broker.Subscribe {
	return c.subscribeTo(p.String("subject"))
}

func (c *client) subscribeTo(subject string) broker.Subscribe {
	return func(put func(broker.Message)) (func(), error) {
		reported := 0
		subscription, err := c.conn.Subscribe(subject, func(m *nats.Msg) {
			dropped, _ := m.Sub.Dropped()
			missed := max(dropped-reported, 0)
			reported += missed
			put(broker.Message{Topic: m.Subject, Payload: m.Data, Missed: uint64(missed)})
		})
		if err != nil {
			return nil, err
		}
		c.flush(broker.Patience)
		return func() { _ = subscription.Unsubscribe() }, nil
	}
}

func (c *client) publisher(p capsule.Properties) broker.Publish {
	subject := p.String("subject")
	return func(ctx context.Context, payloads [][]byte) (outcomes []error) {
		var broken error
		for _, payload := range payloads {
			err := c.conn.Publish(subject, payload)
			if errors.Is(err, nats.ErrMaxPayload) {
				outcomes = append(outcomes, fmt.Errorf("%d bytes are over the server's max_payload of %d", len(payload), c.conn.MaxPayload()))
				continue
			}
			if broken = err; broken != nil {
				break
			}
			outcomes = append(outcomes, nil)
		}
		if broken == nil {
			ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
			defer cancel()
			broken = c.conn.FlushWithContext(ctx)
		}
		for i, outcome := range outcomes {
			if outcome == nil && broken != nil {
				outcomes[i] = broker.ErrUnconfirmed
			}
		}
		return outcomes
	}
}
