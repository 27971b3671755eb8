package main

import (
	"net"
	"sync"
)

// gatheringListener accepts gatheringConns.
type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

// gatheringConn lies beneath TLS, which would make a system call for each record of 16 KiB.
type gatheringConn struct {
	net.Conn

	mu       sync.Mutex // held over a write, so that bytes leave in their order
	gathered *[]byte    // nil unless it gathers
}

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	*c.gathered = append(*c.gathered, p...)
	return len(p), nil
}

// gather keeps what is written from now until flush.
func (c *gatheringConn) gather() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = gatherBuffers.Get().(*[]byte)
}

// flush blocks while the client does not read.
func (c *gatheringConn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(*c.gathered)
	*c.gathered = (*c.gathered)[:0]
	gatherBuffers.Put(c.gathered)
	c.gathered = nil
	return err
}
