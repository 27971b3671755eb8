package main

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/ws"
)

// connection is the sending side of a client's socket. Everything that is sent passes through its
// queue to one write at a time, so frames never interleave and nothing follows a close frame.
// Its methods may be called from any goroutine.
type connection struct {
	socket   net.Conn
	settings *settings
	shared   *shared
	// onClosing frees the connection's place before the client can learn of the close.
	onClosing func(*connection)
	flushed   chan struct{} // nothing more will be written
	gone      chan struct{} // the socket is closed
	endWrites func()

	filterBudget filterBudget

	mu      sync.Mutex
	changed sync.Cond
	queue   queue
	writing bool // it has, or waits for, a turn with a writer
	blocked bool // and the writing waits for the client
	closing bool
	dropped bool
	timer   *time.Timer // the next ping, or the end of a close's time

	readTurns   int // rises each time that there was room, if only for a moment
	behindSince time.Time
	behindFor   time.Duration
}

func newConnection(socket net.Conn, s *settings, all *shared, onClosing func(*connection)) *connection {
	c := &connection{socket: socket, settings: s, shared: all, onClosing: onClosing, flushed: make(chan struct{}), gone: make(chan struct{})}
	c.changed.L = &c.mu
	c.queue.queueLimits = s.queueLimits
	c.filterBudget.connections = &all.filtering
	c.endWrites = sync.OnceFunc(func() { close(c.flushed) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(s.pingInterval, c.ping)
	return c
}

func (c *connection) ping() {
	c.enqueue(func() {
		c.timer.Reset(c.settings.pingInterval)
		c.queue.push(item{frame: pingFrame})
	})
}

// send queues a frame. It is bounded by the reading of commands, which stops while the connection is behind.
func (c *connection) send(frame []byte) { c.enqueue(func() { c.queue.push(item{frame: frame}) }) }

// deliver offers a lane its next part. It never waits for the client.
func (c *connection) deliver(l *lane, p part) (whole bool) {
	c.enqueue(func() {
		c.awaitWriter()
		if !c.closing {
			whole = c.queue.offer(l, p)
		}
	})
	return whole
}

// awaitWriter waits, within the budget, for a writer that only lacks processor time. So a burst costs a
// client which keeps reading nothing. The caller holds the lock.
func (c *connection) awaitWriter() {
	for c.queue.behind() && !c.blocked && !c.closing {
		began := time.Now()
		remains := c.shared.waitBudget.spend(began, 0)
		if !remains {
			return
		}
		c.changed.Wait()
		c.shared.waitBudget.spend(time.Now(), time.Since(began))
	}
}

func (c *connection) deliverAtOnce(l *lane, p part) {
	c.enqueue(func() { c.queue.push(item{lane: l, part: p}) })
}

// flush puts a lane's backlog before whatever is sent next.
func (c *connection) flush(l *lane) { c.enqueue(func() { c.queue.flush(l) }) }

func (c *connection) forget(s *subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue.forget(s)
}

func (c *connection) unsent() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queue.unsent
}

// shed turns waiting chunks of at least minBytes into gaps, if the connection is behind or its client is not reading.
func (c *connection) shed(minBytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue.behind() || c.blocked {
		c.free(c.queue.shed(minBytes))
	}
}

// free notes that size bytes are no longer unsent. The caller holds the lock.
func (c *connection) free(size int) {
	wasBehind := c.queue.behind()
	hadRoom := c.queue.free(size)
	if wasBehind && hadRoom {
		c.readTurns++
		c.trackBehind()
		c.changed.Broadcast()
	}
}

// enqueue runs add under the lock, unless the connection is closing, and sees that a writer runs.
func (c *connection) enqueue(add func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	add()
	c.trackBehind()
	if !c.writing {
		c.writing = true
		c.shared.writers.schedule(c)
	}
}

// close sends what is queued and then a close frame, or drops the connection if that takes too long.
func (c *connection) close(code ws.CloseCode, reason string) {
	c.onClosing(c)
	c.enqueue(func() {
		c.queue.flushAll()
		c.queue.push(item{frame: closeFrame(code, reason)})
		c.closing = true
		c.timer.Stop()
		c.timer = time.AfterFunc(c.settings.closeTimeout, c.drop)
		c.changed.Broadcast()
	})
}

// drop ends the connection at once.
func (c *connection) drop() {
	c.onClosing(c)
	c.mu.Lock()
	first, stalled := !c.dropped, c.blocked
	c.closing, c.dropped = true, true
	c.queue.discard()
	c.timer.Stop()
	c.changed.Broadcast()
	c.mu.Unlock()
	if first {
		if stalled {
			discardUnsentOnClose(c.socket)
		}
		c.socket.Close()
		c.endWrites()
		close(c.gone)
	}
}

// linger reads on until the client has closed too. A socket closed with unread bytes is reset, and
// the reset would overtake the close frame.
func (c *connection) linger() {
	_ = c.socket.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.socket) // Any end will do, drop's included.
	<-c.flushed
	c.drop()
}

// awaitReadTurn blocks while the connection is behind, and reports whether it is still open.
func (c *connection) awaitReadTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	turn := c.readTurns
	for c.queue.behind() && c.readTurns == turn && !c.closing {
		c.changed.Wait()
	}
	return !c.closing
}

var clockStart = time.Now()

// readingClock stands still while the connection is behind.
func (c *connection) readingClock() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.behindSince.IsZero() {
		return c.behindSince.Sub(clockStart) - c.behindFor
	}
	return time.Since(clockStart) - c.behindFor
}

func (c *connection) trackBehind() {
	wasBehind := !c.behindSince.IsZero()
	switch {
	case c.queue.behind() == wasBehind:
	case wasBehind:
		c.behindFor += time.Since(c.behindSince)
		c.behindSince = time.Time{}
	default:
		c.behindSince = time.Now()
	}
}
