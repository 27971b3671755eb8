package main

import (
	"crypto/tls"
	"errors"
	"math"
	"net"
	"sync"
	"syscall"
	"time"
)

// linger is how long a client may take to read the last bytes and hang up, once the module has.
const linger = 2 * time.Second

// tunnel copies between a TLS client and the module that serves it. The module decides when the
// client is too slow or too quiet; the tunnel ends when either side has gone.
type tunnel struct {
	client *tls.Conn
	module *net.UnixConn
}

// run blocks until both directions have ended. The caller closes the client.
func (t *tunnel) run() {
	var inbound sync.WaitGroup
	inbound.Go(t.copyToModule)
	err := t.copyToClient()
	if err == nil {
		// Closing with bytes unread would reset the connection, and lose the close frame.
		_ = t.client.CloseWrite()
		_ = t.client.SetReadDeadline(time.Now().Add(linger))
	} else {
		t.client.NetConn().Close()
		t.module.Close()
	}
	inbound.Wait()
	t.module.Close()
}

func (t *tunnel) copyToModule() {
	buffer := make([]byte, 1<<10) // Clients send little.
	for {
		n, err := t.client.Read(buffer)
		_, _ = t.module.Write(buffer[:n]) // After the module has closed, this drains the client.
		if err != nil {
			_ = t.module.CloseWrite()
			return
		}
	}
}

// copyToClient returns nil when the module has no more to say.
func (t *tunnel) copyToClient() error {
	module, err := t.module.SyscallConn()
	if err != nil {
		return err
	}
	// While a client does not read, the module's end of file stays behind unread bytes.
	// An empty write shows whether the module has given the client up.
	var stalled *time.Timer
	stalled = time.AfterFunc(math.MaxInt64, func() {
		_, err := t.module.Write(nil)
		if err != nil {
			t.client.NetConn().Close()
		} else {
			stalled.Reset(linger)
		}
	})
	socket := t.client.NetConn().(*gatheringConn)
	for {
		stalled.Stop()
		buffer, n := readWhenReady(module)
		if n <= 0 {
			return nil
		}
		stalled.Reset(linger)
		socket.gather()
		_, err := t.client.Write(buffer[:n])
		tunnelBuffers.Put(buffer)
		err = errors.Join(err, socket.flush())
		if err != nil {
			stalled.Stop()
			return err
		}
	}
}

type tunnelBuffer [64 << 10]byte

var tunnelBuffers = sync.Pool{New: func() any { return new(tunnelBuffer) }}

// readWhenReady borrows a buffer only once there is something to read, so an idle tunnel holds none.
// At the end of the stream n is not above 0, and there is no buffer to return.
func readWhenReady(socket syscall.RawConn) (buffer *tunnelBuffer, n int) {
	_ = socket.Read(func(fd uintptr) bool {
		var err error
		buffer = tunnelBuffers.Get().(*tunnelBuffer)
		n, err = syscall.Read(int(fd), buffer[:])
		if n <= 0 {
			tunnelBuffers.Put(buffer)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	return buffer, n
}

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
