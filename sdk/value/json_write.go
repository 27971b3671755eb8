package value

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf8"
)

// AppendJSON appends v as compact JSON: map keys sorted bytewise, bytes as padded base64, non-finite
// doubles as null, a whole double as 2.0, and bytes that are not UTF-8 as U+FFFD.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case KindInt:
		return appendInt(dst, int64(v.bits))
	case KindBool:
		return strconv.AppendBool(dst, v.bits != 0)
	case KindDouble:
		return appendDouble(dst, math.Float64frombits(v.bits))
	case KindString:
		return appendQuoted(dst, v.data)
	case KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), view(v.data)), '"')
	case KindMap:
		return appendMap(dst, v.data)
	default:
		return appendList(dst, v.data)
	}
}

// MarshalJSON implements [encoding/json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// appendMap and appendList put a comma after each entry, and close over the last one.

func appendMap(dst []byte, packed string) []byte {
	if packed == "" {
		return append(dst, "{}"...)
	}
	dst = append(dst, '{')
	for packed != "" {
		dst, packed = appendFirstText(dst, packed)
		dst, packed = appendFirst(append(dst, ':'), packed)
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '}'
	return dst
}

func appendList(dst []byte, packed string) []byte {
	if packed == "" {
		return append(dst, "[]"...)
	}
	dst = append(dst, '[')
	for packed != "" {
		dst, packed = appendFirst(dst, packed)
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

// appendFirst appends the first value in packed as JSON. For the common kinds it makes no Value.
func appendFirst(dst []byte, packed string) (json []byte, rest string) {
	switch Kind(packed[0]) {
	case KindInt:
		n, rest := cutInt(packed[1:])
		return appendInt(dst, n), rest
	case KindDouble:
		return appendDouble(dst, math.Float64frombits(wordAt(packed, 1))), packed[9:]
	case KindString:
		return appendFirstText(dst, packed[1:])
	default:
		v, rest := cutPacked(packed)
		return v.AppendJSON(dst), rest
	}
}

// appendFirstText quotes the key or string at the start of packed. Most are short and need no escape,
// and are checked and copied as two words, with whatever follows them.
func appendFirstText(dst []byte, packed string) (json []byte, rest string) {
	if size := int(packed[0]); size <= twoWords && len(packed) > twoWords {
		first, second := twoWordsAt(packed, 1)
		if size <= plainBytes(first, second) {
			end := len(dst) + 1 + size
			dst = binary.LittleEndian.AppendUint64(append(dst, '"'), first)
			dst = binary.LittleEndian.AppendUint64(dst, second)
			return append(dst[:end], '"'), packed[1+size:]
		}
	}
	text, rest := cutText(packed)
	return appendQuoted(dst, text), rest
}

func appendQuoted(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
		dst, text = append(dst, text[:n]...), text[n:]
		if text == "" {
			return append(dst, '"')
		}
		size := 1
		switch c := text[0]; {
		case c >= utf8.RuneSelf:
			var r rune
			r, size = utf8.DecodeRuneInString(text)
			dst = utf8.AppendRune(dst, r)
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[size:]
	}
}

// plainPrefix counts the leading bytes that are ASCII and stand for themselves in a JSON string.
func plainPrefix(text string) int {
	n := 0
	for ; n+32 <= len(text); n += 32 {
		block := text[n : n+32]
		if specialBytes(wordAt(block, 0))|specialBytes(wordAt(block, 8))|specialBytes(wordAt(block, 16))|specialBytes(wordAt(block, 24)) != 0 {
			break
		}
	}
	for ; n+8 <= len(text); n += 8 {
		if special := specialBytes(wordAt(text, n)); special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && isPlain[text[n]] {
		n++
	}
	return n
}

// plainBytes is plainPrefix for two words.
func plainBytes(first, second uint64) int {
	if special := specialBytes(first); special != 0 {
		return bits.TrailingZeros64(special) / 8
	}
	return 8 + bits.TrailingZeros64(specialBytes(second))/8
}

// specialBytes looks at eight bytes at once. The lowest bit of the result is in the first byte that is
// above ASCII, below a space, " or \.
func specialBytes(w uint64) uint64 {
	const ones = 0x0101010101010101
	return (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highBits
}

var isPlain = func() (table [256]bool) {
	for c := range table {
		table[c] = specialBytes(uint64(c))&0xff == 0
	}
	return table
}()
