package main

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// sequence numbers a subscription's signals, and writes its JSON messages.
type sequence struct {
	next    uint64
	opening []byte // a message up to its seq
}

func newSequence(id string) sequence {
	return sequence{opening: append(opening("signal", id), `,"seq":`...)}
}

// appendHead appends the next message up to the end of its seq.
func (s *sequence) appendHead(dst []byte) []byte {
	return strconv.AppendUint(append(dst, s.opening...), s.next, 10)
}

// render adds the messages of a chunk to a write: each as a frame, or all as one array.
func (s *sequence) render(w *workspace, j *jsonText, asArray bool) {
	begin := len(w.frames)
	start, ends := uint32(0), j.ends
	for len(ends) > 0 {
		w.scratch = s.appendHead(w.scratch[:0])
		var done int
		w.frames, done = s.renderRun(w.frames, w.scratch, j.text, start, ends, asArray)
		if done == 0 {
			renderOne(w, w.scratch, j.text[start:ends[0]], asArray)
			done = 1
		}
		s.next += uint64(done)
		start, ends = ends[done-1], ends[done:]
	}
	if asArray {
		w.frames[begin] = '[' // In place of the first comma.
		w.frames = append(w.frames, ']')
		header := wsio.AppendHeader(w.scratch[:0], wsio.OpText, len(w.frames)-begin)
		w.frames = slices.Insert(w.frames, begin, header...)
	}
}

func renderOne(w *workspace, head, text []byte, asArray bool) {
	if asArray {
		w.frames = append(w.frames, ',')
	} else {
		w.frames = wsio.AppendHeader(w.frames, wsio.OpText, len(head)+len(text))
	}
	w.frames = append(append(w.frames, head...), text...)
}

// A head and a short text each fit in a block, which the processor copies without a call or a branch.
const (
	headBlock = 64
	textBlock = 64
)

// renderRun renders the first messages for as long as their heads differ from the first one's only in the last
// two digits. It says how many that were. Most of a flood goes this way.
func (s *sequence) renderRun(frames, firstHead, text []byte, start uint32, ends []uint32, asArray bool) (more []byte, done int) {
	headSize := len(firstHead)
	if s.next < 10 || headSize > headBlock {
		return frames, 0
	}
	var head [headBlock]byte
	copy(head[:], firstHead)
	digits := digitPairs[s.next%100:]
	ends = ends[:min(len(ends), len(digits))]
	frames = slices.Grow(frames, len(ends)*(wsio.MaxHeaderSize+headSize)+int(ends[len(ends)-1]-start)+headBlock+textBlock)
	text = text[:cap(text)]
	for i, end := range ends {
		size := int(end - start)
		if asArray {
			frames = append(frames, ',')
		} else {
			frames = wsio.AppendHeader(frames, wsio.OpText, headSize+size)
		}
		at := len(frames)
		room := frames[at : at+headBlock+textBlock : at+headBlock+textBlock]
		*(*[headBlock]byte)(room) = head
		binary.LittleEndian.PutUint16(room[headSize-2:headSize], digits[i])
		frames = frames[:at+headSize+size]
		if size <= textBlock && int(start)+textBlock <= len(text) {
			copyBlock(room[headSize:headSize+textBlock], text[int(start):int(start)+textBlock])
		} else {
			copy(frames[at+headSize:], text[start:end])
		}
		start = end
	}
	return frames, len(ends)
}

// copyBlock copies textBlock bytes, in the largest steps that Go does without a call.
func copyBlock(to, from []byte) {
	type quarter = [textBlock / 4]byte
	*(*quarter)(to) = quarter(from)
	*(*quarter)(to[16:]) = quarter(from[16:])
	*(*quarter)(to[32:]) = quarter(from[32:])
	*(*quarter)(to[48:]) = quarter(from[48:])
}

// digitPairs has 00 to 99, the first digit in the lower byte.
var digitPairs = func() (pairs [100]uint16) {
	for n := range pairs {
		pairs[n] = uint16('0'+n/10) | uint16('0'+n%10)<<8
	}
	return pairs
}()
