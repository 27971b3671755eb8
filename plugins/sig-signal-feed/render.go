package main

import (
	"encoding/binary"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// envelopeBytes is about what JSON adds to a packed value: its time and its type.
const envelopeBytes = 44

// packedSignals is the first byte of a packed frame.
const packedSignals = 1

// estimate returns about how many bytes render writes for p.
func (l *lane) estimate(p part) int {
	const framingBytes = 44 // with a message's op and seq
	overhead := framingBytes + len(l.id) + len(l.label) + envelopeBytes
	switch {
	case p.chunk == nil:
		return overhead
	case l.packed:
		return overhead + p.chunk.bytes()
	default:
		return overhead*p.chunk.count() + p.chunk.bytes()
	}
}

// render adds the frames of a part to a write, and numbers its signals.
func (l *lane) render(w *workspace, p part) {
	switch {
	case p.chunk == nil:
		w.frames = append(w.frames, droppedFrame(l, p.gap)...)
	case l.packed:
		l.renderPacked(w, p.chunk)
	default:
		l.seq.render(w, p.chunk.json(), l.batch && p.chunk.count() > 1)
	}
}

// renderPacked writes the frame that docs/feed.md specifies.
func (l *lane) renderPacked(w *workspace, c *chunk) {
	signals := c.packed(l.ownTimes)
	head := w.scratch[:0]
	head = append(head, packedSignals)
	head = appendWithLength(head, l.id)
	head = appendWithLength(head, l.label)
	head = binary.AppendUvarint(head, l.seq.next)
	head = appendWithLength(head, c.packedIndices)
	w.scratch = head
	w.frames = wsio.AppendHeader(w.frames, wsio.OpBinary, len(head)+len(signals))
	w.frames = append(append(w.frames, head...), signals...)
	l.seq.next += uint64(c.count())
}

func appendWithLength[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}
