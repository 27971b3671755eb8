package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// partingTime is how long the broker has to take our last packets, and we to read its last.
	partingTime = time.Second
	// maxSpare is the largest write buffer that is kept for reuse.
	maxSpare = 256 << 10
)

// errClosed is a connection that the broker closed without a DISCONNECT.
var errClosed = errors.New("the broker closed the connection")

// disconnectError is the reason code of the broker's DISCONNECT.
type disconnectError byte

func (e disconnectError) Error() string {
	return "the broker disconnected: " + (&packets.Disconnect{ReasonCode: byte(e)}).Reason()
}

const errTakenOver = disconnectError(packets.DisconnectSessionTakenOver)

// connection is one that the broker has accepted. Any goroutine may send on it, and never waits.
type connection struct {
	abilities
	version version
	address string
	began   time.Time
	// resumed says that the broker had kept the session.
	resumed bool

	socket *broker.Socket
	stream net.Conn // the socket, or TLS on it
	reader *packetReader
	ready  wake.Bell

	mu     sync.Mutex
	unsent []byte   // bounded by the senders' windows
	pongs  []func() // what follows from the answer to each ping
	awaits []func() // their ends at the socket
}

// handler is what a connection is used for.
type handler interface {
	// handle is given each packet but pongs and a DISCONNECT. An error ends the connection.
	handle(c *connection, p packet) error
	// idle is called when all packets that have come are handled.
	idle()
	// farewell is called before the DISCONNECT of a connection that we end.
	farewell(c *connection)
}

func (c *connection) send(packed []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsent = append(c.unsent, packed...)
	c.ready.Ring()
}

// subscribe asks for one filter. In 3.1.1 that always brings the retained messages.
func (c *connection) subscribe(packetID uint16, options packets.SubOptions) {
	if c.version == mqtt311 {
		request := packets311.NewControlPacket(packets311.Subscribe).(*packets311.SubscribePacket)
		request.MessageID, request.Topics, request.Qoss = packetID, []string{options.Topic}, []byte{options.QoS}
		c.send(pack311(request))
		return
	}
	request := &packets.Subscribe{PacketID: packetID, Subscriptions: []packets.SubOptions{options}, Properties: &packets.Properties{}}
	if c.identifiers {
		request.Properties.SubscriptionIdentifier = new(subscriptionID(options.Topic))
	}
	c.send(pack(request))
}

func (c *connection) unsubscribe(packetID uint16, filter string) {
	if c.version == mqtt311 {
		request := packets311.NewControlPacket(packets311.Unsubscribe).(*packets311.UnsubscribePacket)
		request.MessageID, request.Topics = packetID, []string{filter}
		c.send(pack311(request))
		return
	}
	c.send(pack(&packets.Unsubscribe{PacketID: packetID, Topics: []string{filter}, Properties: &packets.Properties{}}))
}

// ping has the reader call answered once the broker has dealt with all that was sent before.
func (c *connection) ping(answered func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsent = append(c.unsent, packets.PINGREQ<<4, 0)
	c.pongs = append(c.pongs, answered)
	c.awaits = append(c.awaits, c.socket.Await())
	c.ready.Ring()
}

func (c *connection) pong() {
	c.mu.Lock()
	if len(c.pongs) == 0 {
		c.mu.Unlock()
		return
	}
	answered, done := c.pongs[0], c.awaits[0]
	c.pongs, c.awaits = c.pongs[1:], c.awaits[1:]
	c.mu.Unlock()
	done()
	answered()
}

// close must follow the last ping.
func (c *connection) close() {
	_ = c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, done := range c.awaits {
		done()
	}
	c.pongs, c.awaits = nil, nil
}

// run reads and writes until the connection breaks, or ctx ends and we have taken our leave.
func (c *connection) run(ctx context.Context, h handler) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Now().Add(partingTime)) })
	defer stop()
	broken := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { c.writeAll(ctx, broken, h) })

	err := c.readAll(h)
	close(broken)
	_ = c.socket.Close()
	writer.Wait()
	return explainEnd(err)
}

func explainEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return errClosed
	}
	return err
}

func (c *connection) readAll(h handler) error {
	var stream flood
	awaited := false // Somebody waits for more, as nobody does in a stream of QoS 0.
	for {
		if c.reader.drained() {
			h.idle()
			if awaited {
				c.socket.AckNow()
				stream.count = 0
			}
			stream.gather(c.socket.AckLater)
			awaited = false
		}
		p, err := c.reader.next()
		if err != nil {
			return err
		}
		stream.count++
		awaited = awaited || p.kind != packets.PUBLISH || p.flags>>qosShift&3 > 0
		switch {
		case p.kind == packets.PINGRESP:
			c.pong()
		case p.kind == packets.DISCONNECT && len(p.body) == 0:
			err = errClosed
		case p.kind == packets.DISCONNECT:
			err = disconnectError(p.body[0])
		default:
			err = h.handle(c, p)
		}
		if err != nil {
			return err
		}
	}
}

// writeAll leaves the closing to the reader. A socket closed with unread bytes is reset, and the broker
// might then drop our last acknowledgements unread; and after a failed write its reason may still be read.
func (c *connection) writeAll(ctx context.Context, broken <-chan struct{}, h handler) {
	defer func() { _ = c.socket.SetReadDeadline(time.Now().Add(partingTime)) }()
	pings := time.NewTicker(c.pingInterval)
	defer pings.Stop()
	var spare []byte
	for last := false; !last; {
		select {
		case <-c.ready:
		case <-pings.C:
			c.ping(func() {})
		case <-ctx.Done():
			h.farewell(c)
			c.send([]byte{packets.DISCONNECT << 4, 0})
			last = true
		case <-broken:
			return
		}
		c.mu.Lock()
		packed := c.unsent
		c.unsent = spare[:0]
		c.mu.Unlock()
		_, err := c.stream.Write(packed)
		if err != nil {
			return
		}
		spare = nil
		if cap(packed) <= maxSpare {
			spare = packed
		}
	}
}
