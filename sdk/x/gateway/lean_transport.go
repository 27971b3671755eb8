package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

var errBrokenOff = errors.New("the module broke off its answer")

// LeanTransport is the gateway's end of the lean hop to one module process.
type LeanTransport struct {
	// Dial connects to the module's HTTP socket.
	Dial func(context.Context) (net.Conn, error)

	mu     sync.Mutex
	conn   *leanConn // nil until the first request, and after the connection has ended
	calls  map[uint64]*LeanCall
	lastID uint64
}

// LeanCall is a request whose answer has begun. One goroutine uses it, and must close it.
type LeanCall struct {
	Status int
	// Body is the current part of the answer's body, and Last says that no other follows.
	Body []byte
	Last bool

	transport *LeanTransport
	conn      *leanConn
	ctx       context.Context
	id        uint64
	// parts is closed if the connection ends first.
	parts chan *leanPart
}

// Call sends a request that has no body, and waits for the first part of its answer. Only if it
// succeeds does it add the answer's headers to header. The call ends with r's context.
func (t *LeanTransport) Call(r *http.Request, header http.Header) (*LeanCall, error) {
	call, err := t.begin(r.Context())
	if err != nil {
		return nil, err
	}
	call.conn.send(&leanRequest{ID: call.id, Method: r.Method, Host: r.Host, Path: r.URL.Path, Query: r.URL.RawQuery, Header: packHeader(r.Header)})
	first, err := call.nextPart()
	if err == nil && (first.Status < http.StatusOK || first.Status > 999) {
		err = errBrokenOff
	}
	if err != nil {
		call.Close()
		return nil, err
	}
	call.Status = first.Status
	first.Header.addTo(header)
	return call, nil
}

// CloseIdleConnections hangs up, unless a request is under way.
func (t *LeanTransport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn != nil && len(t.calls) == 0 {
		t.conn.Close()
		t.conn = nil
	}
}

func (t *LeanTransport) begin(ctx context.Context) (*LeanCall, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn == nil {
		err := t.connect(ctx)
		if err != nil {
			return nil, err
		}
	}
	t.lastID++
	call := &LeanCall{transport: t, conn: t.conn, ctx: ctx, id: t.lastID, parts: make(chan *leanPart, 1)}
	t.calls[call.id] = call
	return call, nil
}

// connect starts a goroutine that ends with the connection. It does not wait for the module.
func (t *LeanTransport) connect(ctx context.Context) error {
	socket, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	_, err = io.WriteString(socket, leanPreface)
	if err != nil {
		socket.Close()
		return err
	}
	t.conn, t.calls = newLeanConn(socket, socket), map[uint64]*LeanCall{}
	go t.receive(t.conn)
	return nil
}

func (t *LeanTransport) receive(conn *leanConn) {
	defer t.disconnect(conn)
	for {
		part := new(leanPart)
		err := conn.receive(part)
		if err != nil {
			return
		}
		t.mu.Lock()
		call := t.calls[part.ID]
		t.mu.Unlock()
		if call == nil || call.conn != conn {
			continue // It has been cancelled.
		}
		select {
		case call.parts <- part:
		default:
			return // The module did not wait to be asked.
		}
	}
}

// disconnect fails the calls that were under way on conn.
func (t *LeanTransport) disconnect(conn *leanConn) {
	conn.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn != conn {
		return
	}
	for _, call := range t.calls {
		close(call.parts)
	}
	t.conn, t.calls = nil, nil
}

// nextPart waits for a part, and at once asks for the one after it.
func (c *LeanCall) nextPart() (*leanPart, error) {
	select {
	case part := <-c.parts:
		if part == nil || part.Broken {
			return nil, errBrokenOff
		}
		c.Body, c.Last = part.Body, part.Last
		if !part.Last {
			c.conn.send(&leanRequest{ID: c.id, More: true})
		}
		return part, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
}

// Next waits for the next part of the body. Do not call it after the last.
func (c *LeanCall) Next() error {
	_, err := c.nextPart()
	return err
}

// Close cancels the request, unless its answer is complete.
func (c *LeanCall) Close() {
	if !c.Last {
		c.conn.send(&leanRequest{ID: c.id, Cancel: true})
	}
	c.transport.mu.Lock()
	defer c.transport.mu.Unlock()
	delete(c.transport.calls, c.id)
}
