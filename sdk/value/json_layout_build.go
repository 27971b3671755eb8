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
	from := 0
	for start, end := range l.scan(text) {
		l.addText(text[from:start])
		numbered = append(numbered, text[from:start]...)
		numbered = strconv.AppendInt(numbered, int64(len(l.text)-1), 10)
		l.text[len(l.text)-1].slot = new(packedPiece) // It stays this one if a repeated key hides the leaf.
		from = end
	}
	l.addText(text[from:])
	numbered = append(numbered, text[from:]...)
	p := parser{text: string(numbered), nulls: OmitNulls, lenient: true}
	model, _ := p.document() // It is as sound as the text.
	_, err := ParseJSON(numbered)
	l.takesNulls = err == nil
	b := packedBuilder{layout: l, leaves: map[int]uint64{}}
	b.add(model, 0)
	b.endPiece()
	for piece, number := range b.leaves {
		l.text[number].slot = &l.packed[piece]
	}
	return l
}

func (l *layout) addText(text string) {
	ones := slices.Repeat([]byte{math.MaxUint8}, twoWords)
	for part := range slices.Chunk(view(text), twoWords) {
		piece := textPiece{size: len(part)}
		piece.first, piece.second = paddedWords(part)
		piece.firstMask, piece.secondMask = paddedWords(ones[:len(part)])
		l.text = append(l.text, piece)
	}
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
	for {
		piece := packedPiece{size: uint(min(len(b.pending), twoWords-1))}
		piece.first, piece.second = paddedWords(b.pending)
		b.packed = append(b.packed, piece)
		b.pending = b.pending[piece.size:]
		if len(b.pending) == 0 {
			return
		}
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
