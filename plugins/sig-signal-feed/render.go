package main

import (
	"encoding/binary"
	"slices"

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

// render adds the frames of a part to a write, and numbers its signals. The write may point into the chunk.
func (l *lane) render(w *workspace, p part) {
	switch {
	case p.chunk == nil:
		w.frames = append(w.frames, droppedFrame(l, p.gap)...)
	case l.packed:
		l.renderPacked(w, p.chunk)
	case l.batch && p.chunk.count() > 1:
		w.frames = l.seq.renderArray(w.frames, p.chunk.json())
	default:
		l.seq.renderEach(w, p.chunk.json())
	}
}

// renderPacked writes the frame that docs/feed.md specifies.
func (l *lane) renderPacked(w *workspace, c *chunk) {
	head := w.scratch[:0]
	head = append(head, packedSignals)
	head = appendWithLength(head, l.id)
	head = appendWithLength(head, l.label)
	head = binary.AppendUvarint(head, l.seq.packed)
	head = appendWithLength(head, c.packedIndices)
	w.scratch = head
	w.frames = wsio.AppendHeader(w.frames, wsio.OpBinary, len(head)+c.bytes())
	w.frames = append(w.frames, head...)
	w.add(c.signals.Packed())
	l.seq.packed += uint64(c.count())
}

func appendWithLength[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// sequence numbers a subscription's signals.
type sequence struct {
	// packed is the next seq in packed frames.
	packed uint64
	// head is the next JSON message up to the last digit of its seq, which is units. Copying bytes
	// that have just been changed is slow, and so head changes only every tenth time.
	head  []byte
	units byte
}

func newSequence(id string) sequence {
	return sequence{head: append(opening("signal", id), `,"seq":`...)}
}

func (s *sequence) renderEach(w *workspace, j *jsonText) {
	start, ends := uint32(0), j.ends
	for len(ends) > 0 {
		var done int
		w.frames, done = s.renderShort(w.frames, j.text, start, ends)
		if done == 0 {
			text := j.text[start:ends[0]]
			w.frames = wsio.AppendHeader(w.frames, wsio.OpText, len(s.head)+1+len(text))
			w.frames = s.appendHead(w.frames)
			w.add(text)
			s.advance()
			done = 1
		}
		start, ends = ends[done-1], ends[done:]
	}
}

// A short message's head and text each fit in a block, which the processor copies without a call or a branch.
const (
	headBlock = 48
	textBlock = 64
)

// renderShort renders the first messages as long as they are short and their head stays the same, and
// says how many that were. Most of a flood of numbers goes this way.
func (s *sequence) renderShort(frames, text []byte, start uint32, ends []uint32) (more []byte, done int) {
	const headerSize = 2
	unitsAt := headerSize + len(s.head)
	if unitsAt >= headBlock || ends[0]-start > textBlock {
		return frames, 0
	}
	var head [headBlock]byte
	wsio.AppendHeader(head[:0], wsio.OpText, 0)
	copy(head[headerSize:], s.head)
	ends = ends[:min(len(ends), 10-int(s.units))]
	at := len(frames)
	frames = slices.Grow(frames, len(ends)*(headBlock+textBlock))
	frames, text = frames[:cap(frames)], text[:cap(text)]
	for _, end := range ends {
		size := int(end - start)
		if size > textBlock || int(start)+textBlock > len(text) {
			break
		}
		frame := (*[headBlock + textBlock]byte)(frames[at:])
		block := [textBlock]byte(text[start:])
		*(*[headBlock]byte)(frame[:]) = head
		frame[1] = byte(len(s.head) + 1 + size)
		frame[unitsAt] = '0' + s.units + byte(done)
		*(*[textBlock]byte)(frame[unitsAt+1:]) = block
		at += unitsAt + 1 + size
		start = end
		done++
	}
	s.units += byte(done)
	if s.units == 10 {
		s.carry()
	}
	return frames[:at], done
}

func (s *sequence) renderArray(frames []byte, j *jsonText) []byte {
	begin, start, separator := len(frames), uint32(0), byte('[')
	for _, end := range j.ends {
		frames = s.appendHead(append(frames, separator))
		frames = append(frames, j.text[start:end]...)
		start, separator = end, ','
		s.advance()
	}
	frames = append(frames, ']')
	var header [wsio.MaxHeaderSize]byte
	return slices.Insert(frames, begin, wsio.AppendHeader(header[:0], wsio.OpText, len(frames)-begin)...)
}

func (s *sequence) appendHead(dst []byte) []byte {
	return append(append(dst, s.head...), '0'+s.units)
}

func (s *sequence) advance() {
	s.units++
	if s.units == 10 {
		s.carry()
	}
}

// carry moves ten units into the digits that end head.
func (s *sequence) carry() {
	s.units = 0
	at := len(s.head) - 1
	for ; s.head[at] == '9'; at-- {
		s.head[at] = '0'
	}
	if s.head[at] == ':' {
		s.head = slices.Insert(s.head, at+1, '1')
	} else {
		s.head[at]++
	}
}
