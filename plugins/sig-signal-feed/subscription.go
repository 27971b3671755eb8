package main

import (
	"slices"

	"github.com/sighost/sighost/sdk/ws"
)

// subscription is one id on one connection.
type subscription struct {
	id         string
	connection *connection
	// frameOverhead estimates what each signal adds to its chunk's text.
	frameOverhead int

	// head is the next signal's message up to the last digit of its seq, which is units. Copying bytes
	// that have just been changed is slow, and so head changes only every tenth time. The writer owns both.
	head  []byte
	units byte

	// What waits while the connection is behind. The connection's lock guards it.
	backlog        []part
	signals, bytes int
}

func newSubscription(id string, c *connection) *subscription {
	const headerAndDigits = 9
	head := append(opening("signal", id), `,"seq":`...)
	return &subscription{id: id, connection: c, head: head, frameOverhead: len(head) + headerAndDigits}
}

// render adds the frames of a part to a write, and numbers its signals.
func (s *subscription) render(w *workspace, p part) {
	if p.lost > 0 {
		w.frames = append(w.frames, droppedFrame(s.id, p.lost)...)
		return
	}
	frames, text, start := w.frames, p.chunk.text, uint32(0)
	for _, end := range p.chunk.bounds[1 : p.count+1] {
		frames = append(ws.AppendHeader(frames, ws.OpText, len(s.head)+1+int(end-start)), s.head...)
		if frames = append(frames, '0'+s.units); end-start < sharedFrom {
			frames = append(frames, text[start:end]...)
		} else {
			w.frames = frames
			w.share(text[start:end])
		}
		if start, s.units = end, s.units+1; s.units == 10 {
			s.carry()
		}
	}
	w.frames = frames
}

// carry moves ten units into the digits that end head.
func (s *subscription) carry() {
	at := len(s.head) - 1
	for s.units = 0; s.head[at] == '9'; at-- {
		s.head[at] = '0'
	}
	if s.head[at] == ':' {
		s.head = slices.Insert(s.head, at+1, '1')
	} else {
		s.head[at]++
	}
}
