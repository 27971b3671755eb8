package wsio

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"nhooyr.io/websocket"
)

const (
	minReadBuffer  = 4 << 10
	maxReadBuffer  = 256 << 10
	maxMessageSize = 32 << 20
	closeTimeout   = 250 * time.Millisecond
)

// CloseError is the close frame that ended a connection.
type CloseError = websocket.CloseError

// Dialed is a client's connection. The library shakes hands, writes, and answers control frames;
// messages are read beneath it, many at a time, because it spends a microsecond on each.
//
// One goroutine calls Receive. The other methods may be called from any.
type Dialed struct {
	conn    *websocket.Conn
	socket  io.ReadWriteCloser
	control *io.PipeWriter // what the library reads
	reads   atomic.Uint64

	// The message whose last fragment has yet to come, if partialOp is not 0. Receive owns both.
	partial   []byte
	partialOp Opcode
}

// Dial opens a connection; ctx bounds only the handshake. If the server refuses, its answer comes
// with the error, and need not be closed.
func Dial(ctx context.Context, transport http.RoundTripper, url string, header http.Header) (*Dialed, *http.Response, error) {
	splitter := &splitter{transport: transport}
	conn, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header, HTTPClient: &http.Client{
		Transport:     splitter,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, response, err
	}
	conn.CloseRead(context.Background())
	return &Dialed{conn: conn, socket: splitter.socket, control: splitter.control}, nil, nil
}

// splitter keeps the reading side of an upgraded connection, and gives the library a pipe in its place.
type splitter struct {
	transport http.RoundTripper
	socket    io.ReadWriteCloser
	control   *io.PipeWriter
}

func (s *splitter) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if socket, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		reader, writer := io.Pipe()
		s.socket, s.control, response.Body = socket, writer, libraryEnd{reader, socket}
	}
	return response, nil
}

type libraryEnd struct {
	*io.PipeReader
	io.WriteCloser
}

func (e libraryEnd) Close() error { return errors.Join(e.PipeReader.Close(), e.WriteCloser.Close()) }

// Send writes a text message. If ctx ends first, so does the connection.
func (d *Dialed) Send(ctx context.Context, message []byte) error {
	return d.conn.Write(ctx, websocket.MessageText, message)
}

// Receive passes each text or binary message to handle, which must not keep it, and calls flush before it
// waits for more. It returns why the connection ended, such as a [CloseError] or handle's error.
func (d *Dialed) Receive(handle func(op Opcode, message []byte) error, flush func()) error {
	defer d.control.Close()
	buffer, filled := make([]byte, minReadBuffer), 0
	for {
		n, readErr := d.socket.Read(buffer[filled:])
		d.reads.Add(1)
		filled += n
		rest, err := d.dispatch(buffer[:filled], handle)
		flush()
		if err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
		if len(rest) == len(buffer) || (filled == len(buffer) && len(buffer) < maxReadBuffer) {
			buffer = make([]byte, 2*len(buffer))
		}
		filled = copy(buffer, rest)
	}
}

// dispatch handles the whole frames in data, and returns what follows them.
func (d *Dialed) dispatch(data []byte, handle func(Opcode, []byte) error) (rest []byte, err error) {
	for err == nil {
		h, complete := ParseHeader(data)
		if !complete {
			break
		}
		if h.Length > maxMessageSize {
			return nil, fmt.Errorf("the server sent a message of %d bytes; the limit is %d", h.Length, maxMessageSize)
		}
		end := h.Size + int(h.Length)
		if end > len(data) {
			break
		}
		switch {
		case h.Masked || h.Reserved:
			err = errors.New("the server sent a masked or compressed frame")
		case h.Final && d.partialOp == 0 && (h.Opcode == OpText || h.Opcode == OpBinary):
			err = handle(h.Opcode, data[h.Size:end])
		case h.Opcode <= OpBinary:
			err = d.addFragment(h, data[h.Size:end], handle)
		case !h.Final:
			err = errors.New("the server sent a fragmented control frame")
		case h.Opcode == OpPing || h.Opcode == OpPong:
			_, _ = d.control.Write(data[:end]) // If the library has closed, so has the socket.
		case h.Opcode == OpClose:
			_, _ = d.control.Write(data[:end])
			err = parseClose(data[h.Size:end])
		default:
			err = fmt.Errorf("the server sent a frame of the unknown type %d", h.Opcode)
		}
		data = data[end:]
	}
	return data, err
}

// addFragment handles a message once it is whole. A relay on the way may fragment any.
func (d *Dialed) addFragment(h Header, payload []byte, handle func(Opcode, []byte) error) error {
	first := h.Opcode != OpContinuation
	switch {
	case first != (d.partialOp == 0):
		return errors.New("the server sent the fragments of a message out of order")
	case len(d.partial)+len(payload) > maxMessageSize:
		return fmt.Errorf("the server sent a message of over %d bytes", maxMessageSize)
	case first:
		d.partialOp = h.Opcode
	}
	d.partial = append(d.partial, payload...)
	if !h.Final {
		return nil
	}
	err := handle(d.partialOp, d.partial)
	d.partialOp, d.partial = 0, d.partial[:0]
	if cap(d.partial) > maxReadBuffer {
		d.partial = nil
	}
	return err
}

func parseClose(payload []byte) CloseError {
	if len(payload) < 2 {
		return CloseError{Code: websocket.StatusNoStatusRcvd}
	}
	return CloseError{Code: websocket.StatusCode(binary.BigEndian.Uint16(payload)), Reason: string(payload[2:])}
}

// Watch blocks until ctx ends or the server seems dead: it pings a server that has been silent for
// a whole period, and gives it one more to send anything at all.
func (d *Dialed) Watch(ctx context.Context, period time.Duration) error {
	for {
		before := d.reads.Load()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(period):
		}
		if d.reads.Load() != before {
			continue
		}
		pingCtx, cancel := context.WithTimeout(ctx, period)
		err := d.conn.Ping(pingCtx)
		cancel()
		if err != nil && ctx.Err() == nil && d.reads.Load() == before {
			return fmt.Errorf("the server did not answer a ping within %v", period)
		}
	}
}

// Close says goodbye, waits a moment for the answer, and ends the connection and with it Receive.
func (d *Dialed) Close() {
	end := func() {
		_ = d.socket.Close()
		_ = d.control.Close()
	}
	defer time.AfterFunc(closeTimeout, end).Stop()
	_ = d.conn.Close(websocket.StatusNormalClosure, "") // It may have ended already.
	end()
}
