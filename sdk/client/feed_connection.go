package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/wsio"
)

// feedConnection is one WebSocket, from its handshake to its end.
type feedConnection struct {
	pool   *feedPool
	life   context.Context
	end    context.CancelCauseFunc
	opened chan struct{} // closed once socket is set
	gone   chan struct{} // closed once nothing more is delivered
	socket *wsio.Dialed

	// The pool's lock guards these.
	seats map[string]*seat
	full  bool

	// The reader gathers a run of events for one seat, and delivers them together.
	current  *seat
	gathered []Event
}

func newFeedConnection(pool *feedPool) *feedConnection {
	c := &feedConnection{pool: pool, opened: make(chan struct{}), gone: make(chan struct{}), seats: map[string]*seat{}}
	c.life, c.end = context.WithCancelCause(pool.client.life)
	return c
}

func (c *feedConnection) run() {
	client := c.pool.client
	err := c.dial()
	if err != nil {
		c.end(err)
		close(c.gone)
		return
	}
	close(c.opened)
	go func() {
		defer close(c.gone)
		err := c.socket.Receive(c.handle, c.flush)
		if closed, ok := errors.AsType[wsio.CloseError](err); ok {
			c.end(fault.New(fault.Unavailable, "the feed closed the connection with %d %q", closed.Code, closed.Reason))
		}
		c.end(client.unreachable(err))
	}()
	c.end(client.unreachable(c.socket.Watch(c.life, client.timeout)))
	c.socket.Close()
	<-c.gone
}

func (c *feedConnection) dial() error {
	client := c.pool.client
	ctx, cancel := context.WithTimeout(c.life, client.timeout)
	defer cancel()
	socket, response, err := wsio.Dial(ctx, client.transport, client.base+"/feed", client.header)
	if err == nil {
		c.socket = socket
		return nil
	}
	if response == nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return client.unreachable(err)
	}
	a, _ := readAnswer(response) // It is in memory.
	if a.status == http.StatusNotFound {
		return fault.New(fault.Unavailable, "%s has no /feed: is the module signal_feed running?", client.base)
	}
	return a.refusal()
}

// send writes a command. A failure ends the connection, which is how callers learn of it.
func (c *feedConnection) send(command feedCommand) {
	ctx, cancel := context.WithTimeout(context.Background(), c.pool.client.timeout)
	defer cancel()
	_ = c.socket.Send(ctx, command.encode())
}

// ask sends a seat's command and waits for the reply. After an error that is not ctx's, the
// connection delivers nothing more.
func (c *feedConnection) ask(ctx context.Context, place *seat, command feedCommand) (message, error) {
	client := c.pool.client
	late := func() { c.end(client.unreachable(fmt.Errorf("no reply to a subscription within %v", client.timeout))) }
	for opened := c.opened; ; opened = nil {
		select {
		case <-opened:
			defer time.AfterFunc(client.timeout, late).Stop()
			c.send(command)
		case reply := <-place.replies:
			return reply, nil
		case <-ctx.Done():
			return message{}, context.Cause(ctx)
		case <-c.gone:
			if len(place.replies) > 0 {
				return <-place.replies, nil
			}
			return message{}, context.Cause(c.life)
		}
	}
}

func (c *feedConnection) handle(op wsio.Opcode, data []byte) error {
	if op == wsio.OpBinary {
		return c.handlePacked(data)
	}
	var event Event
	id, scanned := scanSignal(data, &event)
	if !scanned {
		return c.handleMessage(data)
	}
	c.turnTo(id)
	if c.current != nil {
		c.gathered = append(c.gathered, event)
	}
	return nil
}

func (c *feedConnection) handlePacked(data []byte) error {
	id, frame, err := parsePacked(data)
	if err != nil {
		return err
	}
	c.turnTo(id)
	if c.current == nil {
		return nil
	}
	if frame.dense() {
		c.deliverGathered()
		taken := c.current.subscription.deliverFrame(&frame)
		if taken {
			return nil
		}
	}
	c.gathered = frame.appendEvents(c.gathered)
	return nil
}

func (c *feedConnection) handleMessage(text []byte) error {
	m, err := parseMessage(text)
	if err != nil {
		return err
	}
	c.turnTo([]byte(m.ID))
	if c.current == nil {
		return nil
	}
	if m.Op == "signal" {
		event := m.signal()
		event.Index = m.Index // An unreadable value has a place too.
		c.gathered = append(c.gathered, event)
		return nil
	}
	c.deliverGathered()
	c.current.subscription.advance(&m)
	if m.Op == "subscribed" || m.Op == "error" {
		select {
		case c.current.replies <- m:
		default:
		}
	}
	return nil
}

// turnTo makes the seat with this id the current one, or nil if there is none.
func (c *feedConnection) turnTo(id []byte) {
	if c.current == nil || c.current.id != string(id) {
		c.deliverGathered()
		c.current = c.pool.find(c, id)
	}
}

func (c *feedConnection) deliverGathered() {
	if len(c.gathered) > 0 {
		c.current.subscription.deliver(c.gathered)
		clear(c.gathered)
		c.gathered = c.gathered[:0]
	}
}

// flush ends a read. The seat may leave before the next one.
func (c *feedConnection) flush() {
	c.deliverGathered()
	c.current = nil
}
