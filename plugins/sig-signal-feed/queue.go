package main

import (
	"slices"
	"sort"
)

type queueLimits struct{ queueSignals, queueBytes, maxUnsentBytes int }

// item is a subscription's part, or a ready frame.
type item struct {
	subscription *subscription
	part
	frame []byte
}

// size estimates the bytes that it takes on the wire.
func (it *item) size() int {
	if it.subscription == nil {
		return len(it.frame)
	}
	return it.textBytes() + max(it.count, 1)*it.subscription.frameOverhead
}

// queue decides what a connection sends, in what order, and what it loses. Its owner locks it.
//
// Parts go straight to the outgoing items until too much is unsent. From then on each subscription
// keeps a bounded backlog, and counts what does not fit as a gap. As room returns, the backlogs
// take turns.
type queue struct {
	queueLimits
	outgoing []item
	unsent   int             // outgoing, and what the writer has taken but not yet written
	turns    []*subscription // those with a backlog; empty unless the queue is behind
}

func (q *queue) behind() bool { return q.unsent > q.maxUnsentBytes }

// push adds an item whether or not there is room.
func (q *queue) push(it item) {
	q.outgoing = append(q.outgoing, it)
	q.unsent += it.size()
}

// offer reports whether there was room for all of p.
func (q *queue) offer(s *subscription, p part) (whole bool) {
	if !q.behind() {
		q.push(item{subscription: s, part: p})
		return true
	}
	if len(s.backlog) == 0 {
		q.turns = append(q.turns, s)
	}
	// An empty backlog takes one signal of any size, or a large rare one would always be lost.
	fitting := sort.Search(min(p.count, q.queueSignals-s.signals), func(i int) bool {
		return s.bytes+int(p.chunk.bounds[i+1]) > q.queueBytes && s.signals+i > 0
	})
	if kept := (part{chunk: p.chunk, count: fitting}); fitting > 0 {
		s.backlog, s.signals, s.bytes = append(s.backlog, kept), s.signals+fitting, s.bytes+kept.textBytes()
	}
	switch lost, last := p.lost+uint64(p.count-fitting), len(s.backlog)-1; {
	case lost == 0:
	case last >= 0 && s.backlog[last].lost > 0:
		s.backlog[last].lost += lost
	default:
		s.backlog = append(s.backlog, part{lost: lost})
	}
	return fitting == p.count
}

// take moves outgoing items to the writer, until they reach budget bytes.
func (q *queue) take(into []item, budget int) ([]item, int) {
	n, size := 0, 0
	for ; n < len(q.outgoing) && size < budget; n++ {
		size += q.outgoing[n].size()
	}
	into = append(into, q.outgoing[:n]...)
	clear(q.outgoing[:n])
	if n == len(q.outgoing) && cap(q.outgoing) <= 64 {
		q.outgoing = q.outgoing[:0]
	} else if q.outgoing = q.outgoing[n:]; len(q.outgoing) == 0 {
		q.outgoing = nil
	}
	return into, size
}

// written gives the room of taken items to the backlogs, and reports whether there was any.
func (q *queue) written(size int) (hadRoom bool) {
	q.unsent -= size
	hadRoom = !q.behind()
	for len(q.turns) > 0 && !q.behind() {
		q.giveTurn()
	}
	return hadRoom
}

// flushBacklogs makes everything outgoing, for a close.
func (q *queue) flushBacklogs() {
	for len(q.turns) > 0 {
		q.giveTurn()
	}
}

func (q *queue) giveTurn() {
	s := q.turns[0]
	p := s.backlog[0]
	s.backlog[0], s.backlog = part{}, s.backlog[1:]
	s.signals, s.bytes = s.signals-p.count, s.bytes-p.textBytes()
	q.push(item{subscription: s, part: p})
	if q.turns = q.turns[1:]; len(s.backlog) > 0 {
		q.turns = append(q.turns, s)
	}
}

// forget drops the backlog of a subscription that has ended.
func (q *queue) forget(s *subscription) {
	q.turns = slices.DeleteFunc(q.turns, func(other *subscription) bool { return other == s })
}
