package main

import (
	"slices"

	"github.com/sighost/sighost/sdk/value"
)

type queueLimits struct{ queueSignals, queueBytes, maxUnsentBytes int }

// item is a lane's part, or else a ready frame.
type item struct {
	lane *lane
	part
	frame []byte
}

// size estimates the bytes that it takes on the wire.
func (it *item) size() int {
	if it.lane == nil {
		return len(it.frame)
	}
	return it.lane.estimate(it.part)
}

// backlog is what waits in a lane while its connection is behind.
type backlog struct {
	parts          []part
	signals, bytes int
}

func (b *backlog) addChunk(c *chunk) {
	c.hold()
	b.parts = append(b.parts, part{chunk: c})
	b.signals += c.count()
	b.bytes += c.bytes()
}

func (b *backlog) addGap(g gap) {
	last := len(b.parts) - 1
	switch {
	case g.Count == 0:
	case last >= 0 && b.parts[last].chunk == nil:
		b.parts[last].gap.extend(g)
	default:
		b.parts = append(b.parts, part{gap: g})
	}
}

// take removes the oldest part, which the caller then holds.
func (b *backlog) take() part {
	p := b.parts[0]
	b.parts[0] = part{}
	b.parts = b.parts[1:]
	if p.chunk != nil {
		b.signals -= p.chunk.count()
		b.bytes -= p.chunk.bytes()
	}
	return p
}

// queue decides what a connection sends, in what order, and what it loses. It holds the chunks that
// it has. Its owner locks it.
//
// Parts go straight to the outgoing items until too much is unsent. From then on each lane keeps a
// bounded backlog, and counts what does not fit as a gap. As room returns, the backlogs take turns.
type queue struct {
	queueLimits
	outgoing []item
	unsent   int     // outgoing, and what the writer has taken but not yet written
	turns    []*lane // those with a backlog; empty unless the queue is behind
}

func (q *queue) behind() bool { return q.unsent > q.maxUnsentBytes }

// push adds an item whether or not there is room.
func (q *queue) push(it item) {
	it.hold()
	q.outgoing = append(q.outgoing, it)
	q.unsent += it.size()
}

// offer reports whether there was room for all of p.
func (q *queue) offer(l *lane, p part) (whole bool) {
	if !q.behind() {
		q.push(item{lane: l, part: p})
		return true
	}
	b := &l.backlog
	if len(b.parts) == 0 {
		q.turns = append(q.turns, l)
	}
	if p.chunk == nil {
		b.addGap(p.gap)
		return true
	}
	fitting := 0
	kept := p.chunk.prefix(room{signals: q.queueSignals - b.signals, bytes: q.queueBytes - b.bytes, empty: b.signals == 0})
	if kept != nil {
		b.addChunk(kept)
		fitting = kept.count()
	}
	b.addGap(gap{Gap: value.Gap{Count: uint64(p.chunk.count() - fitting)}, index: p.chunk.lastIndex()})
	return kept == p.chunk
}

// take moves outgoing items to the writer, until they reach maxBytes. The writer then holds their chunks.
func (q *queue) take(into []item, maxBytes int) ([]item, int) {
	n, size := 0, 0
	for ; n < len(q.outgoing) && size < maxBytes; n++ {
		size += q.outgoing[n].size()
	}
	into = append(into, q.outgoing[:n]...)
	clear(q.outgoing[:n])
	const keptItems = 64
	switch {
	case n < len(q.outgoing):
		q.outgoing = q.outgoing[n:]
	case cap(q.outgoing) <= keptItems:
		q.outgoing = q.outgoing[:0]
	default:
		q.outgoing = nil
	}
	return into, size
}

// free gives the room of items that are no longer unsent to the backlogs, and reports whether there was any.
func (q *queue) free(size int) (hadRoom bool) {
	q.unsent -= size
	hadRoom = !q.behind()
	for len(q.turns) > 0 && !q.behind() {
		l := q.turns[0]
		q.turns = q.turns[1:]
		q.promote(l)
		if len(l.backlog.parts) > 0 {
			q.turns = append(q.turns, l)
		}
	}
	return hadRoom
}

// promote makes the oldest part of a lane's backlog outgoing.
func (q *queue) promote(l *lane) {
	p := l.backlog.take()
	q.push(item{lane: l, part: p})
	p.release()
}

// flush makes a lane's whole backlog outgoing.
func (q *queue) flush(l *lane) {
	if len(l.backlog.parts) == 0 {
		return
	}
	for len(l.backlog.parts) > 0 {
		q.promote(l)
	}
	q.turns = slices.DeleteFunc(q.turns, func(other *lane) bool { return other == l })
}

// flushAll makes everything outgoing, for a close.
func (q *queue) flushAll() {
	for _, l := range q.turns {
		for len(l.backlog.parts) > 0 {
			q.promote(l)
		}
	}
	q.turns = nil
}

// forget drops the backlogs of a subscription that has ended.
func (q *queue) forget(s *subscription) {
	var others []*lane
	for _, l := range q.turns {
		if l.subscription != s {
			others = append(others, l)
			continue
		}
		for len(l.backlog.parts) > 0 {
			l.backlog.take().release()
		}
	}
	q.turns = others
}

// discard drops everything, for a connection that has ended.
func (q *queue) discard() {
	q.flushAll()
	for _, it := range q.outgoing {
		it.release()
	}
	q.outgoing = nil
}

// shed turns the waiting chunks of at least minBytes into gaps, and returns by how much that lessens
// what is unsent. The caller passes that to free.
func (q *queue) shed(minBytes int) (freed int) {
	sheds := func(p part) bool { return p.chunk != nil && p.chunk.bytes() >= minBytes }
	for i := range q.outgoing {
		it := &q.outgoing[i]
		if !sheds(it.part) {
			continue
		}
		before, lost := it.size(), it.asGap()
		it.release()
		it.part = part{gap: lost}
		freed += before - it.size()
	}
	for _, l := range q.turns {
		parts := l.backlog.parts
		l.backlog = backlog{}
		for _, p := range parts {
			if p.chunk == nil || sheds(p) {
				l.backlog.addGap(p.asGap())
			} else {
				l.backlog.addChunk(p.chunk)
			}
			p.release()
		}
	}
	return freed
}
