package value

import "math"

// A sender that builds its JSON from a hash table writes the same fields in ever another order.

const (
	maxShuffledFields = 64
	fieldPlaces       = 256
)

// fieldTable finds a layout's outermost fields by their keys.
type fieldTable struct {
	text [][]textPiece // of each field, from its key to the end of its value
	// places is a hash table with linear probing. It numbers the fields from 1.
	places [fieldPlaces]uint8
}

// newFieldTable takes a map that has fields, and no key twice.
func newFieldTable(text string, leaves []leafSpan) *fieldTable {
	t := new(fieldTable)
	p := parser{text: text, at: len("{"), nulls: OmitNulls, lenient: true}
	for more := true; more; more, _ = p.separator('}') {
		start := skipSpace(text, p.at)
		_ = p.field(1) // It has been read before.
		t.text = append(t.text, cutIntoPieces(text[:p.at], start, leaves))
		place := placeOfKey(paddedWords(view(text[start:])))
		for t.places[place] != 0 {
			place++
		}
		t.places[place] = uint8(len(t.text))
	}
	return t
}

// placeOfKey hashes the plain start of the quoted key that two words begin with.
func placeOfKey(first, second uint64) uint8 {
	const mixer = 0x9e3779b97f4a7c15
	size := uint(plainBytes(first|1, second)) // The 1 makes a plain character of the opening quote.
	first &^= math.MaxUint64 << (8 * size)
	second &^= math.MaxUint64 << (8 * (max(size, 8) - 8))
	return uint8((first ^ second*3) * mixer >> 56)
}

// readShuffled is read for a map that has each of the layout's fields once, in any order.
func (l *layout) readShuffled(p *parser, padded string, at int) (end int) {
	t := l.fields
	if t == nil {
		return 0
	}
	var seen uint64
	separator := byte('{')
	for range t.text {
		if padded[at] != separator {
			return 0
		}
		at, separator = skipSpace(padded, at+1), ','
		end = 0
		for place := placeOfKey(twoWordsAt(padded, at)); end == 0; place++ {
			number := t.places[place]
			if number == 0 {
				return 0
			}
			end = l.readPieces(t.text[number-1], p, padded, at)
			if end > 0 {
				seen |= 1 << (number - 1)
			}
		}
		at = skipSpace(padded, end)
	}
	if padded[at] != '}' || seen != 1<<len(t.text)-1 {
		return 0
	}
	return at + 1
}
