package main

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/x/envelope"
)

// messageOverhead is about what a message and its place in a list take, apart from the body.
const messageOverhead = 192

// message is a signal that has been asked for. All who ask for it share one encoding.
type message struct {
	index int64
	time  int64 // in Unix nanoseconds
	body  []byte
	// exactFrom is the lowest index from which a jump to this message counts exactly what was missed.
	exactFrom int64
	// senders counts the answers that are writing it now, if it is large.
	senders atomic.Int64
}

func newMessage(entry recent.Entry, exactFrom int64) *message {
	const envelopeSize = 128
	body := make([]byte, 0, envelopeSize+entry.Value.Size())
	body = append(body, `{"idx":`...)
	body = strconv.AppendInt(body, entry.Index, 10)
	body = append(body, ',')
	body = envelope.Append(body, entry.Time, entry.At, entry.Value)
	if entry.Unindexed > 0 {
		body = append(body, `,"dropped":`...)
		body = strconv.AppendUint(body, entry.Unindexed, 10)
	}
	if entry.Inexact {
		body = append(body, `,"exact":false`...)
	}
	body = append(body, '}')
	if cap(body) > 2*len(body) {
		body = bytes.Clone(body)
	}
	return &message{index: entry.Index, time: entry.Time, body: body, exactFrom: exactFrom}
}

func (m *message) memory() int { return messageOverhead + cap(m.body) }

// messageCache keeps the encodings of buffered signals. Its owner locks it.
type messageCache struct {
	messages []*message // by index
	bytes    int
}

func (c *messageCache) search(index int64) (position int, found bool) {
	return slices.BinarySearchFunc(c.messages, index, func(m *message, index int64) int { return cmp.Compare(m.index, index) })
}

func (c *messageCache) get(index int64) *message {
	position, found := c.search(index)
	if !found {
		return nil
	}
	return c.messages[position]
}

func (c *messageCache) add(m *message) {
	position, _ := c.search(m.index)
	c.messages = slices.Insert(c.messages, position, m)
	c.bytes += m.memory()
}

// trim drops the messages below an index, and then the oldest until the rest fit in maxBytes.
func (c *messageCache) trim(below int64, maxBytes int) {
	for len(c.messages) > 0 && (c.messages[0].index < below || c.bytes > maxBytes) {
		c.bytes -= c.messages[0].memory()
		c.messages[0] = nil
		c.messages = c.messages[1:]
	}
}
