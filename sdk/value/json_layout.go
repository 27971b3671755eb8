package value

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// layout is all of a map's JSON but its leaves, which are its numbers, strings, bools and nulls at any depth.
// A device writes each of its readings in the same layout. To read a further one is then to compare
// the text and read the leaves, with no key to scan and nothing to sort.
//
// Both forms are cut into pieces of two words, which are compared and copied without a call.
type layout struct {
	text       []textPiece
	packed     []packedPiece
	containers []containerSpan
	depth      int
	// takesNulls is false if a key may be repeated: a null would then bring the earlier field back.
	takesNulls bool
}

// textPiece is a piece of the JSON, and the leaf that follows it, if one does.
type textPiece struct {
	first, second uint64
	// The masks have the bytes of the two words that count.
	firstMask, secondMask uint64
	size                  int
	// slot is where the leaf goes, or nil if none follows.
	slot *packedPiece
}

// packedPiece is a piece of the packed form, and the leaf that follows it, if one does.
type packedPiece struct {
	first, second uint64
	size          uint // below twoWords

	keySize int // of the key that ends here; 0 before an item of a list

	// Each reading sets these.
	leaf packedLeaf
	rest string // what the leaf's two words do not hold

	start int // where the piece was last written
}

// packedLeaf is a tag and the two words after it. Its size counts the tag, and is 0 for no leaf.
// For a null field it is negative, and takes the key back.
type packedLeaf struct {
	kind          Kind
	first, second uint64
	size          int
}

// containerSpan locates the entries of a map or list, whose length depends on the leaves.
type containerSpan struct{ start, end pieceOffset }

type pieceOffset struct{ piece, offset int }

// read reads the leaves of the map that starts here. It returns where that ends, or 0 if it has another layout.
func (l *layout) read(p *parser) (end int) {
	pieces, padded, at := l.text, borrow(p.padded), p.at
	for i := range pieces {
		piece := &pieces[i]
		first, second := twoWordsAt(padded, at)
		if first&piece.firstMask != piece.first || second&piece.secondMask != piece.second {
			return 0
		}
		at += piece.size
		slot := piece.slot
		if slot == nil {
			continue
		}
		first, second = twoWordsAt(padded, at)
		if byte(first) == '"' {
			size := plainBytes(first|1, second) // The 1 makes a plain character of the opening quote.
			if size < twoWords && padded[at+size] == '"' {
				// The length takes the place of that quote.
				slot.set(KindString, first&^0xff|uint64(size-1), second, size)
				at += size + 1
				continue
			}
		}
		if uint32(first) == trueWord {
			slot.set(KindBool, 1, 0, 1)
			at += len("true")
			continue
		}
		if first&0xff_ffff_ffff == falseWord {
			slot.set(KindBool, 0, 0, 1)
			at += len("false")
			continue
		}
		kind, bits, end := cutPlainNumber(padded, at)
		switch {
		case end == at:
			end = slot.readAny(p, at, l.takesNulls)
			if end == at {
				return 0
			}
		case kind == KindDouble:
			slot.set(KindDouble, bits, 0, 8)
		default:
			first, second, size := varintWords(zigzag(int64(bits)))
			slot.set(KindInt, first, second, size)
		}
		at = end
	}
	return at
}

const (
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)

func (piece *packedPiece) set(kind Kind, first, second uint64, size int) {
	piece.leaf = packedLeaf{kind, first, second, 1 + size}
	piece.rest = piece.rest[:0] // Unlike "", this stores no pointer.
}

// readAny reads a leaf with the parser, and returns where it ends, or at if there is none.
func (piece *packedPiece) readAny(p *parser, at int, takesNulls bool) (end int) {
	start := p.at
	p.at = at
	v, err := p.scalar(1)
	end, p.at = p.at, start
	isNull := takesNulls && errors.Is(err, errAbsent)
	switch {
	case isNull && piece.keySize > 0:
		piece.leaf, piece.rest = packedLeaf{size: -piece.keySize}, ""
		return end
	case isNull:
		v = Double(math.NaN())
	case err != nil:
		return at
	}
	var room [1 + twoWords]byte
	head := appendPackedHead(room[:0], v)
	first, second := paddedWords(head[1:])
	piece.set(v.kind, first, second, len(head)-1)
	piece.rest = v.data
	return end
}

// appendPacked appends the map that was read last, from textSize bytes.
func (l *layout) appendPacked(dst []byte, textSize int) []byte {
	const pieceRoom = 2*twoWords + 1
	pieces := l.packed
	dst = slices.Grow(dst, len(pieces)*pieceRoom+textSize)
	out, at := dst[:cap(dst)], len(dst)
	for i := range pieces {
		piece := &pieces[i]
		first, second, size := piece.first, piece.second, piece.size%twoWords // The % spares the checks below.
		leaf, hasRest := piece.leaf, piece.rest != ""
		piece.start = at
		room := out[at : at+pieceRoom : at+pieceRoom]
		putTwoWords(room, 0, first, second)
		room[size] = byte(leaf.kind)
		putTwoWords(room, int(size)+1, leaf.first, leaf.second)
		at += int(size) + leaf.size
		if hasRest {
			at += copy(out[at:], piece.rest)
		}
	}
	for _, c := range l.containers {
		start, end := pieces[c.start.piece].start+c.start.offset, pieces[c.end.piece].start+c.end.offset
		binary.LittleEndian.PutUint32(out[start-4:], uint32(end-start))
	}
	return out[:at]
}
