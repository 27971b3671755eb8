package client

import (
	"context"
	"net"
	"sync"
	"time"
)

const answerTimeout = 2 * time.Second

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: c.timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	return &answerFirst{Conn: conn, done: done, finish: sync.OnceFunc(func() { close(done) })}, nil
}

// answerFirst holds a failed write back until reading has ended. A server that refuses a long body
// answers and hangs up, and net/http reports whichever it notices first: the answer, which says how
// much was accepted, or the broken pipe.
type answerFirst struct {
	net.Conn
	done   chan struct{}
	finish func()
}

func (c *answerFirst) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.done:
		case <-time.After(answerTimeout):
		}
	}
	return n, err
}

func (c *answerFirst) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.finish()
	}
	return n, err
}

func (c *answerFirst) Close() error {
	c.finish()
	return c.Conn.Close()
}
