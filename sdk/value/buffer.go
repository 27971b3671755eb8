package value

// Buffer builds values that are needed only for a moment, such as the parts of a larger one, without
// allocating. They point into it, and must not be used after [Buffer.Reset].
type Buffer struct{ data []byte }

// Reset makes the memory free for new values.
func (b *Buffer) Reset() { b.data = b.data[:0] }

// String returns a copy of text as a string.
func (b *Buffer) String(text []byte) Value {
	start := len(b.data)
	b.data = append(b.data, text...)
	return String(borrow(b.data[start:]))
}

// MapOf is like the function [MapOf].
func (b *Buffer) MapOf(entries ...Entry) Value {
	start := len(b.data)
	b.data = appendFields(b.data, entries)
	return Value{kind: KindMap, data: borrow(b.data[start:])}
}
