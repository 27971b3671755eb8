// Package ws accepts WebSocket connections in a module.
package ws

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"

	"nhooyr.io/websocket"
)

// Subprotocol is offered by browsers beside their token, and must then be chosen.
const Subprotocol = "sig.v1"

// Conn is an accepted connection. One goroutine may read while others write.
type Conn struct{ library *websocket.Conn }

// Read returns the next message, and answers control frames on the way. If ctx ends, so does the connection.
func (c *Conn) Read(ctx context.Context) ([]byte, error) {
	_, message, err := c.library.Read(ctx)
	return message, err
}

// Write sends a text message.
func (c *Conn) Write(ctx context.Context, message []byte) error {
	return c.library.Write(ctx, websocket.MessageText, message)
}

// Close ends the connection with a close frame, and waits a few seconds for the answer.
func (c *Conn) Close(code CloseCode, reason string) error { return c.library.Close(code, reason) }

// CloseNow ends the connection without one.
func (c *Conn) CloseNow() error { return c.library.CloseNow() }

// CloseCode is the status in a close frame.
type CloseCode = websocket.StatusCode

// The close codes in use.
const (
	CloseNormal        = websocket.StatusNormalClosure
	CloseGoingAway     = websocket.StatusGoingAway
	CloseProtocolError = websocket.StatusProtocolError
	CloseInvalidText   = websocket.StatusInvalidFramePayloadData
	CloseTooBig        = websocket.StatusMessageTooBig
	CloseTryAgainLater = websocket.StatusTryAgainLater
)

// ReceivedClose reports whether a read ended with err because the peer sent a valid close frame.
func ReceivedClose(err error) (reason string, closed bool) {
	frame, closed := errors.AsType[websocket.CloseError](err)
	return frame.Reason, closed
}

// Accept completes an upgrade that the HTTP server has checked, its origin included.
func Accept(w http.ResponseWriter, r *http.Request) (*Conn, error) {
	library, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{Subprotocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	return &Conn{library}, nil
}

// AcceptOver is [Accept] with a layer between the library and the socket. wrap gets the socket and
// the bytes that were read past the request; all that the library reads and writes passes through
// what it returns.
func AcceptOver(w http.ResponseWriter, r *http.Request, wrap func(socket net.Conn, early []byte) net.Conn) (*Conn, error) {
	return Accept(wrappingHijacker{w, wrap}, r)
}

type wrappingHijacker struct {
	http.ResponseWriter
	wrap func(net.Conn, []byte) net.Conn
}

func (h wrappingHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	layer := h.wrap(socket, early)
	const bufferSize = 256 // Holds any control frame, so that each is one write.
	return layer, bufio.NewReadWriter(bufio.NewReaderSize(layer, bufferSize), bufio.NewWriterSize(layer, bufferSize)), nil
}
