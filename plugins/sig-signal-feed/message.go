package main

import (
	"strconv"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/ws"
	"github.com/sighost/sighost/sdk/x/wsio"
)

// opening returns the start of a server's message: its op, and its id if there is one.
func opening(op, id string) []byte {
	return appendField([]byte(`{"op":"`+op+`"`), "id", id)
}

// appendField leaves out an empty text.
func appendField(message []byte, key, text string) []byte {
	if text == "" {
		return message
	}
	return value.String(text).AppendJSON(append(message, `,"`+key+`":`...))
}

func framed(message []byte) []byte { return wsio.AppendFrame(nil, wsio.OpText, append(message, '}')) }

func subscribedFrame(id string, dir terminal.Dir) []byte {
	return framed(appendField(opening("subscribed", id), "dir", string(dir)))
}

func resetFrame(id string) []byte { return framed(opening("reset", id)) }

func droppedFrame(id string, count uint64) []byte {
	return framed(strconv.AppendUint(append(opening("dropped", id), `,"count":`...), count, 10))
}

func errorFrame(id string, r *refusal) []byte {
	return framed(appendField(appendField(opening("error", id), "error", r.code), "message", r.message))
}

func closeFrame(code ws.CloseCode, reason string) []byte {
	return wsio.AppendFrame(nil, wsio.OpClose, append([]byte{byte(code >> 8), byte(code)}, reason...))
}

var pingFrame = wsio.AppendFrame(nil, wsio.OpPing, nil)
