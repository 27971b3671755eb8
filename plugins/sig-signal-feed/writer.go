package main

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// writeBytes is about how much one write sends. A writer holds that much while its client is slow.
const writeBytes = 64 << 10

// workspace is a writer's memory. Only connections that have something to send hold one.
type workspace struct {
	items  []item
	frames []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// writeAll is the connection's writer. It runs while there is something to send.
func (c *connection) writeAll() {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for size := 0; ; {
		var closing bool
		if w.items, size, closing = c.nextItems(w.items[:0], size); len(w.items) == 0 {
			if closing {
				c.halfClose()
			}
			return
		}
		c.render(w)
		if c.write(w.frames) != nil {
			c.drop()
		}
	}
}

// nextItems accounts for the last write, and takes the items of the next. If there are none, the
// writer must end.
func (c *connection) nextItems(into []item, written int) (items []item, size int, closing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if wasBehind := c.queue.behind(); c.queue.written(written) && wasBehind {
		c.readTurns++
		c.trackBehind()
		c.changed.Broadcast()
	}
	items, size = c.queue.take(into, writeBytes)
	c.writing = len(items) > 0
	return items, size, c.closing
}

func (c *connection) render(w *workspace) {
	w.frames = w.frames[:0]
	var delivered, dropped uint64
	for _, it := range w.items {
		if it.subscription == nil {
			w.frames = append(w.frames, it.frame...)
			continue
		}
		w.frames = it.subscription.render(w.frames, it.part)
		delivered, dropped = delivered+uint64(it.count), dropped+it.lost
	}
	clear(w.items)
	c.totals.delivered.Add(delivered)
	c.totals.dropped.Add(dropped)
}

func (c *connection) write(frames []byte) error {
	if frames = frames[writeWithoutWaiting(c.socket, frames):]; len(frames) == 0 {
		return nil
	}
	c.setBlocked(true)
	// The kernel wakes a writer only once much of its buffer is free, so a client that reads slowly
	// would look stalled. Trying several times within the limit finds the little room that it has made.
	const tries = 8
	for progress := time.Now(); ; {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.settings.stallTimeout / tries))
		n, err := c.socket.Write(frames)
		if err == nil {
			c.setBlocked(false)
			return c.socket.SetWriteDeadline(time.Time{})
		}
		if frames = frames[n:]; n > 0 {
			progress = time.Now()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(progress) >= c.settings.stallTimeout {
			return err
		}
	}
}

func (c *connection) setBlocked(blocked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocked = blocked; blocked {
		c.changed.Broadcast()
	}
}

func (c *connection) halfClose() {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite() // The close's timer ends a socket that fails this.
	}
	c.endWrites()
}

// withDescriptor does nothing to a socket that is closed.
func withDescriptor(socket net.Conn, use func(fd int)) {
	if conn, ok := socket.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { use(int(fd)) })
		}
	}
}

// writeWithoutWaiting returns how much the kernel took. Any error comes up again in an ordinary write.
func writeWithoutWaiting(socket net.Conn, data []byte) (n int) {
	withDescriptor(socket, func(fd int) { n, _ = syscall.Write(fd, data) })
	return max(n, 0)
}

// discardUnsentOnClose keeps the kernel from holding megabytes for a client that does not read.
func discardUnsentOnClose(socket net.Conn) {
	withDescriptor(socket, func(fd int) {
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
}
