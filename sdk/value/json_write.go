package value

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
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
		return appendEntries(dst, v, '{', '}')
	default:
		return appendEntries(dst, v, '[', ']')
	}
}

// MarshalJSON implements [encoding/json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

func appendEntries(dst []byte, container Value, opening, closing byte) []byte {
	dst = append(dst, opening)
	for rest := container.data; rest != ""; {
		if container.kind == KindMap {
			var key string
			key, rest = cutText(rest)
			dst = append(appendQuoted(dst, key), ':')
		}
		var entry Value
		entry, rest = cutPacked(rest)
		if dst = entry.AppendJSON(dst); rest != "" {
			dst = append(dst, ',')
		}
	}
	return append(dst, closing)
}

func appendDouble(dst []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(dst, "null"...)
	}
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	if millionths := math.RoundToEven(f * 1e6); millionths/1e6 == f && f != 0 && math.Abs(f) < 1e9 {
		return appendMillionths(dst, int64(millionths))
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendMillionths is the quick way for the short decimals that most readings are. No two decimals of
// 15 digits give the same double, so one that gives it is also its shortest form.
func appendMillionths(dst []byte, n int64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	whole, fraction := uint32(n/1e6), uint32(n%1e6)
	dst = append(appendDigits(dst, uint64(whole)), '.')
	for {
		dst = append(dst, byte('0'+fraction/1e5))
		if fraction = fraction % 1e5 * 10; fraction == 0 {
			return dst
		}
	}
}

func appendDigits(dst []byte, n uint64) []byte {
	if n >= 1000 {
		return strconv.AppendUint(dst, n, 10)
	}
	if n >= 100 {
		dst = append(dst, byte('0'+n/100))
	}
	if n >= 10 {
		dst = append(dst, byte('0'+n/10%10))
	}
	return append(dst, byte('0'+n%10))
}

func appendQuoted(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
		if dst, text = append(dst, text[:n]...), text[n:]; text == "" {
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
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		// Eight bytes at once: each term sets a high bit if some byte is above ASCII, below a space, " or \.
		word := binary.LittleEndian.Uint64(view(text[n:]))
		if (word|(word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&highs != 0 {
			break
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
