package value

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
)

// newLayout returns the layout of a map that has been read without an error. It must have no NUL,
// which the padding would match.
func newLayout(text string) *layout {
	// The map is read again with each leaf replaced by its number. That shows where each one goes.
	l := new(layout)
	var numbered []byte
	var leaves []leafSpan
	from := 0
	for start, end := range l.scan(text) {
		numbered = append(numbered, text[from:start]...)
		numbered = strconv.AppendInt(numbered, int64(len(leaves)), 10)
		leaves = append(leaves, leafSpan{start, end, new(packedPiece)}) // It keeps this slot if a repeated key hides it.
		from = end
	}
	numbered = append(numbered, text[from:]...)
	p := parser{text: string(numbered), nulls: OmitNulls, lenient: true}
	model, _ := p.document() // It is as sound as the text.
	_, err := ParseJSON(numbered)
	l.takesNulls = err == nil
	b := packedBuilder{layout: l, leaves: map[int]uint64{}}
	b.add(model, 0)
	b.endPiece()
	for piece, number := range b.leaves {
		leaves[number].slot = &l.packed[piece]
	}
	l.text = cutIntoPieces(text, 0, leaves)
	if count := model.Len(); l.takesNulls && count > 1 && count <= maxShuffledFields {
		l.fields = newFieldTable(text, leaves)
	}
	return l
}

// leafSpan locates a leaf in the text that a layout is made from.
type leafSpan struct {
	start, end int
	slot       *packedPiece
}

// cutIntoPieces returns the pieces of text[from:].
func cutIntoPieces(text string, from int, leaves []leafSpan) (pieces []textPiece) {
	for _, leaf := range leaves {
		if leaf.start >= from && leaf.end <= len(text) {
			pieces = appendPieces(pieces, text[from:leaf.start])
			pieces[len(pieces)-1].slot = leaf.slot
			from = leaf.end
		}
	}
	return appendPieces(pieces, text[from:])
}

func appendPieces(pieces []textPiece, text string) []textPiece {
	ones := slices.Repeat([]byte{math.MaxUint8}, twoWords)
	for part := range slices.Chunk(view(text), twoWords) {
		piece := textPiece{size: len(part)}
		piece.first, piece.second = paddedWords(part)
		piece.firstMask, piece.secondMask = paddedWords(ones[:len(part)])
		pieces = append(pieces, piece)
	}
	return pieces
}

// packedBuilder cuts the packed form of a numbered map into a layout's pieces.
type packedBuilder struct {
	*layout
	pending []byte         // what has no piece yet
	leaves  map[int]uint64 // the number of the leaf that follows a piece
}

// add takes a keySize of 0 for what is not a field.
func (b *packedBuilder) add(model Value, keySize int) {
	switch model.kind {
	case KindInt:
		b.endPiece()
		b.packed[len(b.packed)-1].keySize = keySize
		b.leaves[len(b.packed)-1] = model.bits
	case KindDouble: // The NaN that stands for a missing item.
		b.pending = appendPacked(b.pending, model)
	default:
		b.pending = append(b.pending, byte(model.kind), 0, 0, 0, 0)
		start := b.here()
		for key, field := range model.Fields() {
			packedKey := appendText(nil, key)
			b.pending = append(b.pending, packedKey...)
			b.add(field, len(packedKey))
		}
		for item := range model.Items() {
			b.add(item, 0)
		}
		b.containers = append(b.containers, containerSpan{start, b.here()})
	}
}

func (b *packedBuilder) here() pieceOffset { return pieceOffset{len(b.packed), len(b.pending)} }

// endPiece adds at least one piece.
func (b *packedBuilder) endPiece() {
	for more := true; more; more = len(b.pending) > 0 {
		piece := packedPiece{size: uint(min(len(b.pending), twoWords-1))}
		piece.first, piece.second = paddedWords(b.pending)
		b.packed = append(b.packed, piece)
		b.pending = b.pending[piece.size:]
	}
}

// scan yields where each leaf of a sound map starts and ends, and notes the depth.
func (l *layout) scan(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		p := parser{text: text, nulls: OmitNulls, lenient: true}
		for depth := 0; p.at < len(text); {
			c := p.peek()
			switch c {
			case '{', '[':
				depth++
				l.depth = max(l.depth, depth)
			case '}', ']':
				depth--
			}
			if strings.IndexByte("{}[],:", c) >= 0 {
				p.at++
				continue
			}
			start := p.at
			_, _ = p.scalar(1) // The only error is that of a null.
			end := p.at
			if p.peek() == ':' {
				continue
			}
			more := yield(start, end)
			if !more {
				return
			}
		}
	}
}
