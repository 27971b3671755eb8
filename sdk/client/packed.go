package client

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// packedSignals is the first byte of a packed frame.
const packedSignals = 1

var errBadHeader = errors.New("the server sent a packed frame with a malformed header")

// packedFrame is a binary frame of the feed, as docs/feed.md specifies it.
type packedFrame struct {
	terminal string
	// indices has varints: the first index, and then the step to each next one. Further steps are 1.
	indices []byte
	signals value.Batch
}

// parsePacked returns a frame, and the id of its subscription. Both point into data.
func parsePacked(data []byte) (id []byte, f packedFrame, err error) {
	if len(data) == 0 || data[0] != packedSignals {
		return nil, f, errBadHeader
	}
	header := headerReader{rest: data[1:]}
	id = header.field()
	f.terminal = string(header.field())
	header.number() // seq
	f.indices = header.field()
	indices := headerReader{rest: f.indices}
	for len(indices.rest) > 0 {
		indices.number()
	}
	if header.failed || indices.failed {
		return nil, f, errBadHeader
	}
	f.signals, err = value.ParseBatch(header.rest)
	if err != nil {
		return nil, f, fmt.Errorf("the server sent malformed %w", err)
	}
	if f.signals.Len() == 0 || f.signals.Lost() > 0 {
		return nil, f, errors.New("the server sent a packed frame with a gap, or without a value")
	}
	return id, f, nil
}

// headerReader reads varints. Once it has failed, it has nothing left.
type headerReader struct {
	rest   []byte
	failed bool
}

func (r *headerReader) number() uint64 {
	number, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = headerReader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

// field reads a length and that many bytes.
func (r *headerReader) field() []byte {
	length := r.number()
	if length > uint64(len(r.rest)) {
		*r = headerReader{failed: true}
		return nil
	}
	field := r.rest[:length]
	r.rest = r.rest[length:]
	return field
}

// indexRange returns the indices of the first and the last signal, or 0 and 0.
func (f *packedFrame) indexRange() (first, last int64) {
	if len(f.indices) == 0 {
		return 0, 0
	}
	steps := headerReader{rest: f.indices}
	first = int64(steps.number())
	last = first
	left := f.signals.Len() - 1
	for ; left > 0 && len(steps.rest) > 0; left-- {
		last += int64(steps.number())
	}
	return first, last + int64(left)
}

// appendEvents appends the frame's signals, with values that do not point into it.
func (f *packedFrame) appendEvents(events []Event) []Event {
	steps := headerReader{rest: f.indices}
	var index int64
	for s := range f.signals.Borrowed() {
		switch {
		case len(steps.rest) > 0:
			index += int64(steps.number())
		case len(f.indices) > 0:
			index++
		}
		events = append(events, Event{})
		event := &events[len(events)-1] // Filling it in place is twice as fast as copying it there.
		event.Value = s.Value.Clone()
		event.UnixMilli = s.Time / int64(time.Millisecond)
		event.At = s.At / int64(time.Millisecond)
		event.Index = index
		event.Terminal = f.terminal
	}
	return events
}

// dense reports whether the frame would take several times its memory as events.
func (f *packedFrame) dense() bool {
	const minSignals, maxBytesEach = 16, 64
	return f.signals.Len() >= minSignals && len(f.signals.Packed()) <= maxBytesEach*f.signals.Len()
}

// clone returns the frame in memory of its own.
func (f *packedFrame) clone() packedFrame {
	var signals value.Batch
	signals.Append(f.signals)
	return packedFrame{terminal: f.terminal, indices: append([]byte(nil), f.indices...), signals: signals}
}
