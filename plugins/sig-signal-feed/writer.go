package main

import (
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// writeOnce is a connection's turn with a writer, and returns how much it took on. What the socket
// does not take at once is left to a goroutine of the connection's own.
func (c *connection) writeOnce(w *workspace, maxBytes int) (size int) {
	defer w.reset()
	c.mu.Lock()
	w.items, size = c.queue.take(w.items, maxBytes)
	c.mu.Unlock()

	pieces := c.render(w)
	written := writeWithoutWaiting(c.socket, pieces)
	rest := after(written, pieces)
	if rest == nil {
		c.wrote(size)
		return size
	}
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

func (c *connection) render(w *workspace) [][]byte {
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
	return w.finish()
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
func writeWithoutWaiting(socket net.Conn, pieces [][]byte) (written int) {
	const maxPieces = 1024 // IOV_MAX
	withDescriptor(socket, func(fd int) {
		for some := range slices.Chunk(pieces, maxPieces) {
			n, _ := unix.Writev(fd, some)
			written += max(n, 0)
			for _, piece := range some {
				n -= len(piece)
			}
			if n < 0 {
				return
			}
		}
	})
	return written
}

// discardUnsentOnClose keeps the kernel from holding megabytes for a client that does not read.
func discardUnsentOnClose(socket net.Conn) {
	withDescriptor(socket, func(fd int) {
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
}
