package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/ws"
	"github.com/sighost/sighost/sdk/x/wsio"
)

const (
	maxFramePayload   = 4096
	maxControlPayload = 125
	readStep          = 256
)

// violation is a frame that the feed answers with a close.
type violation struct {
	code   ws.CloseCode
	reason string
}

// checkFrame looks at the start of data. It returns the size of the frame there if all of it has
// come, and refuses a frame as soon as its header has.
func checkFrame(data []byte) (size int, refused *violation) {
	h, complete := wsio.ParseHeader(data)
	if !complete {
		return 0, nil
	}
	control := h.Opcode == wsio.OpClose || h.Opcode == wsio.OpPing || h.Opcode == wsio.OpPong
	var problem string
	switch {
	case h.Reserved:
		problem = "a reserved bit is set"
	case !h.Masked:
		problem = "a client's frames must be masked"
	case !h.Final || h.Opcode == wsio.OpContinuation:
		problem = "messages must not be fragmented"
	case h.Opcode != wsio.OpText && !control:
		problem = "only text messages are accepted"
	case control && h.Length > maxControlPayload:
		problem = "a control frame is too long"
	case h.Length > maxFramePayload:
		return 0, &violation{ws.CloseTooBig, fmt.Sprintf("a message may have %d bytes", maxFramePayload)}
	case len(data) < h.Size+int(h.Length):
		return 0, nil
	default:
		return h.Size + int(h.Length), nil
	}
	return 0, &violation{ws.CloseProtocolError, problem}
}

// inbound is the socket as the WebSocket library sees it. The library accepts frames that the feed
// must refuse, and would write around the connection's queue; so it is given only whole, checked
// frames, and its pongs join the queue. Only the session's goroutine reads it.
type inbound struct {
	net.Conn
	connection *connection
	received   []byte
	checked    int           // how much of received the library may have
	heard      time.Duration // on the connection's reading clock
}

func newInbound(c *connection, early []byte) *inbound {
	return &inbound{Conn: c.socket, connection: c, received: slices.Clone(early), heard: c.readingClock()}
}

func (in *inbound) Read(p []byte) (int, error) {
	for in.checked == 0 {
		open := in.connection.awaitReadTurn()
		if !open {
			return 0, net.ErrClosed
		}
		in.checkOrReceive()
	}
	n := copy(p, in.received[:in.checked])
	in.received = slices.Delete(in.received, 0, n)
	in.checked -= n
	return n, nil
}

// checkOrReceive checks the next frame if all of it is there, and otherwise waits for more.
func (in *inbound) checkOrReceive() {
	size, refused := checkFrame(in.received)
	switch {
	case refused != nil:
		in.connection.close(refused.code, refused.reason)
	case size > 0:
		in.checked = size
	default:
		alive := in.receive()
		if !alive {
			in.connection.drop()
		}
	}
}

// receive waits for more bytes, and reports whether the client is still there.
func (in *inbound) receive() bool {
	c := in.connection
	const minWait = 10 * time.Millisecond // A deadline that has passed would hide bytes that have come.
	left := func() time.Duration { return in.heard + c.settings.silenceTimeout - c.readingClock() }
	_ = in.SetReadDeadline(time.Now().Add(max(left(), minWait)))

	in.received = slices.Grow(in.received, readStep)
	n, err := in.Conn.Read(in.received[len(in.received):cap(in.received)])
	in.received = in.received[:len(in.received)+n]
	if n > 0 {
		in.heard = c.readingClock()
	}
	return err == nil || (errors.Is(err, os.ErrDeadlineExceeded) && left() > 0)
}

// Write gets one control frame at a time. The session chooses the close frame itself.
func (in *inbound) Write(frame []byte) (int, error) {
	if h, _ := wsio.ParseHeader(frame); h.Opcode == wsio.OpPong {
		in.connection.send(slices.Clone(frame))
	}
	return len(frame), nil
}

// Close leaves the socket to the connection, which has a close frame to send.
func (in *inbound) Close() error { return nil }
