package value

import (
	"bytes"
	"iter"
	"slices"
)

// Pieces yields b in consecutive pieces of at most maxValues values and about maxBytes bytes; a larger
// value has a piece to itself. Each piece has the times of its values. If b is within both limits it
// is the only piece. Otherwise pieces with times are copies, and the others point into b.
func (b Batch) Pieces(maxValues, maxBytes int) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		if b.values <= maxValues && len(b.data) <= maxBytes {
			yield(b)
			return
		}
		c := cutter{rest: b.data}
		for len(c.rest) > 0 {
			more := yield(c.cut(maxValues, maxBytes))
			if !more {
				return
			}
		}
	}
}

// cutter takes pieces off the front of a batch, without reading their values.
type cutter struct {
	rest []byte
	time []byte // the record of the time that is in force at the start of rest
}

func (c *cutter) cut(maxValues, maxBytes int) Batch {
	var piece Batch
	rest, timeBefore, end := borrow(c.rest), c.time, 0
	for end < len(rest) {
		tag, next, lost := rest[end], end+timeSize, uint64(0)
		isValue := tag < tagTime || tag >= tagAt
		switch {
		case tag < tagTime:
			next = valueEnd(rest, end)
		case isValue:
			next = valueEnd(rest, next)
		case tag != tagTime:
			lost, next = uvarintAt(rest, end+1)
		}
		if end > 0 && (next > maxBytes || (isValue && piece.values == maxValues)) {
			break
		}
		switch {
		case isValue:
			piece.values++
			piece.ownTimes = piece.ownTimes || tag == tagAt
			piece.waited = piece.waited || tag == tagWaited
		case tag == tagTime:
			c.time = c.rest[end:next]
		default:
			piece.lost += lost
			piece.inexact = piece.inexact || tag == tagInexact
		}
		end = next
	}
	if c.time == nil {
		piece.data, piece.received = slices.Clip(c.rest[:end]), true
	} else {
		piece.data = bytes.Join([][]byte{timeBefore, c.rest[:end]}, nil)
	}
	c.rest = c.rest[end:]
	return piece
}
