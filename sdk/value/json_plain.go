package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// padding follows the text of a map, so that two words can be read anywhere in it.
var padding [twoWords + 1]byte

// plainFields packs a run of the fields that most readings consist of: a short string without escapes
// for a key, and another or a plain number for its value. It stops after the value of the last.
func (p *parser) plainFields() (found bool) {
	const room = 3 * twoWords // for the key, the value and their heads, in whole words
	text, packed, fields := borrow(p.padded), p.packed, p.fields
	for at := p.at; text[at] == '"'; {
		first, second := twoWordsAt(text, at+1)
		length := plainBytes(first, second)
		if length == twoWords || text[at+1+length:at+3+length] != `":` {
			break
		}
		start := len(packed)
		packed = slices.Grow(packed, room)
		out := packed[start : start+room]
		out[0] = byte(length)
		putTwoWords(out, 1, first, second)
		prefix := bits.ReverseBytes64(first) &^ (math.MaxUint64 >> (8 * uint(length)))
		size := 1 + length
		at = skipSpace(text, at+length+len(`"":`))

		if text[at] == '"' {
			first, second = twoWordsAt(text, at+1)
			length = plainBytes(first, second)
			if length == twoWords || text[at+1+length] != '"' {
				break
			}
			out[size], out[size+1] = byte(KindString), byte(length)
			putTwoWords(out, size+2, first, second)
			size, at = size+2+length, at+2+length
		} else {
			kind, number, end := cutPlainNumber(text, at)
			if end == at {
				break
			}
			out[size], length = byte(kind), 8
			if kind == KindDouble {
				binary.LittleEndian.PutUint64(out[size+1:], number)
			} else {
				first, second, length = varintWords(zigzag(int64(number)))
				putTwoWords(out, size+1, first, second)
			}
			size, at = size+1+length, end
		}

		packed = packed[:start+size]
		fields = append(fields, fieldSpan{prefix, uint32(start), uint32(start + size)})
		p.at, found = at, true
		if text[at] != ',' {
			break
		}
		at = skipSpace(text, at+1)
	}
	p.packed, p.fields = packed, fields
	return found
}

// skipSpace passes the one space that many writers put after a colon or a comma.
func skipSpace(text string, at int) int {
	if text[at] == ' ' {
		return at + 1
	}
	return at
}
