package value

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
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

const (
	maxLayouts    = 8
	maxLayoutText = 32 << 10
	// maxLayoutCommas bounds the leaves.
	maxLayoutCommas = 512
	// A layout is learnt from one miss in so many.
	missesPerLayout = 128
	// If the layouts are of little use, they are forgotten, and so many maps are read without any.
	pauseMaps = 16 << 10
)

// layouts are those that one parser has met.
type layouts struct {
	known        []*layout // the latest to have been of use comes first
	hits, misses int       // since the last one was learnt
	maps         int       // all that it has been asked for
}

// knownMap is container for a map that may have a known layout.
func (p *parser) knownMap(depth int) error {
	ls, start := &p.layouts, p.at
	ls.maps++
	for i, l := range ls.known {
		p.unescaped = p.unescaped[:0]
		end := l.read(p)
		if end == 0 || depth+l.depth > MaxDepth {
			continue
		}
		p.packed, p.at = l.appendPacked(p.packed, end-start), end
		ls.hits++
		if i > 0 {
			ls.known[0], ls.known[i] = l, ls.known[0]
		}
		return nil
	}
	before := ls.maps
	err := p.container(depth)
	// A list of maps varies in length, and its items have layouts of their own.
	hasRecords := ls.maps != before
	if err == nil && !hasRecords && p.at-start <= maxLayoutText {
		ls.miss(p.text[start:p.at])
	}
	return err
}

func (ls *layouts) miss(text string) {
	ls.misses++
	if ls.misses < missesPerLayout {
		return
	}
	if len(ls.known) == maxLayouts && ls.hits < ls.misses {
		ls.known, ls.hits, ls.misses = nil, 0, -pauseMaps
		return
	}
	ls.hits, ls.misses = 0, 0
	if !strings.Contains(text, "\x00") && strings.Count(text, ",") <= maxLayoutCommas {
		kept := ls.known[:min(len(ls.known), maxLayouts-1)]
		ls.known = slices.Insert(kept, 0, newLayout(text))
	}
}
