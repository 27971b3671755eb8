package main

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A chunk ends at either limit, so that the writers start early and subscriptions take turns.
const (
	chunkBytes   = 128 << 10
	chunkSignals = 1024
)

// chunk is consecutive signals as JSON: of each message, all that follows its seq. It never changes,
// and every subscription shares it.
type chunk struct {
	text []byte
	// bounds has one more entry than there are signals: signal i is text[bounds[i]:bounds[i+1]].
	bounds []uint32
}

// part is the first count signals of a chunk, or a gap.
type part struct {
	chunk *chunk
	count int
	lost  uint64
}

func (p part) textBytes() int {
	if p.count == 0 {
		return 0
	}
	return int(p.chunk.bounds[p.count])
}

var scratchChunks = sync.Pool{New: func() any { return &chunk{bounds: []uint32{0}} }}

// encoder turns signals into parts. Consecutive gaps become one.
type encoder struct {
	indexed bool
	deliver func(part)

	scratch *chunk
	lost    uint64

	// Most signals have the time and type of the one before.
	fields []byte
	millis int64
	kind   value.Kind
}

func (e *encoder) add(s *value.Signal, index int64) {
	if e.lost > 0 {
		e.flush()
	}
	if e.scratch == nil {
		e.scratch = scratchChunks.Get().(*chunk)
	}
	if millis, kind := s.Time/int64(time.Millisecond), s.Value.Kind(); millis != e.millis || kind != e.kind || e.fields == nil {
		e.millis, e.kind = millis, kind
		e.fields = strconv.AppendInt(append(e.fields[:0], `,"t":`...), millis, 10)
		e.fields = append(append(append(e.fields, `,"type":"`...), kind.String()...), `","value":`...)
	}
	c := e.scratch
	text := c.text
	if e.indexed {
		text = strconv.AppendInt(append(text, `,"idx":`...), index, 10)
	}
	c.text = append(s.Value.AppendJSON(append(text, e.fields...)), '}')
	c.bounds = append(c.bounds, uint32(len(c.text)))
	if len(c.text) >= chunkBytes || len(c.bounds) > chunkSignals {
		e.flush()
	}
}

func (e *encoder) addLost(count uint64) { e.lost += count }

func (e *encoder) empty() bool { return e.scratch == nil && e.lost == 0 }

func (e *encoder) flush() {
	if c := e.scratch; c != nil {
		p := part{chunk: &chunk{slices.Clone(c.text), slices.Clone(c.bounds)}, count: len(c.bounds) - 1}
		c.text, c.bounds, e.scratch = c.text[:0], c.bounds[:1], nil
		scratchChunks.Put(c)
		e.deliver(p)
	}
	if e.lost > 0 {
		e.deliver(part{lost: e.lost})
		e.lost = 0
	}
}
