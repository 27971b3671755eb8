package main

import (
	"container/list"
	"crypto/tls"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// ownFiles are kept for what is not a client: the sockets of the host and the modules, hand-overs
	// and the token file.
	ownFiles = 64
	// spareConnections are accepted past the limit, to be told 503.
	spareConnections = 32
	// firstRequestTime is how long a new connection may be silent before it counts as idle.
	firstRequestTime = time.Second
)

// connectionsThatFit returns how many connections the process's limit on open files has room for.
func connectionsThatFit() (int, error) {
	var files syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	limit := int(min(files.Cur, math.MaxInt32))
	return max(limit-ownFiles-spareConnections, limit/4), err
}

// connections keeps the clients' connections within a limit, by closing those that have been idle longest.
type connections struct {
	limit  int
	closed wake.Bell
	// stopping is set at a stop, which waits for the accept loop.
	stopping atomic.Bool

	mu      sync.Mutex
	open    map[net.Conn]*connection
	tunnels int
	// silent are the connections before their first request, and idle those between requests.
	// Both hold *connection, oldest first.
	silent, idle list.List
}

type connection struct {
	conn     net.Conn
	accepted time.Time
	// queue is silent or idle, or nil during a request. place is the connection's entry in it.
	queue *list.List
	place *list.Element
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, closed: wake.New(), open: map[net.Conn]*connection{}}
}

// track is the server's ConnState hook. While even the spare connections are taken, it blocks the
// accept loop, and further clients wait in the kernel's queue.
func (cs *connections) track(conn net.Conn, state http.ConnState) {
	cs.record(conn, state)
	for state == http.StateNew && !cs.stopping.Load() {
		excess := cs.shed()
		if excess < spareConnections {
			return
		}
		select {
		case <-cs.closed:
		case <-time.After(firstRequestTime / 10): // A silent one may have become idle.
		}
	}
}

func (cs *connections) record(conn net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if state == http.StateNew {
		cs.open[conn] = &connection{conn: conn, accepted: time.Now()}
	}
	c := cs.open[conn]
	if c == nil {
		return // It has been shed.
	}
	switch state {
	case http.StateNew:
		c.moveTo(&cs.silent)
	case http.StateIdle:
		c.moveTo(&cs.idle)
	case http.StateActive:
		c.moveTo(nil)
	case http.StateClosed, http.StateHijacked:
		cs.forget(c)
	}
}

func (c *connection) moveTo(queue *list.List) {
	if c.queue != nil {
		c.queue.Remove(c.place)
	}
	c.queue, c.place = queue, nil
	if queue != nil {
		c.place = queue.PushBack(c)
	}
}

func (cs *connections) forget(c *connection) {
	c.moveTo(nil)
	delete(cs.open, c.conn)
	cs.closed.Ring()
}

// shed closes idle connections while there are too many, and returns how many there still are too many.
func (cs *connections) shed() (excess int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for cs.excess() > 0 {
		c := cs.longestIdle()
		if c == nil {
			break
		}
		cs.forget(c)
		socket := c.conn
		if secure, isTLS := socket.(*tls.Conn); isTLS {
			socket = secure.NetConn() // TLS would first write to the client, which may block.
		}
		socket.Close()
	}
	return cs.excess()
}

// excess counts a tunnel twice, since it has two sockets.
func (cs *connections) excess() int { return len(cs.open) + 2*cs.tunnels - cs.limit }

func (cs *connections) longestIdle() *connection {
	if first := cs.silent.Front(); first != nil {
		c := first.Value.(*connection)
		if time.Since(c.accepted) >= firstRequestTime {
			return c
		}
	}
	if first := cs.idle.Front(); first != nil {
		return first.Value.(*connection)
	}
	return nil
}

func (cs *connections) addTunnels(change int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.tunnels += change
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open) + cs.tunnels
}
