package main

import (
	"strconv"

	"github.com/sighost/sighost/plugins/internal/recent"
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

// appendNumber leaves out 0.
func appendNumber(message []byte, key string, number int64) []byte {
	if number == 0 {
		return message
	}
	return strconv.AppendInt(append(message, `,"`+key+`":`...), number, 10)
}

// laneOpening is opening, and for a wildcard also names the terminal.
func laneOpening(op string, l *lane) []byte {
	return appendField(opening(op, l.id), "terminal", l.label)
}

func framed(message []byte) []byte { return wsio.AppendFrame(nil, wsio.OpText, append(message, '}')) }

func subscribedFrame(id string, dir terminal.Dir, index int64) []byte {
	message := appendField(opening("subscribed", id), "dir", string(dir))
	return framed(appendNumber(message, "idx", index))
}

func resetFrame(l *lane, index int64) []byte {
	return framed(appendNumber(laneOpening("reset", l), "idx", index))
}

func droppedFrame(l *lane, g gap) []byte {
	message := appendNumber(laneOpening("dropped", l), "count", int64(g.Count))
	if g.Inexact {
		message = append(message, `,"exact":false`...)
	}
	message = appendNumber(message, "idx", g.index)
	if l.packed { // A plain client gets no field that it does not know.
		message = appendField(message, "reason", causeNames[g.cause])
	}
	return framed(message)
}

// matchedFrame announces a wildcard's terminal. ring is nil if its signals will have no indices.
func matchedFrame(l *lane, index int64, ring *recent.Ring) []byte {
	message := laneOpening("matched", l)
	if ring != nil {
		message = appendNumber(message, "idx", index)
		message = appendNumber(message, "epoch", ring.Epoch())
		message = appendNumber(message, "exact_from", ring.ExactFrom())
	}
	return framed(message)
}

func listedFrame(id string) []byte { return framed(opening("listed", id)) }

func goneFrame(l *lane) []byte { return framed(laneOpening("gone", l)) }

func errorFrame(id string, r *refusal) []byte {
	return framed(appendField(appendField(opening("error", id), "error", r.code), "message", r.message))
}

func closeFrame(code ws.CloseCode, reason string) []byte {
	return wsio.AppendFrame(nil, wsio.OpClose, append([]byte{byte(code >> 8), byte(code)}, reason...))
}

var pingFrame = wsio.AppendFrame(nil, wsio.OpPing, nil)
