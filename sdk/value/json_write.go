package value

import (
	"encoding/base64"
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
		return strconv.AppendInt(dst, int64(v.bits), 10)
	case KindBool:
		return strconv.AppendBool(dst, v.bits != 0)
	case KindDouble:
		return appendDouble(dst, math.Float64frombits(v.bits))
	case KindString:
		return appendQuoted(dst, v.data)
	case KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), view(v.data)), '"')
	case KindMap:
		return appendEntries(append(dst, '{'), v.data, '}')
	default:
		return appendEntries(append(dst, '['), v.data, ']')
	}
}

// MarshalJSON implements [encoding/json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// appendEntries appends the entries of a map or list, and its closing bracket. For the common kinds it
// makes no Value.
func appendEntries(dst []byte, packed string, closing byte) []byte {
	if packed == "" {
		return append(dst, closing)
	}
	for at := 0; at < len(packed); {
		if closing == '}' {
			dst, at = appendTextAt(dst, packed, at, ':')
		}
		switch Kind(packed[at]) {
		case KindDouble:
			dst = append(appendDouble(dst, math.Float64frombits(wordAt(packed, at+1))), ',')
			at += 9
		case KindInt:
			var bits uint64
			bits, at = uvarintAt(packed, at+1)
			dst = append(strconv.AppendInt(dst, unzigzag(bits), 10), ',')
		case KindString:
			dst, at = appendTextAt(dst, packed, at+1, ',')
		default:
			v, rest := cutPacked(packed[at:])
			dst, at = append(v.AppendJSON(dst), ','), len(packed)-len(rest)
		}
	}
	dst[len(dst)-1] = closing // In place of the last comma.
	return dst
}

// appendDouble writes the shortest decimal that reads back as f, with a point or an exponent.
func appendDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	thousandths := int64(size*1e3 + 0.5)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, "null"...)
	case size < 1e12 && float64(thousandths)/1e3 == size:
		// Most readings are this short. No two decimals of 15 digits give the same double, so one that
		// gives it is also its shortest form.
		if math.Signbit(f) {
			dst = append(dst, '-')
		}
		return appendThousandths(dst, thousandths)
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case size == math.Trunc(size):
		return append(strconv.AppendFloat(dst, f, 'f', -1, 64), ".0"...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendThousandths writes n / 1000 with one to three places.
func appendThousandths(dst []byte, n int64) []byte {
	dst = strconv.AppendInt(dst, n/1000, 10)
	dst = append(dst, '.', '0'+byte(n/100%10))
	if n%100 != 0 {
		dst = append(dst, '0'+byte(n/10%10))
	}
	if n%10 != 0 {
		dst = append(dst, '0'+byte(n%10))
	}
	return dst
}

// appendTextAt quotes the key or string at packed[at], and adds the separator. Most are short and need
// no escape, and are checked and copied as two words, with whatever follows them.
func appendTextAt(dst []byte, packed string, at int, separator byte) (json []byte, end int) {
	const room = 1 + twoWords + 2
	size, start := int(packed[at]), len(dst)
	if size > 0 && size <= twoWords && at+twoWords < len(packed) && start+room <= cap(dst) {
		first, second := twoWordsAt(packed, at+1)
		// The shift drops what follows the text.
		special := specialBytes(first) << (8 * uint(8-size) & 63)
		if size > 8 {
			special = specialBytes(first) | specialBytes(second)<<(8*uint(twoWords-size)&63)
		}
		if special == 0 {
			out := dst[start : start+room : start+room]
			out[0] = '"'
			putTwoWords(out, 1, first, second)
			out[size+1], out[size+2] = '"', separator
			return dst[:start+size+3], at + 1 + size
		}
	}
	text, rest := cutText(packed[at:])
	return append(appendQuoted(dst, text), separator), len(packed) - len(rest)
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
			size = unescapedPrefix(text)
			dst = appendValid(dst, text[:size])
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

// appendValid writes U+FFFD for each byte that is not UTF-8.
func appendValid(dst []byte, text string) []byte {
	if utf8.ValidString(text) {
		return append(dst, text...)
	}
	for _, r := range text {
		dst = utf8.AppendRune(dst, r)
	}
	return dst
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
