package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/module"
)

const (
	// dialTimeout also bounds the greeting.
	dialTimeout = 2 * time.Second
	// partingTime is how long the server has, at a stop, to take what is left.
	partingTime = 1500 * time.Millisecond
	// flushTimeout is only there because the library wants one. The socket tells a dead server from a slow one.
	flushTimeout = 24 * time.Hour
)

var errBroken = errors.New("the connection broke")

// client is the module's one connection.
//
// The library holds one lock while it dials or writes, which takes long on a slow link. So no
// capsule calls it on the service's goroutine.
type client struct {
	module             *module.Module
	settings           *broker.Settings
	token, credentials string
	link               *broker.Link
	denials            *denials
	conn               *nats.Conn
	jetStream          jetstream.JetStream
	socket             atomic.Pointer[broker.Socket] // the last that was dialled
	closed             atomic.Bool
}

func declareClient(m *module.Module) *client {
	c := &client{module: m, settings: broker.DeclareSettings(m, protocol), link: broker.DeclareLink(m), denials: newDenials()}
	module.Setting(m, &c.token, "token", "A token to log in with.", module.Secret)
	module.Setting(m, &c.credentials, "credentials", "The text of a .creds file to log in with, as in @user.creds.", module.Secret)
	m.OnHealth(func(context.Context) error {
		if c.closed.Load() { // After some of a server's errors the library does not reconnect.
			return fmt.Errorf("the connection has ended for good: %w", cmp.Or(c.conn.LastError(), io.EOF))
		}
		return nil
	})
	return c
}

func (c *client) connect(ctx context.Context) (err error) {
	var addresses []string
	for _, address := range c.settings.URLs {
		addresses = append(addresses, address.String())
	}
	c.conn, err = nats.Connect(strings.Join(addresses, ","), c.options()...)
	if err != nil {
		return err
	}
	// Each sink bounds what it has on its way. The time-out only frees an answer that nobody waits for any more.
	c.jetStream, err = jetstream.New(c.conn, jetstream.WithPublishAsyncMaxPending(math.MaxInt), jetstream.WithPublishAsyncTimeout(5*time.Minute))
	if err != nil {
		return err
	}
	c.module.Go(c.keepAlive)
	context.AfterFunc(c.module.Context(), c.hurry)
	c.link.AwaitAttempt(ctx)
	return nil
}

func (c *client) options() []nats.Option {
	options := []nats.Option{
		nats.Name("sighost"), nats.UserInfo(c.settings.Username, c.settings.Password), nats.Token(c.token),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.CustomReconnectDelay(broker.Backoff), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // What waits for the server is kept, and counted, by us.
		nats.SetCustomDialer(c), nats.Timeout(dialTimeout), nats.ReconnectOnFlusherError(),
		nats.FlusherTimeout(0), nats.PingInterval(0), // Their fixed times would end a link that is only slow.
		nats.ConnectHandler(c.up), nats.ReconnectHandler(c.up), nats.DisconnectErrHandler(c.down), nats.ReconnectErrHandler(c.down),
		nats.ClosedHandler(func(*nats.Conn) { c.closed.Store(true) }),
		nats.ErrorHandler(c.handleError),
	}
	if c.settings.TLS != nil {
		options = append(options, nats.Secure(c.settings.TLS))
	}
	if c.credentials != "" {
		options = append(options, nats.UserCredentialBytes([]byte(c.credentials)))
	}
	return options
}

// Dial is for the library.
func (c *client) Dial(_, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(c.module.Context(), dialTimeout)
	defer cancel()
	socket, err := broker.Dial(ctx, address, c.link.SetStalled)
	if err != nil {
		return nil, err
	}
	c.socket.Store(socket)
	return socket, nil
}

func (c *client) up(conn *nats.Conn) {
	address := conn.ConnectedUrlRedacted()
	if address != "" {
		_ = conn.FlushTimeout(broker.StartWait) // So that subscriptions are in force by then.
		c.link.Up(address)
	}
}

func (c *client) down(conn *nats.Conn, cause error) {
	if !conn.IsClosed() {
		c.link.Down(cmp.Or(cause, io.EOF))
	}
}

func (c *client) handleError(conn *nats.Conn, _ *nats.Subscription, err error) {
	switch {
	case isDenial(err):
		c.denials.record(err)
	case errors.Is(err, nats.ErrSlowConsumer): // The subscription counts them.
	case conn.IsConnected():
		c.module.Log().Error("the connection reports an error", "error", err)
	default:
		c.down(conn, err)
	}
}

// keepAlive has the socket watch for an answer, also while nothing else is sent.
func (c *client) keepAlive(ctx context.Context) {
	ticks := time.NewTicker(broker.PingInterval)
	defer ticks.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticks.C:
			_, _ = c.exchange(ctx, func() {}) // A failure shows at the link.
		case <-ctx.Done():
		}
	}
}

// hurry ends any write that would hold up the module's stop.
func (c *client) hurry() {
	socket := c.socket.Load()
	if socket != nil {
		_ = socket.SetWriteDeadline(time.Now().Add(partingTime))
	}
}

// exchange calls send, and waits until the server has dealt with all that it sent. It returns what the
// server has denied meanwhile. After an error it is not known what has arrived.
func (c *client) exchange(ctx context.Context, send func()) (*denied, error) {
	socket := c.socket.Load()
	if c.link.Connection() == 0 {
		return nil, errBroken
	}
	done := socket.Await()
	defer done()
	heard := c.denials.collect()
	defer c.denials.release(heard)

	send()
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	err := c.conn.FlushWithContext(ctx)
	if err != nil {
		return nil, err
	}
	if c.socket.Load() != socket {
		return nil, errBroken
	}
	err = c.denials.catchUp(ctx, heard, c.conn.LastError())
	if err != nil {
		return nil, err
	}
	return heard, nil
}

func (c *client) close(context.Context) {
	if c.link.IsUp() {
		_ = c.conn.FlushTimeout(partingTime)
	}
	c.conn.Close()
}
