package main

import (
	"errors"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A write has about this many bytes: fewer when many connections wait, since each whose client is
// slow then holds on to what is left of its write.
const (
	largeWrite = 256 << 10
	smallWrite = 64 << 10
	crowd      = 32
)

// writers write for all connections in turn, one for each processor, and never wait for a client.
// With a goroutine for each of thousands of connections, the one that takes signals from the host would
// run once in a round, and each write would carry only what that one message held.
type writers struct {
	mu      sync.Mutex
	waiting []*connection
	next    int
	running int
}

// schedule gives a connection one turn.
func (p *writers) schedule(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, c)
	if p.running < processors {
		p.running++
		go p.work()
	}
}

var processors = runtime.GOMAXPROCS(0)

func (p *writers) work() {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for {
		c, maxBytes := p.take()
		if c == nil {
			return
		}
		size := c.writeOnce(w, maxBytes)
		if size >= smallWrite || maxBytes == smallWrite {
			runtime.Gosched() // Let the goroutine that takes signals from the host have its turn.
		}
	}
}

// take returns nil when the writer must end.
func (p *writers) take() (c *connection, maxBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next*2 >= len(p.waiting) {
		p.waiting = slices.Delete(p.waiting, 0, p.next)
		p.next = 0
	}
	left := len(p.waiting) - p.next
	if left == 0 {
		p.running--
		return nil, 0
	}
	c = p.waiting[p.next]
	p.next++
	if left > crowd {
		return c, smallWrite
	}
	return c, largeWrite
}

// writeOnce is a connection's turn with a writer, and returns how much it took on. What the socket
// does not take at once is left to a goroutine of the connection's own.
func (c *connection) writeOnce(w *workspace, maxBytes int) (size int) {
	defer w.reset()
	c.mu.Lock()
	w.items, size = c.queue.take(w.items, maxBytes)
	c.mu.Unlock()

	c.render(w)
	written := writeWithoutWaiting(c.socket, w.frames)
	if written == len(w.frames) {
		c.wrote(size)
		return size
	}
	rest := slices.Clone(w.frames[written:])
	c.setBlocked()
	c.shared.chunks.Add(len(rest))
	go func() {
		err := c.writePatiently(rest)
		if err != nil {
			c.drop()
		}
		c.shared.chunks.Add(-len(rest))
		c.wrote(size)
	}()
	return size
}

// wrote ends a turn, and asks for another if there is more to send.
func (c *connection) wrote(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.free(size)
	c.blocked = false
	c.writing = len(c.queue.outgoing) > 0
	switch {
	case c.writing:
		c.shared.writers.schedule(c)
	case c.closing:
		c.halfClose()
	}
}

func (c *connection) render(w *workspace) {
	var delivered, dropped uint64
	for _, it := range w.items {
		if it.lane == nil {
			w.frames = append(w.frames, it.frame...)
			continue
		}
		it.lane.render(w, it.part)
		if it.chunk != nil {
			delivered += uint64(it.chunk.count())
		}
		dropped += it.gap.Count
	}
	c.shared.delivered.Add(delivered)
	if dropped > 0 {
		c.shared.dropped.Add(dropped)
	}
}

// writePatiently waits for the client. The kernel wakes a writer only once much of its buffer is free,
// so a client that reads slowly would look stalled. Trying several times within the limit finds the
// little room that it has made.
func (c *connection) writePatiently(frames []byte) error {
	const tries = 8
	progress := time.Now()
	for {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.settings.stallTimeout / tries))
		n, err := c.socket.Write(frames)
		frames = frames[n:]
		if n > 0 {
			progress = time.Now()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(progress) >= c.settings.stallTimeout {
			return err
		}
	}
}

func (c *connection) setBlocked() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocked = true
	c.changed.Broadcast()
}

func (c *connection) halfClose() {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite() // The close's timer ends a socket that fails this.
	}
	c.endWrites()
}

// withDescriptor does nothing to a socket that is closed.
func withDescriptor(socket net.Conn, use func(fd int)) {
	conn, ok := socket.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// writeWithoutWaiting returns how much the kernel took. Any error comes up again in an ordinary write.
func writeWithoutWaiting(socket net.Conn, frames []byte) (written int) {
	withDescriptor(socket, func(fd int) { written, _ = syscall.Write(fd, frames) })
	return max(written, 0)
}

// discardUnsentOnClose keeps the kernel from holding megabytes for a client that does not read.
func discardUnsentOnClose(socket net.Conn) {
	withDescriptor(socket, func(fd int) {
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
}

// workspace is where a writer puts one write together.
type workspace struct {
	items           []item
	frames, scratch []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// reset releases the chunks of the items.
func (w *workspace) reset() {
	for _, it := range w.items {
		it.release()
	}
	clear(w.items)
	w.items, w.frames = w.items[:0], w.frames[:0]
}
