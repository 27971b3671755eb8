package main

import (
	"slices"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/value"
)

// part is a step of a terminal's stream: a chunk, or else a gap.
type part struct {
	chunk *chunk
	gap   gap
}

// gap is signals that a subscription does not get.
type gap struct {
	value.Gap
	// index is the last one that the gap covers, or 0 without indices.
	index int64
	cause cause
}

// cause is why signals were left out, where a viewer can do something about it.
type cause uint8

const (
	otherCause cause = iota
	tooLarge
	tooCostly
)

var causeNames = [...]string{tooLarge: "too_large", tooCostly: "too_costly"}

// extend makes g stand for a later gap too.
func (g *gap) extend(later gap) {
	switch {
	case later.Count == 0:
	case g.Count == 0:
		*g = later
	default:
		g.Gap, g.index = g.Plus(later.Gap), later.index
		if g.cause != later.cause {
			g.cause = otherCause
		}
	}
}

// asGap returns what stands for p if it is not delivered.
func (p part) asGap() gap {
	if p.chunk == nil {
		return p.gap
	}
	return gap{Gap: value.Gap{Count: uint64(p.chunk.count())}, index: p.chunk.lastIndex()}
}

func (p part) hold() {
	if p.chunk != nil {
		p.chunk.hold()
	}
}

func (p part) release() {
	if p.chunk != nil {
		p.chunk.release()
	}
}

// timedBatch is a batch that notes a time only where it changes.
type timedBatch struct {
	value.Batch
	time int64
}

func (b *timedBatch) add(s *value.Signal) {
	if s.Time != b.time || b.Len() == 0 {
		b.time = s.Time
		b.SetTime(s.Time)
	}
	b.AddAt(s.Value, s.At)
}

// A chunk ends at either limit, so that the writers start early and subscriptions take turns.
const (
	chunkBytes   = 64 << 10
	chunkSignals = 1024
)

// chunker turns signals into parts. Consecutive gaps become one.
type chunker struct {
	indexed bool
	label   string
	account *budget.Account
	// deliver gets each part, and holds its chunk if it keeps it.
	deliver func(part)

	// The gathered values come before the gap.
	values  timedBatch
	indices []int64
	gap     gap
}

func (c *chunker) add(s *value.Signal, index int64) {
	if c.gap.Count > 0 {
		c.flush()
	}
	c.values.add(s)
	if c.indexed {
		c.indices = append(c.indices, index)
	}
	if len(c.values.Packed()) >= chunkBytes || c.values.Len() >= chunkSignals {
		c.flushValues()
	}
}

// addWhole makes a chunk of a batch as it is. The batch has no gap, and the chunker no indices.
func (c *chunker) addWhole(batch value.Batch) {
	c.flush()
	c.deliverChunk(batch, nil)
}

func (c *chunker) addGap(g gap) {
	if !c.indexed {
		g.index = 0
	}
	c.gap.extend(g)
}

func (c *chunker) empty() bool { return c.values.Len() == 0 && c.gap.Count == 0 }

// flush delivers all that has gathered.
func (c *chunker) flush() {
	c.flushValues()
	const keptBytes = 4 << 10 // Thousands of idle terminals must not each keep room for a whole chunk.
	if cap(c.values.Packed())+8*cap(c.indices) > keptBytes {
		c.values, c.indices = timedBatch{}, nil
	}
	if c.gap.Count > 0 {
		c.deliver(part{gap: c.gap})
		c.gap = gap{}
	}
}

func (c *chunker) flushValues() {
	if c.values.Len() == 0 {
		return
	}
	var signals value.Batch
	signals.Append(c.values.Batch)
	indices := slices.Clone(c.indices)
	c.values.Reset()
	c.indices = c.indices[:0]
	c.deliverChunk(signals, indices)
}

func (c *chunker) deliverChunk(signals value.Batch, indices []int64) {
	made := newChunk(signals, indices, c.label, c.account)
	c.deliver(part{chunk: made})
	made.release()
}
