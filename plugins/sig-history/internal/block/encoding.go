package block

import (
	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
)

// Encode returns the stored form of b.
func (b *Block) Encode() []byte {
	plain := make([]byte, 0, 2*len(b.Times)*(2+b.columns))
	plain = codec.AppendCount(plain, len(b.Groups))
	for _, group := range b.Groups {
		plain = codec.AppendText(plain, group.Key)
		plain = codec.AppendCount(plain, group.End-group.Start)
	}
	plain = codec.AppendPaced(plain, b.Times)
	plain = codec.AppendPaced(plain, b.Ordinals)
	plain = b.appendChildren(plain, &b.root)
	return codec.Compress(codec.AppendDeltas(plain, b.lags))
}

func (b *Block) appendChildren(dst []byte, parent *column) []byte {
	dst = codec.AppendCount(dst, len(parent.children))
	for _, c := range parent.children {
		dst = codec.AppendText(dst, c.name)
		dst = codec.AppendCount(dst, int(c.form))
		dst = codec.AppendCount(dst, len(c.rows))
		if len(c.rows) < len(b.Times) {
			dst = codec.AppendDeltas(dst, c.rows)
		}
		switch c.form {
		case formMap:
			dst = b.appendChildren(dst, c)
		case formDouble:
			dst = appendDoubles(dst, c.numbers)
		case formPacked:
			dst = codec.AppendText(dst, value.BatchOf(c.packed...).Packed())
			dst = codec.AppendDeltas(dst, c.numbers)
		default:
			dst = codec.AppendDeltas(dst, c.numbers)
		}
	}
	return dst
}

// Decode fills b from what [Block.Encode] returned. After an error b must not be read.
func (b *Block) Decode(stored []byte) error {
	plain, err := codec.Expand(stored)
	if err != nil {
		return err
	}
	return b.parse(plain)
}

func (b *Block) parse(plain []byte) error {
	b.reset()
	r := codec.NewReader(plain)
	b.Groups = make([]Group, r.Count(min(MaxRows, r.Len())))
	rows := 0
	for i := range b.Groups {
		key := string(r.Text())
		count := r.Count(MaxRows - rows)
		b.Groups[i] = Group{Key: key, Start: rows, End: rows + count}
		rows += count
	}
	b.Times, b.Ordinals = b.allocate(rows), b.allocate(rows)
	r.Paced(b.Times)
	r.Paced(b.Ordinals)
	b.parseChildren(r, &b.root, 0)
	b.storedLags = r.Take(r.Len())
	return r.Finish()
}

// parseLags is put off until rows are built, since totals need none. What cannot be read leaves the rows without own times.
func (b *Block) parseLags() {
	if len(b.storedLags) > 0 {
		b.lags = b.allocate(len(b.Times))
		codec.NewReader(b.storedLags).Deltas(b.lags)
		b.storedLags = nil
	}
}

// parseChildren reads the columns that lie inside depth maps.
func (b *Block) parseChildren(r *codec.Reader, parent *column, depth int) {
	for range r.Count(maxColumns) {
		name := string(r.Text())
		f := form(r.Count(int(formPacked)))
		count := r.Count(len(b.Times))
		last := len(parent.children) - 1
		inOrder := last < 0 || parent.children[last].compare(name, f) < 0
		if !inOrder || count == 0 || b.columns == maxColumns || (f == formMap && depth == value.MaxDepth) {
			r.Fail()
			return
		}
		c := b.newColumn(parent, name, f)
		parent.children = append(parent.children, c)
		if count < len(b.Times) {
			c.rows = b.allocate(count)
			r.Deltas(c.rows)
		}
		if f == formMap {
			b.parseChildren(r, c, depth+1)
			continue
		}
		c.numbers = b.allocate(count)
		switch f {
		case formDouble:
			parseDoubles(r, c.numbers)
		case formPacked:
			c.parsePacked(r, depth)
		default:
			r.Deltas(c.numbers)
		}
	}
}

func (c *column) parsePacked(r *codec.Reader, depth int) {
	batch, err := value.ParseBatch(r.Text())
	if err != nil {
		r.Fail()
	}
	c.packed = make([]value.Value, 0, batch.Len())
	for s := range batch.Borrowed() {
		if depth > 0 && depth+s.Value.Depth() > value.MaxDepth {
			r.Fail()
		}
		c.packed = append(c.packed, s.Value)
	}
	r.Deltas(c.numbers)
	for _, index := range c.numbers {
		if uint64(index) >= uint64(len(c.packed)) {
			r.Fail()
		}
	}
}
