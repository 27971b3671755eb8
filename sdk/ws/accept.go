// Package ws accepts WebSocket connections in a module.
package ws

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"slices"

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

// Accept completes an upgrade that the HTTP server has checked, its origin included.
func Accept(w http.ResponseWriter, r *http.Request) (*Conn, error) {
	library, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{Subprotocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	return &Conn{library}, nil
}

// AcceptRaw is [Accept] for a caller that reads and writes frames itself, which spares each connection
// the library's goroutine and buffers. It returns the socket, and the bytes that were read past the request.
func AcceptRaw(w http.ResponseWriter, r *http.Request) (socket net.Conn, early []byte, err error) {
	kept := &keepSocket{ResponseWriter: w}
	conn, err := Accept(kept, r)
	if err != nil {
		return nil, nil, err
	}
	_ = conn.CloseNow() // It ends the library's goroutine, and closes only the stand-in.
	return kept.socket, kept.early, nil
}

// keepSocket gives the library a stand-in for the socket, once the handshake has been answered.
type keepSocket struct {
	http.ResponseWriter
	socket net.Conn
	early  []byte
}

func (k *keepSocket) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffered, err := http.NewResponseController(k.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	k.socket, k.early = socket, slices.Clone(early)
	return unclosable{socket}, buffered, nil
}

type unclosable struct{ net.Conn }

func (unclosable) Close() error { return nil }
