package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/ws"
	"github.com/sighost/sighost/sdk/x/wsio"
)

const (
	maxFramePayload   = 4096
	maxControlPayload = 125
	// An idle client sends only pongs, which fit in idleRead. What is longer is read in steps of busyRead.
	idleRead = 16
	busyRead = 1024
	notUTF8  = "the text is not UTF-8"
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

// answerToClose returns the code and the reason that answer a client's close frame.
func answerToClose(payload []byte) (ws.CloseCode, string) {
	switch {
	case len(payload) == 0:
		return ws.CloseNormal, ""
	case len(payload) == 1 || !mayBeSent(binary.BigEndian.Uint16(payload)):
		return ws.CloseProtocolError, "the close frame is invalid"
	case !utf8.Valid(payload[2:]):
		return ws.CloseInvalidText, notUTF8
	default:
		return ws.CloseNormal, ""
	}
}

// mayBeSent holds a close code to RFC 6455, section 7.4, and the codes that IANA has added.
func mayBeSent(code uint16) bool {
	return code >= 1000 && code <= 1003 || code >= 1007 && code <= 1014 || code >= 3000 && code <= 4999
}

// inbound reads a client's frames. The WebSocket library would accept some that the feed must refuse,
// and write its answers around the connection's queue. One goroutine at a time may use it.
type inbound struct {
	connection *connection
	received   []byte
	heard      time.Duration // on the connection's reading clock
}

// next waits for a frame, and while the connection is behind. It closes the connection at a frame that
// is refused, and drops one whose client has gone.
func (in *inbound) next() (op wsio.Opcode, payload []byte, open bool) {
	for in.connection.awaitReadTurn() {
		size, refused := checkFrame(in.received)
		switch {
		case refused != nil:
			in.connection.close(refused.code, refused.reason)
		case size > 0:
			op, payload = in.take(size)
			return op, payload, true
		default:
			alive := in.receive()
			if !alive {
				in.connection.drop()
			}
		}
	}
	return 0, nil, false
}

// take removes a frame that has been checked, and unmasks it.
func (in *inbound) take(size int) (wsio.Opcode, []byte) {
	h, _ := wsio.ParseHeader(in.received)
	mask, payload := in.received[h.Size-4:h.Size], in.received[h.Size:size]
	for i := range payload {
		payload[i] ^= mask[i%4]
	}
	in.received = in.received[size:]
	if len(in.received) == 0 {
		in.received = nil
	}
	return h.Opcode, payload
}

// receive waits for more bytes, and reports whether the client is still there.
func (in *inbound) receive() bool {
	c := in.connection
	const minWait = 10 * time.Millisecond // A deadline that has passed would hide bytes that have come.
	left := func() time.Duration { return in.heard + c.settings.silenceTimeout - c.readingClock() }
	_ = c.socket.SetReadDeadline(time.Now().Add(max(left(), minWait)))

	room := busyRead
	if len(in.received) == 0 {
		room = idleRead
	}
	in.received = slices.Grow(in.received, room)
	n, err := c.socket.Read(in.received[len(in.received):cap(in.received)])
	in.received = in.received[:len(in.received)+n]
	if n > 0 {
		in.heard = c.readingClock()
	}
	return err == nil || (errors.Is(err, os.ErrDeadlineExceeded) && left() > 0)
}
