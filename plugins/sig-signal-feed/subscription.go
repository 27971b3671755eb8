package main

import (
	"slices"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// subscription is one id on one connection.
type subscription struct {
	id         string
	connection *connection
	// batch lets a frame hold an array of signals.
	batch bool
	// frameOverhead estimates what each signal adds to its chunk's text.
	frameOverhead int

	// head is the next signal's message up to the last digit of its seq, which is units. Copying bytes
	// that have just been changed is slow, and so head changes only every tenth time. The writer owns both.
	head  []byte
	units byte

	// See the view's overflowed. The topic's lock guards these.
	overflowed bool
	unreported uint64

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
	switch {
	case p.lost > 0:
		w.frames = append(w.frames, droppedFrame(s.id, p.lost)...)
	case s.batch && p.count > 1:
		w.frames = s.renderArray(w.frames, p)
	default:
		s.renderEach(w, p)
	}
}

func (s *subscription) renderEach(w *workspace, p part) {
	frames, text, start := w.frames, p.chunk.text, uint32(0)
	for _, end := range p.chunk.bounds[1 : p.count+1] {
		frames = s.appendHead(wsio.AppendHeader(frames, wsio.OpText, len(s.head)+1+int(end-start)))
		if end-start < sharedFrom {
			frames = append(frames, text[start:end]...)
		} else {
			w.frames = frames
			w.share(text[start:end])
		}
		start = end
		s.advance()
	}
	w.frames = frames
}

func (s *subscription) renderArray(frames []byte, p part) []byte {
	begin, separator, bounds := len(frames), byte('['), p.chunk.bounds
	for i := range p.count {
		frames = append(s.appendHead(append(frames, separator)), p.chunk.text[bounds[i]:bounds[i+1]]...)
		separator = ','
		s.advance()
	}
	frames = append(frames, ']')
	var header [wsio.MaxHeaderSize]byte
	return slices.Insert(frames, begin, wsio.AppendHeader(header[:0], wsio.OpText, len(frames)-begin)...)
}

func (s *subscription) appendHead(dst []byte) []byte {
	return append(append(dst, s.head...), '0'+s.units)
}

func (s *subscription) advance() {
	if s.units++; s.units == 10 {
		s.carry()
	}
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
