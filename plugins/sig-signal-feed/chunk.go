package main

import (
	"encoding/binary"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
)

// chunk is consecutive values of one terminal, with their times. It never changes, and all
// subscriptions of a view share it: those with packed frames its signals, the others its JSON.
type chunk struct {
	signals value.Batch
	indices []int64 // one for each value, or nil
	label   string  // the terminal, if messages name it
	// packedIndices is indices as a packed frame has them.
	packedIndices []byte

	// The chunk's memory is noted in the account until its last holder has released it.
	account *budget.Account
	holders atomic.Int32
	memory  atomic.Int64

	encodeOnce sync.Once
	encoded    *jsonText

	stripOnce sync.Once
	stripped  []byte

	// The latest result of prefix, which most backlogs ask for alike. The topic's lock guards it.
	head      *chunk
	headLimit room
}

// newChunk returns a chunk that the caller holds.
func newChunk(signals value.Batch, indices []int64, label string, account *budget.Account) *chunk {
	const overhead = 256
	c := &chunk{signals: signals, indices: indices, label: label, packedIndices: packIndices(indices), account: account}
	c.hold()
	c.charge(overhead + len(signals.Packed()) + 8*len(indices))
	return c
}

// packIndices writes the first index, and then the step to each next one. Steps of 1 at the end are left out.
func packIndices(indices []int64) (packed []byte) {
	end := len(indices)
	for end > 1 && indices[end-1] == indices[end-2]+1 {
		end--
	}
	var previous int64
	for _, index := range indices[:end] {
		packed = binary.AppendUvarint(packed, uint64(index-previous))
		previous = index
	}
	return packed
}

func (c *chunk) count() int { return c.signals.Len() }

func (c *chunk) bytes() int { return len(c.signals.Packed()) }

// lastIndex returns 0 for a chunk without indices.
func (c *chunk) lastIndex() int64 {
	if c.indices == nil {
		return 0
	}
	return c.indices[len(c.indices)-1]
}

func (c *chunk) charge(bytes int) {
	c.memory.Add(int64(bytes))
	c.account.Add(bytes)
}

// hold may be called only while someone else holds the chunk.
func (c *chunk) hold() { c.holders.Add(1) }

func (c *chunk) release() {
	left := c.holders.Add(-1)
	if left > 0 {
		return
	}
	c.account.Add(-int(c.memory.Load()))
	if c.head != nil {
		c.head.release()
	}
	if c.encoded != nil {
		c.encoded.recycle()
	}
}

// room is what a backlog can still take.
type room struct {
	signals, bytes int
	// empty lets one signal of any size in, or a large rare one would always be lost.
	empty bool
}

// prefix returns a chunk of the first values that fit, or nil if none does. It is held as long as c is,
// or until the next call.
func (c *chunk) prefix(limit room) *chunk {
	switch {
	case c.count() <= limit.signals && c.bytes() <= limit.bytes:
		return c
	case limit.signals <= 0:
		return nil
	case c.head != nil && c.headLimit == limit:
		return c.head
	}
	var head timedBatch
	for s := range c.signals.Borrowed() {
		fits := head.Len() < limit.signals && len(head.Packed())+s.Value.Size() <= limit.bytes
		if !fits && (head.Len() > 0 || !limit.empty) {
			break
		}
		head.add(&s)
	}
	switch head.Len() {
	case 0:
		return nil
	case c.count():
		return c
	}
	var indices []int64
	if c.indices != nil {
		indices = slices.Clone(c.indices[:head.Len()])
	}
	if c.head != nil {
		c.head.release()
	}
	c.head = newChunk(head.Batch, indices, c.label, c.account)
	c.headLimit = limit
	return c.head
}

// packed returns the signals for a packed frame. Own times are left out for a client that has not asked
// for them, and would not know their tag.
func (c *chunk) packed(withOwnTimes bool) []byte {
	if withOwnTimes || !c.signals.HasOwnTimes() {
		return c.signals.Packed()
	}
	c.stripOnce.Do(func() {
		c.stripped = c.signals.WithoutOwnTimes().Packed()
		c.charge(cap(c.stripped))
	})
	return c.stripped
}

// jsonText is a chunk as JSON: of each message, all that follows its seq.
type jsonText struct {
	text []byte
	// ends has where each message ends in text.
	ends   []uint32
	pooled bool
}

var jsonTexts = sync.Pool{New: func() any { return &jsonText{pooled: true} }}

func (j *jsonText) recycle() {
	if j.pooled {
		j.text, j.ends = j.text[:0], j.ends[:0]
		jsonTexts.Put(j)
	}
}

// json encodes the chunk if nobody has yet, and waits if somebody is doing so. The result is good while
// the caller holds the chunk.
func (c *chunk) json() *jsonText {
	c.encodeOnce.Do(c.encode)
	return c.encoded
}

func (c *chunk) encode() {
	j := jsonTexts.Get().(*jsonText)
	text, ends := j.text, j.ends
	label := appendField(nil, "terminal", c.label)
	for s := range c.signals.Borrowed() {
		if label != nil {
			text = append(text, label...)
		}
		if c.indices != nil {
			text = append(text, `,"idx":`...)
			text = strconv.AppendInt(text, c.indices[len(ends)], 10)
		}
		text = envelope.Append(append(text, ','), s.Time, s.At, s.Value)
		text = append(text, '}')
		ends = append(ends, uint32(len(text)))
	}
	j.text, j.ends = text, ends

	c.encoded = j
	if len(text) < cap(text)/4 { // A short text must not keep a large buffer from the pool.
		c.encoded = &jsonText{text: slices.Clone(text), ends: slices.Clone(ends)}
		j.recycle()
	}
	c.charge(cap(c.encoded.text) + 4*cap(c.encoded.ends))
}
