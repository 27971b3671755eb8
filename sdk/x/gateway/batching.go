package gateway

import (
	"net"
	"runtime"
	"sync"
)

// maxUnsent is where Write begins to wait.
const maxUnsent = 64 << 10

// batchingConn sends what many requests write at about the same time in one system call, which also
// wakes the peer once for all of them. A lone write leaves at once.
type batchingConn struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	err     error
}

// NewBatchingConn joins concurrent writes to conn. It starts a goroutine that ends with Close, or when a write fails.
func NewBatchingConn(conn net.Conn) net.Conn {
	c := &batchingConn{Conn: conn}
	c.changed.L = &c.mu
	go c.send()
	return c
}

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unsent) >= maxUnsent && c.err == nil {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.unsent = append(c.unsent, p...)
	c.changed.Broadcast()
	return len(p), nil
}

// Close drops what is unsent.
func (c *batchingConn) Close() error {
	c.mu.Lock()
	c.err = net.ErrClosed
	c.changed.Broadcast()
	c.mu.Unlock()
	return c.Conn.Close()
}

func (c *batchingConn) send() {
	defer c.Close()
	var batch []byte
	for {
		batch = c.take(batch[:0])
		if batch == nil {
			return
		}
		_, err := c.Conn.Write(batch)
		if err != nil {
			return
		}
	}
}

// take waits for bytes and gives spare in exchange. It returns nil once the connection is closed.
func (c *batchingConn) take(spare []byte) (batch []byte) {
	c.mu.Lock()
	for len(c.unsent) == 0 && c.err == nil {
		c.changed.Wait()
	}
	c.mu.Unlock()
	runtime.Gosched() // Requests that are ready to run join this batch.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		batch, c.unsent = c.unsent, spare
		c.changed.Broadcast()
	}
	return batch
}
