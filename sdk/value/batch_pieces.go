package value

import (
	"encoding/binary"
	"iter"
)

// Pieces yields b in consecutive pieces of at most maxValues values and about maxBytes bytes; a larger
// value has a piece to itself. Each piece has the times of its values. If b is within both limits it
// is the only piece; otherwise the pieces are copies.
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
	timeBefore, end := c.time, 0
	for end < len(c.rest) {
		record := c.rest[end:]
		size := recordSize(record)
		isValue := record[0] < tagTime
		if end > 0 && (end+size > maxBytes || (isValue && piece.values == maxValues)) {
			break
		}
		switch record[0] {
		case tagTime:
			c.time = record[:size]
		case tagLost, tagInexact:
			lost, _ := binary.Uvarint(record[1:])
			piece.lost += lost
			piece.inexact = piece.inexact || record[0] == tagInexact
		default:
			piece.values++
		}
		end += size
	}
	piece.data = append(make([]byte, 0, len(timeBefore)+end), timeBefore...)
	piece.data = append(piece.data, c.rest[:end]...)
	c.rest = c.rest[end:]
	return piece
}

// recordSize returns the size of the first record in packed, which it trusts.
func recordSize(packed []byte) int {
	switch packed[0] {
	case byte(KindInt), tagLost, tagInexact:
		size := 2
		for packed[size-1] >= 0x80 {
			size++
		}
		return size
	case byte(KindBool):
		return 2
	case byte(KindDouble), tagTime:
		return 1 + 8
	case byte(KindString), byte(KindBytes):
		length, n := binary.Uvarint(packed[1:])
		return 1 + n + int(length)
	default:
		return containerHeader + int(binary.LittleEndian.Uint32(packed[1:]))
	}
}
